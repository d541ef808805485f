"""`report` and `request` stay short, however large the app. Costs are in millionths of a dollar."""

import io
import re

import pytest

from tests.support.graphs import agent, call, profile_of, request, tool
from tests.support.prompts import prompted, said, schema
from tollgraph.api import Traces
from tollgraph.reports.screens.report import report_screen
from tollgraph.reports.screens.request import request_screen
from tollgraph.reports.terminal import print_document

TOOLS = [schema(name, 1_000) for name in ("search", "fax", "telex")]


def rows(document):
    file = io.StringIO()
    print_document(document, file)
    return [re.split(r"  +", line) for line in file.getvalue().splitlines()]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    # Each of 30 tools adds 100 tokens, which every later call reads.
    loop = [step for n in range(1, 31) for step in (tool(f"tool{n}"), call(100 + 110 * n, 10))]
    offered = prompted(1_000, 10, said("user", 1_000), tools=TOOLS, called_tools=["search"])
    stated = {"model": "gpt-4.1", "provider": "openai", "reported_cost_usd": 0.0005}
    return profile_of(
        tmp_path_factory.mktemp("screens"),
        *(request(f"job{n}", agent("lead", call(), agent(f"helper{n}", call()))) for n in range(12)),
        request("long", agent("worker", call(100, 10), *loop), request_id="long"),
        request("offered", agent("picker", offered)),
        request("stated", agent("a", call(1_000, 0, **stated))),
        request("counted", agent("b", call(1_000, 0, cache_read_tokens=0, **stated))),
    )


def report_of(profile, request_class, by=None):
    return Traces(profile.narrowed(request_class=request_class)).report(by)


def test_the_report_fits_one_screen_and_the_rest_is_one_option_away(profile):
    report = Traces(profile).report()
    short, full = rows(report_screen(report)), rows(report_screen(report, in_full=True))

    assert len(short) <= 36  # the next commands follow
    assert {"Handoff", "Paid for", "Cause", "Cache"} <= {row[0] for row in short}
    assert {f"lead → helper{n}" for n in range(12)} <= {row[0] for row in full}


def test_many_small_tools_are_one_row_in_its_place_by_size(profile):
    lines = rows(report_screen(report_of(profile, "long")))
    first = lines[[row[0] for row in lines].index("Paid for") + 1]
    # Tool n is read 31 - n times, and the bill is 54,870. The first three each pass 5% of it.
    assert first[:3] == ["results of 27 other tools", "$0.0378", "69%"]


def test_schemas_say_how_many_tools_were_never_called(profile):
    (line,) = [row for row in rows(report_screen(report_of(profile, "offered"))) if "3 tools" in row[0]]
    assert line[-1] == "2 were never called"


def test_by_tool_says_so_when_there_are_no_tools(profile):
    assert "show no tool's schema or result" in str(report_screen(report_of(profile, "job0", "tool")))


def test_a_long_tool_loop_is_one_row_of_a_request(profile):
    lines = rows(request_screen(Traces(profile).request("long")))
    ((_, _, tokens_in, tokens_out, cost, cause),) = [row for row in lines if row[0] == "╵ 30 more calls"]

    assert (tokens_in, tokens_out, cause) == ("54,150", "300", "context")
    assert float(cost[1:]) == pytest.approx(0.05475, abs=1e-4)


@pytest.mark.parametrize(("request_class", "is_doubted"), [("stated", True), ("counted", False)])
def test_a_much_lower_stated_cost_is_a_doubt_without_cache_counts(profile, request_class, is_doubted):
    warnings = " ".join(report_of(profile, request_class).warnings)
    assert ("the spans state 25% of the cost shown" in warnings) == is_doubted
