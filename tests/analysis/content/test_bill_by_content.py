"""The bill by content, by hand. `small` costs 1 in, 0.1 from cache and 2 out, in millionths of a dollar."""

import json
from pathlib import Path

import pytest

import tollgraph
from tests.support.graphs import agent, call, micro, profile_of, request, tool
from tests.support.prompts import prompted, result, said, schema
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.analysis.content import paid_for
from tollgraph.analysis.history.diff import diff
from tollgraph.analysis.history.snapshot import read_snapshot, take_snapshot
from tollgraph.api import Traces
from tollgraph.config.budgets import Budget
from tollgraph.reports.content_phrases import paid_lines
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.check import check_screen
from tollgraph.reports.screens.diff import diff_screen
from tollgraph.reports.screens.report import report_screen
from tollgraph.reports.screens.request import request_screen

ASK, ANSWER = said("user", 1_000), said("assistant", 200)
# With the list's brackets and comma, 2,000 characters.
TOOLS = [schema("search", 1_497), schema("fetch", 500)]
IMAGE = {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "data:,"}}]}
FORMAT_1 = Path(__file__).parents[2] / "fixtures" / "format-1"


def loop(found=600, cached=(0, 0), **fields):
    """1,500 tokens; then an answer of 50 and a search's result; then an answer of 50 and 100 fetched."""
    fixed = {"system": 3_000, "tools": TOOLS, **fields}
    second = [ASK, ANSWER, result("search", 4 * found)]
    third = [*second, ANSWER, result("fetch", 400)]
    return agent(
        "a",
        prompted(1_500, 50, ASK, **fixed),
        prompted(1_550 + found, 50, *second, cache_read_tokens=cached[0], **fixed),
        prompted(1_700 + found, 100, *third, cache_read_tokens=cached[1], reasoning_tokens=60, **fixed),
    )


def long_loop(turns):
    calls = [[tool("read"), call(100 + 30 * turn, 10)] for turn in range(1, turns)]
    return agent("a", call(100, 10), *(step for pair in calls for step in pair))


SIZES_ONLY = {"system_chars": 3_000, "tools_chars": 0}
STORED = {"system": 3_000, "messages_chars": None}
OWN_SEARCH = {"tools": [schema("web_search", 998)]}
CASES = {
    "fresh": [loop()],
    "cached": [loop(cached=(1_000, 2_000))],
    "unpriced": [loop(model="nameless")],
    "stated": [agent("a", prompted(250, 50, ASK, model="nameless", reported_cost_usd=0.002))],
    "billed": [agent("a", prompted(250, 50, ASK, billed_usd=0.0007))],
    "half priced": [agent("a", prompted(250, None, ASK))],
    "counts": [agent("a", call(100, 20), tool("search"), tool("fetch"), call(520, 30), call(300, 10))],
    "release": [
        agent(
            "a",
            call(1_000, 50, messages_chars=1_000, **SIZES_ONLY),
            tool("search"),
            call(1_650, 50, messages_chars=3_600, **SIZES_ONLY),
        )
    ],
    "stored": [
        agent(
            "a",
            prompted(1_000, 50, ASK, system=3_000),
            prompted(1_650, 50, result("search", 2_400), **STORED),
        )
    ],
    "stored and imported": [
        agent(
            "a",
            prompted(1_000, 50, ASK, system=3_000),
            prompted(1_650, 50, result("search", 2_400), system=3_000),
        )
    ],
    "system only": [
        agent(
            "a",
            prompted(750, 50, system=3_000),
            prompted(1_400, 50, ANSWER, result("search", 2_400), system=3_000),
        )
    ],
    "hosted": [
        agent("c", prompted(1_000, 50, ASK, system=3_000)),
        agent("d", prompted(9_000, 50, ASK, system=3_000, web_searches=1)),
    ],
    "hosted alone": [agent("a", prompted(9_000, 50, ASK, system=3_000, web_searches=1))],
    "hosted by counts": [agent("a", call(100, 20), tool("search"), call(9_000, 30, web_searches=1))],
    "fee": [
        agent("a", prompted(250, 50, ASK, model="claude-sonnet-4-5", provider="anthropic", web_searches=2))
    ],
    "own web_search": [
        agent(
            "a",
            prompted(500, 50, ASK, **OWN_SEARCH),
            prompted(2_550, 50, ASK, ANSWER, result("web_search", 2_000), **OWN_SEARCH),
        )
    ],
    "image": [
        agent(
            "a",
            prompted(1_000, 50, ASK, system=3_000),
            prompted(2_050, 50, ASK, ANSWER, IMAGE, system=3_000),
        )
    ],
    "embedding": [agent("a", call(400, 0, operation="embeddings"))],
    "failed": [
        agent(
            "a", prompted(1_000, 10, ASK, system=3_000, failed=True), prompted(1_000, 50, ASK, system=3_000)
        )
    ],
    "handoff": [
        agent(
            "a",
            prompted(250, 50, ASK),
            agent("b", prompted(500, 50, ASK, said("assistant", 400), said("user", 600, "y"))),
            prompted(400, 50, ASK, ANSWER, said("user", 400, "z")),
        )
    ],
    "many tools": [agent("a", prompted(50_200, 0, tools=[schema(f"t{n}", 1_000) for n in range(200)]))],
    "long": [long_loop(3_000)],
}
SCHEMAS = {"tool_schema search": 1_497 / 1_997, "tool_schema fetch": 500 / 1_997}


