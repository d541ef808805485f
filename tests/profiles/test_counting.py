"""Each call counts once. Every case is a class of its own in one profile."""

import msgspec
import pytest

from tests.support.graphs import agent, call, micro, profile_of, request, span, tool, trace

OURS = {"dialect": "tollgraph", "scope": "tollgraph"}
NO_USAGE = {"input_tokens": None, "output_tokens": None}

# Case → its spans, then calls, input tokens and failed attempts.
CASES = {
    "nested descriptions": ([call(90, 50, call(100, 50))], 1, 100, 0),
    "ours outranks the inner span": ([call(120, 50, call(100, 50), **OURS)], 1, 120, 0),
    "outer usage fills in": ([call(100, 50, call(**NO_USAGE))], 1, 100, 0),
    "a wrapper around several": ([call(200, 100, call(), call())], 2, 200, 0),
    "a tool between model spans": ([call(100, 50, tool("t", call(300, 10)))], 2, 400, 0),
    "shared response id": ([call(response_key=7), call(response_key=7)], 1, 100, 0),
    "shared id, other output": ([call(100, 50, response_key=7), call(100, 60, response_key=7)], 2, 200, 0),
    "equal usage in turn": ([call(scope="a"), call(scope="b")], 2, 200, 0),
    "equal usage, nested times": ([call(scope="a", at=(0, 3)), call(scope="b", at=(1, 2))], 1, 100, 0),
    "equal usage, one scope": ([call(at=(0, 3)), call(at=(1, 2))], 2, 200, 0),
    "equal usage, other model": (
        [call(scope="a", at=(0, 3)), call(scope="b", model="large", at=(1, 2))],
        2,
        200,
        0,
    ),
    "three votes described twice": (
        [
            call(scope=s, at=(n + inset, 9 + n - inset))
            for n in range(3)
            for s, inset in (("a", 0), ("b", 0.1))
        ],
        *(3, 300, 0),
    ),
    "votes that end in another order": (
        [call(at=(0, 5), scope="a"), call(at=(1, 9), scope="a"), call(at=(2, 8)), call(at=(3, 4))],
        *(2, 200, 0),
    ),
    "one of two votes described twice": (
        [call(at=(1, 3), scope="a"), call(at=(2, 6), scope="a"), call(at=(3, 5))],
        2,
        200,
        0,
    ),
    "a server that gives every answer one id": (
        [call(n, 5, response_key=7) for n in (100, 200, 300)],
        3,
        600,
        0,
    ),
    "one id, and answers at the same time": (
        [call(n, 5, response_key=7, at=(0, 2)) for n in (100, 200)],
        2,
        300,
        0,
    ),
    "one id from two models": ([call(response_key=7), call(response_key=7, model="large")], 2, 200, 0),
    "one id, with usage only in a later poll": (
        [call(**NO_USAGE, response_key=7), call(response_key=7)],
        1,
        100,
        0,
    ),
    "one id at one time, with input counted in two ways": (
        [call(100, 5, response_key=7, at=(0, 3), **OURS), call(40, 5, response_key=7, at=(1, 2))],
        1,
        100,
        0,
    ),
    "three instrumentations": ([call(at=(n, 9 - n), scope=str(n)) for n in range(3)], 1, 100, 0),
    "an id on the outer span alone": (
        [call(100, 50, call(), response_key=5), call(response_key=5)],
        1,
        100,
        0,
    ),
    "a sum whose call was cut off": (
        [agent("a", input_tokens=100, output_tokens=50, at=(0, 9)), call(at=(1, 2), parent_id=1)],
        *(1, 100, 0),
    ),
    "a parent's surplus": ([agent("a", call(), input_tokens=900, output_tokens=900)], 1, 100, 0),
    "only a sum": ([agent("a", input_tokens=900, output_tokens=90)], 1, 900, 0),
    "attempts inside a wrapper": (
        [call(100, 50, call(**NO_USAGE, failed=True), call(), retries=1)],
        1,
        100,
        1,
    ),
    "retries on both spans": ([call(100, 50, call(retries=2), retries=2, **OURS)], 1, 100, 2),
    "every try fails": ([call(**NO_USAGE, failed=True, retries=2)], 0, 0, 3),
    "a billed failure": ([call(70, 10, failed=True), call()], 1, 170, 1),
}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *(request(name, *spans) for name, (spans, *_) in CASES.items()),
        request("unknown", call(**NO_USAGE)),
        request("unpriced", call(model="mine")),
        request("part priced", call(model="mine"), call()),
        request("span cost", call(model="mine", reported_cost_usd=0.5), call(reported_cost_usd=9)),
        request("no calls", agent("code", handoff_kind="delegate")),
        request("health check", span()),
        request("outer", span(call(), request_id="inner", request_class="inner")),
        request("short", call(), request_calls=2),
        request("cousins", agent("a", call(scope="x", response_key=1)), call(scope="y", response_key=1)),
        trace(agent("loose", call(), parent_id=98), call(parent_id=99)),
        trace(agent("topless", call(), parent_id=99)),
        trace(agent("cycle", span(call(), span_id=50), parent_id=50)),
        trace(span(call(), request_class="own parent", span_id=5, parent_id=5)),
    )


