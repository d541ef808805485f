"""Handoffs and causes. A plain call is small 100/50, which costs 200."""

import pytest

from tests.support.graphs import agent, call, micro, profile_of, request, span, tool, worked_example
from tollgraph.analysis.bill.report import build_report
from tollgraph.profiles.engine import CAUSES


def one(name, tokens_in=100, **fields):
    return agent(name, call(tokens_in, 50, at=fields.get("at")), **fields)


def transfer(target):
    return tool(target, role="transfer")


SIZES = {"system_chars": 0, "tools_chars": 0, "messages_chars": 100}

# Case → its spans, its edges, and its causes.
CASES = {
    "chain": ([one("a"), one("b", 300), one("c")], "a>b b>c", {"core": 600, "payload": 200}),
    "join": (
        [one("a", at=(0, 1)), one("b", at=(2, 4)), one("c", at=(3, 5)), one("d", at=(6, 7))],
        "a>b a>c b>d c>d",
        {"core": 600, "fan_out": 200},
    ),
    "one graph step": (
        [one("a", step=1), one("b", step=2), one("c", step=2), agent("router", step=3), one("d", step=4)],
        "a>b a>c b>d c>d",
        {"core": 600, "fan_out": 200},
    ),
    "branches under containers": (
        [
            agent("seq", one("a1", at=(0, 1)), one("a2", at=(2, 6))),
            agent("seq", one("b1", at=(0, 3)), one("b2", at=(4, 5))),
            one("c", at=(7, 8)),
        ],
        "a1>a2 a2>c b1>b2 b2>c",
        {"core": 600, "fan_out": 400},
    ),
    "carries on": ([one("a"), agent("tools", step=2), one("a", 300)], "", {"core": 400, "context": 200}),
    "tool node": (
        [one("a", step=1), agent("tools", tool("ask", one("b")), step=2), one("a", 300, step=3)],
        "a>b",
        {"core": 600, "context": 200},
    ),
    "one activation": ([agent("a", one("a"), handoff_kind="delegate")], "", {"core": 200}),
    "nested transfer": (
        [agent("a", call(), transfer("b"), one("b")), one("c")],
        "a>b b>c",
        {"core": 600},
    ),
    "nested transfer to a container": (
        [agent("r", call(), transfer(None), agent("seq", one("a"), one("b"))), one("c")],
        "a>b b>c r>a",
        {"core": 800},
    ),
    "a graph inside a tool": (
        [agent("a", call(), tool("ask", one("b", step=1), one("b", step=3)))],
        "a>b",
        {"core": 600},
    ),
    "a node named like a prebuilt step": (
        [one("p", step=1), agent("team", span(call(), role="step", name="agent"), one("r", step=2), step=2)],
        "agent>r p>agent",
        {"core": 600},
    ),
    "recursion": ([agent("a", call(), tool("t", one("a")))], "a>a", {"core": 400}),
    "a pool in waves": (
        [
            one("a", at=(0, 1)),
            *(one("w", at=at) for at in [(2, 4), (2, 4), (5, 7), (5, 7)]),
            one("z", at=(8, 9)),
        ],
        "a>w a>w w>z w>z",
        {"core": 800, "fan_out": 400},
    ),
    "a branch is run again": (
        [
            one("p", at=(0, 1)),
            one("a", at=(2, 3), failed=True),
            one("b", at=(2, 4)),
            one("a", at=(5, 6)),
            one("z", at=(7, 8)),
        ],
        "a>z b>z p>a p>a p>b",
        {"core": 600, "fan_out": 200, "retries": 200},
    ),
    "escalates to itself": (
        [one("a"), one("a", purpose="escalation")],
        "a>a",
        {"core": 200, "escalation": 200},
    ),
    "starts cut to the millisecond": ([one("a", at=(0, 1.0004)), one("b", at=(1, 2))], "a>b", {"core": 400}),
    "beside its caller": (
        [agent("a", call(at=(0, 1)), tool("ask_b", at=(1, 4))), one("b", at=(2, 3))],
        "a>b",
        {"core": 400},
    ),
    "batch": ([agent("a", call(), one("b"), one("b"))], "a>b a>b", {"core": 400, "fan_out": 200}),
    "repeat": ([agent("a", call(), one("b"), call(), one("b"))], "a>b a>b", {"core": 400, "loops": 400}),
    "subtask": (
        [agent("a", call(), one("b"), call(), one("b", purpose="subtask"))],
        "a>b a>b",
        {"core": 600, "fan_out": 200},
    ),
    "clarification": (
        [agent("a", call(), call(), one("b", purpose="clarification"))],
        "a>b",
        {"core": 200, "loops": 400},
    ),
    "call back": ([agent("a", call(), agent("b", call(), one("a")))], "a>b b>a", {"core": 200, "loops": 400}),
    "ring": ([one("a"), one("b"), one("a"), one("b")], "a>b a>b b>a", {"core": 400, "loops": 400}),
    "work after a debate": (
        [one(name) for name in ("pro", "con", "pro", "con", "pro", "con", "judge", "clerk")],
        "con>judge con>pro con>pro judge>clerk pro>con pro>con pro>con",
        {"core": 800, "loops": 800},
    ),
    "work after an escalation": (
        [one("junior"), one("senior"), one("publisher")],
        "junior>senior senior>publisher",
        {"core": 400, "escalation": 200},
    ),
    "a join sends its sources round again": (
        [
            one("a", at=(0, 1)),
            one("b", at=(0, 2)),
            one("merge", at=(3, 4)),
            one("a", at=(5, 7)),
            one("b", at=(5, 6)),
            one("merge", at=(8, 9)),
            one("z", at=(10, 11)),
        ],
        "a>merge a>merge b>merge b>merge merge>a merge>b merge>z",
        {"core": 600, "fan_out": 200, "loops": 600},
    ),
    "mappers go round again": (
        [
            one("m", at=(0, 1)),
            one("m", at=(0, 2)),
            one("reduce", at=(3, 4)),
            one("m", at=(5, 6)),
            one("m", at=(5, 7)),
            one("reduce", at=(8, 9)),
        ],
        "m>reduce m>reduce m>reduce m>reduce reduce>m reduce>m",
        {"core": 400, "fan_out": 200, "loops": 600},
    ),
    "plain code comes back": (
        [agent("code", one("a"), one("a"), one("b"), one("a"), handoff_kind="delegate")],
        "code>a code>a code>a code>b",
        {"core": 600, "loops": 200},
    ),
    "run again": (
        [agent("a", call(), agent("b", call(), one("c"), failed=True), call(), one("b"))],
        "a>b a>b b>c",
        {"core": 600, "retries": 400},
    ),
    "run again in a chain": (
        [one("a"), one("b", failed=True), one("b"), one("c")],
        "a>b a>b b>c",
        {"core": 600, "retries": 200},
    ),
    "fails for good": ([agent("a", call(), one("b", failed=True))], "a>b", {"core": 400}),
    "escalates": ([agent("a", call(), call(model="large"))], "", {"core": 200, "escalation": 2_000}),
    "starts high": ([agent("a", call(), agent("b", call(model="large")))], "a>b", {"core": 2_200}),
    "declared in the config": (
        [one("junior"), one("senior")],
        "junior>senior",
        {"core": 200, "escalation": 200},
    ),
    "best of two": ([agent("a", call(at=(0, 2)), call(at=(1, 3)))], "", {"core": 200, "fan_out": 200}),
    "an embedding sets no entry size": (
        [agent("a", call(10, 0, operation="embeddings"), call(model="large"))],
        "",
        {"core": 2_010},
    ),
    "auxiliary": ([one("guard", 10), one("a")], "guard>a", {"core": 310}),
    # Of 1,000 tokens, 700 are cached. Context takes 200 fresh; payload the other 100, and 600 cached at a tenth.
    "cache": (
        [one("a"), agent("b", call(800, 0), call(1_000, 0, cache_read_tokens=700))],
        "a>b",
        {"core": 310, "payload": 860, "context": 200},
    ),
    # Three quarters of b's prompt is fixed, so it inherits 200 - 100.
    "message share": (
        [agent("a", call(**SIZES)), agent("b", call(800, 0, **SIZES | {"system_chars": 300}))],
        "a>b",
        {"core": 900, "payload": 100},
    ),
    "aliases": ([one("a"), one("Writer v2")], "a>writer", {"core": 400}),
}
HUB = [
    one("supervisor"),
    agent("research", call(300, 100), call(400, 100, model="large")),
    agent("supervisor", handoff_kind="transfer"),
    agent("drafter", call(600, 200)),
    one("supervisor", 500),
    agent("drafter", call(800, 200)),
    agent("supervisor", call(700, 150)),
]
WORKED_CAUSES = {
    "core": 1_000,
    "fan_out": 400,
    "payload": 700,
    "context": 600,
    "escalation": 6_000,
    "loops": 1_800,
}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    remote = agent("b", call(at=(3, 6)), call(at=(4, 7)), tool("t", at=(7, 8)), at=(2.5, 8.5))
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *(request(name, *spans) for name, (spans, *_) in CASES.items()),
        worked_example(),
        request("hub", *HUB),
        request("tax", agent("a", call(at=(0, 1)), span(remote, role="send", name="b", at=(2, 9)))),
        agents={"guard": {"auxiliary": True}},
        edges={"junior -> senior": {"purpose": "escalation"}},
        aliases={"agents": {"Writer v2": "writer"}},
    )