def schemas(amount):
    return {name: amount * share for name, share in SCHEMAS.items()}


EXPECTED = {
    "fresh": {
        **schemas(3 * 500), "system": 3 * 750, "input": 3 * 250, "history": 2 * 50 + 50,
        "tool_result search": 2 * 600, "tool_result fetch": 100, "output": 2 * 140, "reasoning": 2 * 60,
    },
    # The caches end at token 1,000, within the system prompt, and at 2,000, within the search's result.
    "cached": {
        **schemas(500 + 50 + 50), "system": 750 + (50 + 250) + 75, "input": 250 + 250 + 25, "history": 50 + 5 + 50,
        "tool_result search": 600 + (45 + 150), "tool_result fetch": 100, "output": 280, "reasoning": 120,
    },
    "stated": {"input": None, "output": None, "unknown": 2_000},
    "billed": {"input": 250, "output": 100},  # a price in the config outranks the biller's
    "half priced": {"input": None},
    "counts": {
        "unknown": 2 * 100 + 300, "history": 20, "tool_result search": 200, "tool_result fetch": 200, "output": 120,
    },
    "release": {"system": 1_500, "unknown": 500, "history": 50, "tool_result search": 600, "output": 200},
    "stored": {"system": 1_500, "input": 500, "history": 50, "tool_result search": 600, "output": 200},
    "stored and imported": {"system": 1_500, "input": 500, "history": 50, "tool_result search": 600, "output": 200},
    "system only": {"system": 1_500, "history": 50, "tool_result search": 600, "output": 200},
    "hosted": {"system": 1_500, "input": 500, "hosted": 8_000, "output": 200},
    # With no other call to measure by, 4,000 characters are between 800 and 2,000 tokens.
    "hosted alone": {"system": 600, "input": 200, "unknown": 1_200, "hosted": 7_000, "output": 100},
    "hosted by counts": {"unknown": 9_100, "output": 100},
    "fee": {"input": 3 * 250, "output": 15 * 50, "fee searches": 2 * 10_000},
    "own web_search": {
        "tool_schema web_search": 500, "input": 500, "history": 50, "tool_result web_search": 2_000, "output": 200,
    },
    "image": {"system": 1_500, "input": 500 + 1_000, "history": 50, "output": 200},
    "embedding": {"input": 400},
    "failed": {"system": 1_500, "input": 500, "output": 120},
    # Both read the user's message. The rest of what b is handed is upstream, and a's own answer is history.
    "handoff": {"input": 3 * 250 + 100, "upstream": 250, "history": 50, "output": 300},
    # Turn n reads 100, and n answers of 10 and n results of 20.
    "long": {
        "unknown": 100 * 3_000, "history": 10 * 2_999 * 1_500, "tool_result read": 20 * 2_999 * 1_500,
        "output": 20 * 3_000,
    },
}  # fmt: skip


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    requests = [request(name, *steps, request_id=name) for name, steps in CASES.items()]
    return profile_of(tmp_path_factory.mktemp("content"), *requests)


