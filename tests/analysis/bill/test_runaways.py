"""Runaways, by hand. `small` costs 1 in, 0.1 from cache and 2 out, in millionths of a dollar."""

import random

import pytest

from tests.support.conversations import described
from tests.support.graphs import agent, call, micro, profile_of, request, tool
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.bill.runaways import runaways
from tollgraph.analysis.page.contents import build_page
from tollgraph.providers.messages import prompt_of
from tollgraph.reports.html.page import to_html
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.report import report_screen


def loop(*turns, is_cached=False, **fields):
    """Each turn is its tool calls, as (name, arguments, result). A prompt is 1,000 tokens and 100 a turn."""
    messages, calls = [{"role": "user", "content": "u" * 4_000}], []
    for number, uses in enumerate([(), *turns]):
        named = [(f"{number}-{index}", *use) for index, use in enumerate(uses)]
        if named:
            asked = [
                {"id": id, "function": {"name": name, "arguments": given}} for id, name, given, _ in named
            ]
            messages.append({"role": "assistant", "content": "a" * 80, "tool_calls": asked})
            messages += [
                {"role": "tool", "tool_call_id": id, "content": text * 160} for id, *_, text in named
            ]
        cached = 900 + 100 * number if is_cached and number else 0
        layout = described(prompt_of(None, None, messages))
        calls.append(call(1_000 + 100 * number, 20, cache_read_tokens=cached, **layout, **fields))
    return agent("a", *calls)


def spans_only(*keys):
    steps = [[tool("look", use_key=key), call(1_100 + 100 * turn, 20)] for turn, key in enumerate(keys)]
    return agent("a", call(1_000, 20), *(step for pair in steps for step in pair))


def spread(sigma, requests, seed):
    draw = random.Random(seed)
    return [agent("a", call(1 + int(draw.lognormvariate(8, sigma)), 0)) for _ in range(requests)]


def costing(*tokens):
    return [agent("a", call(each, 0)) for each in tokens]


LOOK, PEEK = ("look", "{}", "x"), ("peek", "{}", "y")
CASES = {
    "five": [loop(*[[LOOK]] * 5)],
    "cached": [loop(*[[LOOK]] * 5, is_cached=True)],
    "unpriced": [loop(*[[LOOK]] * 5, model="nameless")],
    "spans only": [spans_only(*[7] * 5)],
    "two at once": [loop(*[[LOOK, PEEK]] * 5)],
    "beside work": [loop(*([LOOK, ("read", str(n), "y")] for n in range(5)))],
    "repeats among many": [*costing(*[100] * 30), loop(*[[LOOK]] * 9), loop(*[[LOOK]] * 5)],
    "outlier": [*costing(*[900, 1_000, 1_100] * 10), agent("lead", call(100, 0), *costing(49_900))],
    "four": [loop(*[[LOOK]] * 4)] * 2,
    "polling": [loop(*([("look", "{}", str(n))] for n in range(8)))],
    "other arguments": [loop(*([("save", str(n), "x")] for n in range(8)))],
    "unknown arguments": [loop(*[[("save", None, "x")]] * 8)],
    "other spans": [spans_only(*range(8)), spans_only(*[None] * 8)],
    "too few": costing(*[1_000] * 10, 50_000),
    "two kinds": costing(*[1_000] * 32, *[50_000] * 8),
    "a little dearer": costing(*[1_000] * 30, 5_000),
    **{f"spread {seed}": spread(0.5 * (1 + seed % 4), 200 if seed < 4 else 25, seed) for seed in range(24)},
}


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    requests = [request(name, run) for name, runs in CASES.items() for run in runs]
    return profile_of(tmp_path_factory.mktemp("store"), *requests)


@pytest.fixture(scope="module")
def found(profile):
    by_class = {}
    for runaway in runaways(profile):
        by_class.setdefault(runaway.class_name, []).append(runaway)
    return by_class


# The four calls that asked again, and the last call's reading of their four turns.
FIVE = (1_100 + 1_200 + 1_300 + 1_400) + 4 * 40 + 400


@pytest.mark.parametrize("name", ["five", "spans only"])
def test_repeats_cost_the_calls_that_asked_and_the_rereading(found, name):
    [one] = found[name]
    assert (one.kind, one.agent, one.tool, one.requests, one.most_repeats) == ("repeats", "a", "look", 1, 5)
    assert micro(one.cost_usd) == FIVE


def test_repeats_cost_the_cached_price_where_that_was_paid(found):
    calls = (1_000 + 1_100 + 1_200 + 1_300) / 10 + 4 * (100 + 40)
    assert micro(found["cached"][0].cost_usd) == pytest.approx(calls + 300 / 10 + 100, rel=0.02)


def test_unpriced_repeats_are_found_with_no_cost(found):
    assert [(one.most_repeats, one.cost_usd) for one in found["unpriced"]] == [(5, None)]


def test_tools_that_repeat_together_share_the_cost(found):
    assert {one.tool: micro(one.cost_usd) for one in found["two at once"]} == {
        "look": FIVE / 2,
        "peek": FIVE / 2,
    }


def test_a_repeat_beside_new_work_costs_only_its_readings(found):
    [one] = found["beside work"]
    assert micro(one.cost_usd) == 40 * (4 + 3 + 2 + 1)


def test_a_request_with_repeats_is_not_also_an_outlier(found):
    assert [(one.kind, one.requests, one.most_repeats) for one in found["repeats among many"]] == [
        ("repeats", 2, 9)
    ]


def test_an_outlier_costs_its_excess_over_the_median(found, profile):
    [one] = found["outlier"]
    assert (one.kind, one.agent, one.requests, one.times_median) == ("outlier", "a", 1, 50)
    assert micro(one.cost_usd) == 49_000
    assert (
        micro(profile.value("SELECT cost_usd FROM requests WHERE request_id = $id", id=one.request)) == 50_000
    )


def test_nothing_else_is_a_runaway(found):
    assert set(found) == set(list(CASES)[: list(CASES).index("four")])


def test_the_report_and_the_page_show_runaways(tmp_path):
    marked_up = loop(*[[("<b>look", "{}", "x")]] * 5)
    profile = profile_of(tmp_path, request("ask", marked_up))
    report = build_report(profile)
    assert report.model_dump()["runaways"][0]["class"] == "ask"
    said = "look 5 times with the same arguments and result, in 1 request of ask"
    assert said in to_markdown(report_screen(report))
    assert f"calls &lt;b&gt;{said}" in to_html(build_page(profile, report))