def causes(profile, name):
    row = profile.row("FROM requests WHERE class = $name", name=name)
    return {cause: micro(row[f"{cause}_usd"]) for cause in CAUSES if row[f"{cause}_usd"]}


@pytest.mark.parametrize("name", CASES)
def test_edges_and_causes(profile, name):
    rows = profile.rows(
        "SELECT caller, callee FROM handoffs WHERE class = $name AND caller <> '(user)'", name=name
    )
    edges = " ".join(sorted(f"{row['caller']}>{row['callee']}" for row in rows))
    assert (edges, causes(profile, name)) == CASES[name][1:]


def test_a_hub_has_the_same_causes_whether_it_delegates_or_transfers(profile):
    assert causes(profile, "hub") == causes(profile, "worked") == WORKED_CAUSES


def test_the_branch_that_finished_last_owns_a_join(profile):
    rows = profile.rows(
        "SELECT caller, calls FROM handoffs WHERE class = 'join' AND callee = 'd' ORDER BY caller"
    )
    assert rows == [{"caller": "b", "calls": 0}, {"caller": "c", "calls": 1}]


def test_protocol_tax_counts_overlapping_calls_once(profile):
    # The handoff lasts from 2 to 9, and the callee works from 3 to 8.
    assert profile.value("SELECT protocol_tax_ns FROM handoffs WHERE class = 'tax' AND callee = 'b'") == 2e9