@pytest.fixture(scope="module")
def paid(profile):
    found = {}
    query = "SELECT class, concat_ws(' ', kind, name) AS what, sum(cost_usd) AS usd FROM content GROUP BY ALL"
    for row in profile.rows(query):
        found.setdefault(row["class"], {})[row["what"]] = micro(row["usd"])
    return found


@pytest.fixture(scope="module")
def fresh(profile):
    return Traces(profile.narrowed(request_class="fresh"))


@pytest.mark.parametrize("case", EXPECTED)
def test_content_costs_what_it_does_by_hand(paid, case):
    assert paid[case] == pytest.approx(EXPECTED[case], abs=0.01)


def test_unpriced_content_has_tokens_and_no_cost(profile, paid):
    assert paid["unpriced"] == dict.fromkeys(EXPECTED["fresh"])
    lines = paid_lines(Traces(profile).request("unpriced").paid_for)
    assert lines[0][:4] == ("system prompts", "2,250", "37%", "750 tokens each, read 3 times")


def test_tools_past_the_recorded_names_are_not_charged_to_the_named_ones(paid):
    assert paid["many tools"]["tool_schema t0"] == pytest.approx(251, abs=1)
    assert paid["many tools"]["tool_schema (other)"] == pytest.approx(72 * 251, rel=0.01)


def test_a_long_list_is_folded_and_keeps_each_kinds_sum(profile, monkeypatch):
    whole = paid_for.content_bill(profile)
    monkeypatch.setattr(paid_for, "MOST_ROWS", 3)
    folded = paid_for.content_bill(profile)

    def by_kind(rows):
        return {kind: sum(r.cost_usd or 0 for r in rows if r.kind == kind) for kind in {r.kind for r in rows}}

    assert len(folded.content) < 16 < len(whole.content)
    assert by_kind(folded.content) == pytest.approx(by_kind(whole.content))
    assert by_kind(folded.paid_for) == pytest.approx(by_kind(whole.content))


def test_unknown_content_says_what_would_make_it_known(profile):
    def reasons(case):
        return [row.why_unknown for row in Traces(profile).request(case).paid_for if row.kind == "unknown"]

    assert (reasons("counts"), reasons("stated")) == (["no_text"], ["no_price"])


def test_a_request_shows_what_it_paid_for(fresh):
    detail = fresh.request()
    first = {"kind": "system", "name": None, "agent": "a", "tokens": 2_250, "cost_usd": 0.00225}
    assert detail.model_dump()["content"][0] == first
    screen = to_markdown(request_screen(detail))
    assert "schemas of 2 tools" in screen
    assert "600 tokens each, read 2 times" in screen


def test_by_tool_and_by_content_add_up_to_the_bill(fresh):
    by_tool = fresh.report(by="tool")
    search = schemas(1_500)["tool_schema search"]
    assert {row.name: micro(row.cost_usd) for row in by_tool.grouping.groups} == pytest.approx(
        {"search": search + 1_200, "fetch": 1_500 - search + 100, "(no tool)": 3_550}, abs=0.01
    )
    assert "cost $0.00280, 44% of the bill" in str(report_screen(by_tool))
    kinds = {row.name: micro(row.cost_usd) for row in fresh.report(by="content").grouping.groups}
    assert (kinds["tool_result"], sum(kinds.values())) == (1_300, 6_350)