def of(profile, name, columns):
    return tuple(profile.row(f"SELECT {columns} FROM requests WHERE class = $name", name=name).values())


@pytest.mark.parametrize("name", CASES)
def test_counts(profile, name):
    assert of(profile, name, "calls, input_tokens, failed_attempts") == CASES[name][1:]


@pytest.mark.parametrize(
    ("name", "cost", "unpriced", "without_usage"),
    [
        ("unknown", None, 0, 1),
        ("unpriced", None, 1, 0),
        ("part priced", 200, 1, 0),
        ("span cost", 500_200, 0, 0),  # the config's price outranks the second span's
        ("no calls", 0, 0, 0),
        ("every try fails", 0, 0, 0),
        ("a billed failure", 290, 0, 0),
    ],
)
def test_unknown_is_never_zero(profile, name, cost, unpriced, without_usage):
    usd, *counts = of(profile, name, "cost_usd, unpriced_calls, calls_without_usage")
    assert (micro(usd), *counts) == (cost, unpriced, without_usage)


def test_a_trace_with_no_call_or_agent_is_no_request_and_the_outermost_request_counts(profile):
    classes = {row["class"] for row in profile.rows("SELECT class FROM requests")}
    assert "outer" in classes
    assert not classes & {"health check", "inner"}


@pytest.mark.parametrize(("name", "incomplete"), [("short", True), ("loose", True), ("topless", False)])
def test_incomplete(profile, name, incomplete):
    assert of(profile, name, "incomplete") == (incomplete,)


def test_the_agent_comes_from_the_description_inside_a_run(profile):
    assert profile.rows("SELECT agent FROM calls WHERE class = 'cousins'") == [{"agent": "a"}]


@pytest.mark.parametrize("name", ["cycle", "own parent"])
def test_a_cycle_of_parents_loses_no_call(profile, name):
    assert of(profile, name, "calls") == (1,)


def test_a_deep_chain(tmp_path):
    chain = request("deep", call())
    root, leaf = chain[1], chain[0]
    links = [
        type(root)(root.trace_id, n, n - 1 if n > 10 else 1, root.start_ns, root.end_ns)
        for n in range(10, 10_010)
    ]
    leaf.parent_id = 10_009
    assert of(profile_of(tmp_path, chain, links), "deep", "calls, incomplete") == (1, False)


def test_ids_that_follow_a_pattern_stay_apart(tmp_path):
    (one,) = trace(call())
    ids = [f"user{user:04}-req{number:04}" for user in range(100) for number in range(100)]
    many = profile_of(tmp_path, [msgspec.structs.replace(one, trace_id=trace_id) for trace_id in ids])
    assert many.row("SELECT count(*) AS requests, sum(calls) AS calls FROM requests") == {
        "requests": 10_000,
        "calls": 10_000,
    }