def test_the_worked_example(profile):
    report = build_report(profile.narrowed(request_class="worked"))

    assert [
        (e.callee, e.handoffs, micro(e.cost_usd), micro(e.cumulative_cost_usd)) for e in report.edges
    ] == [
        ("research", 1, 6_500, 6_500),
        ("drafter", 2, 2_200, 2_200),
        ("supervisor", 1, 1_800, 10_500),
    ]
    research, drafter, _ = report.edges
    assert (research.fan_out, research.escalation_rate, research.payload_growth) == (2, 1, 3)
    assert (drafter.loop_rate, drafter.rounds_per_request, drafter.payload_growth) == (0.5, 2, 7)
    assert research.tier_mix == {"fast": 0.5, "frontier": 0.5}
    baseline = report.baseline
    assert (baseline.baseline_kind, baseline.baseline_model, baseline.value) == ("estimated", "large", None)
    assert (baseline.low, baseline.high) == (0.875, 2.1)
    assert (baseline.alpha, baseline.f, baseline.r) == pytest.approx((850 / 200, 750 / 850, 0.1))
    assert tuple(dict(baseline.split).values()) == pytest.approx((7, 0.607, 0.206), abs=5e-4)


@pytest.mark.parametrize(("ahead_s", "tax_ms"), [(0, 2_000), (30, None), (-30, None)])
def test_a_clock_that_is_off_is_named_and_not_billed_as_protocol_tax(tmp_path, ahead_s, tax_ms):
    there = {"at": (3 + ahead_s, 8 + ahead_s), "service": "there"}
    send = span(agent("b", call(**there), **there), role="send", name="b", at=(2, 9), service="here")
    spans = request(
        "x", agent("a", call(at=(0, 1), service="here"), send, at=(0, 10), service="here"), at=(0, 10)
    )
    report = build_report(profile_of(tmp_path, spans))
    assert {edge.callee: edge.protocol_tax_ms for edge in report.edges}["b"] == tax_ms
    assert any("clocks disagree" in warning for warning in report.warnings) == (tax_ms is None)
    assert report.totals.latency_s.mean == 10