def test_budgets_limit_a_kind_or_a_tool_and_do_not_pass_on_unknown_content(profile):
    budgets = {
        "fresh": Budget(
            content_usd={"tool_result": 0.0013, "hosted": 0},
            content_share={"system": {"p95": 0.35}},
            tool_usd={"search": 0.002, "serch": 1},
        ),
        "counts": Budget(tool_usd={"search": 0.0005, "fetch": 0.0008}, content_usd={"output": 0.00012}),
        "unpriced": Budget(tool_share={"search": 1}),
        "a -> b": Budget(content_share={"upstream": 0.4}),
    }
    check = check_budgets(profile, budgets)

    assert {(v.scope, v.metric): (v.status, v.value) for v in check.verdicts if v.scope != "unpriced"} == {
        ("fresh", "content_usd.tool_result"): ("passed", 0.0013),
        ("fresh", "content_usd.hosted"): ("passed", 0),
        ("fresh", "content_share.system"): ("breached", pytest.approx(2_250 / 6_350)),
        ("fresh", "tool_usd.search"): ("breached", pytest.approx(0.0012 + 0.0015 * 1_497 / 1_997)),
        ("fresh", "tool_usd.serch"): ("passed", 0),
        ("counts", "tool_usd.search"): ("unknown", 0.0002),
        ("counts", "tool_usd.fetch"): ("passed", 0.0002),
        ("counts", "content_usd.output"): ("passed", 0.00012),
        ("a -> b", "content_share.upstream"): ("breached", pytest.approx(250 / 600)),
    }
    assert [v.status for v in check.verdicts if v.scope == "unpriced"] == ["unknown"]
    screen = to_markdown(check_screen(check))
    assert "Did you mean search?" in screen
    assert "Content that is unknown" in screen


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ({"content_usd": {"tool_results": 1}}, "Did you mean tool_result?"),
        ({"tool_share": {"a": 30}}, "from 0 to 1"),
    ],
)
def test_a_mistaken_budget_on_content_is_refused(budget, words):
    with pytest.raises(ValueError, match=words):
        Budget(**budget)


def test_a_diff_names_the_content_that_moved(tmp_path):
    both = profile_of(
        tmp_path / "store",
        *(request("job", loop(found), release=name) for name, found in (("old", 600), ("new", 1_600))),
    )
    take_snapshot(both.narrowed(release="old")).save("old.json")
    new = take_snapshot(both.narrowed(release="new"))
    change = diff(read_snapshot("old.json"), new)

    assert [(row.kind, row.name, micro(row.change_per_request_usd)) for row in change.content] == [
        ("tool_result", "search", 2 * 1_000)
    ]
    assert "results of search" in to_markdown(diff_screen(change))
    assert diff(read_snapshot(FORMAT_1 / "snapshot.json"), new).content is None


def test_tool_definitions_among_langfuses_messages_are_schemas(tmp_path):
    offered = {"role": "tool", "content": {"type": "function", "function": schema("search", 500)}}
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.usage.input_tokens": 400,
        "langfuse.observation.input": json.dumps([ASK, offered]),
    }
    span = {
        "traceId": "1" * 32,
        "spanId": "1" * 16,
        "name": "chat",
        "startTimeUnixNano": "1780000000000000000",
        "endTimeUnixNano": "1780000001000000000",
        "attributes": [{"key": key, "value": {"stringValue": str(text)}} for key, text in attributes.items()],
    }
    (tmp_path / "spans.json").write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}))

    found = tollgraph.load(tmp_path / "spans.json").sql("SELECT kind, name FROM content ORDER BY kind")
    assert found == [{"kind": "input", "name": None}, {"kind": "tool_schema", "name": "search"}]
