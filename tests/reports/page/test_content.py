"""The fixes, the bill by content, the cache and a run's context; and how the page writes its figures."""

import math
import re

import pytest

from tests.reports.page.reading import facts, flags, opened, rows, says
from tests.support.graphs import agent, call, profile_of, request, tool
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.bill.request import request_detail
from tollgraph.model.causes import CAUSES
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.numbers import money, money_column
from tollgraph.reports.screens.report import report_screen
from tollgraph.reports.screens.request import request_screen

NO_USAGE = call(None, None)


def test_the_summary_has_every_fix_with_its_change_and_the_cache_its_misses(traces, tab):
    example = traces("example")
    tab.goto(example.page().as_uri())
    fixes, report = example.json("advise")["fixes"], example.json("report")

    assert len(fixes) > 3
    for group, certain in ((".certain", True), (".untried", False)):
        wanted = [fix for fix in fixes if fix["certain"] == certain]
        for item, fix in zip(tab.locator(f"{group} li").all(), wanted, strict=True):
            assert says(item.locator(".saving").inner_text(), fix["monthly_saving_usd"])
            assert all(fix[key] in item.inner_text() for key in ("title", "change", "place"))
        total = money(sum(fix["monthly_saving_usd"] for fix in wanted))
        assert f"~{total} a month {'can be saved' if certain else 'more'}" in tab.inner_text(".fixes")

    paid = zip(rows(tab.locator(".paid")), report["paid_for"], strict=True)
    assert all(says(row[2], content["cost_usd"]) for row, content in paid)
    misses = [miss for miss in report["cache_misses"] if miss["reason"] != "first_use"]
    for row, miss in zip(rows(tab.locator(".misses")), misses[:6], strict=True):
        assert row[:2] == [miss["agent"], miss["detail"] + " Avoidable." * miss["avoidable"]]
        assert says(row[4], miss["cost_usd"])
    assert f"nor {len(misses) - 6} cheaper rows" in tab.inner_text(".cache")
    assert flags(tab) == []


def test_input_growth_has_none_of_the_colours_of_the_causes(traces, tab):
    tab.goto(traces("example").page().as_uri())
    fills = tab.locator(".growth .fill, .readings .fill, .paid .fill")
    colours = set(fills.evaluate_all("all => all.map(fill => getComputedStyle(fill).backgroundColor)"))

    assert len(colours) > 3
    for colour in colours:
        drawn = [int(part) for part in re.findall(r"\d+", colour)]
        assert min(math.dist(drawn, bytes.fromhex(cause.colour[1:])) for cause in CAUSES.values()) > 60


def test_a_growing_run_is_drawn_and_a_bill_that_lacks_a_call_reads_plainly(tab, tmp_path):
    """Each turn adds an answer of 1,000 tokens and a result of 9,000. The reader's run costs $22.10."""
    turns = [(call(15_000 + 10_000 * n, 1_000, model="large"), tool("fetch")) for n in range(20)]
    reader = agent("reader", *(step for turn in turns for step in turn))
    steady = agent("steady", call(2_000_000, 0), call(2_000_000, 0), NO_USAGE)
    profile = profile_of(tmp_path / "store", request("a", reader), request("a", steady, day=3))
    opened(tab, profile, tmp_path)

    readings = rows(tab.locator(".readings"))
    assert "reader starts at 15,000 tokens and ends at 205,000" in tab.inner_text(".context-growth")
    assert (len(readings), readings[0][0], readings[-1][0]) == (12, "1", "20")
    assert all(says(row[2], 5_000 + 10_000 * int(row[0])) for row in readings)
    last = tab.locator(".readings .bar").last
    for kind, tokens in {"tool_result": 171_000, "history": 19_000, "unknown": 15_000}.items():
        share = last.locator(f".of-{kind}").bounding_box()["width"] / last.bounding_box()["width"]
        assert share == pytest.approx(tokens / 205_000, abs=0.005)

    tiles = facts(tab.locator(".tiles"))
    assert (tiles["Bill"], tiles["Per month"]) == ("≥$26.40", "at least ~$132")
    assert not re.search(r"≥~|\$[\d,]+\.\d\b", tab.text_content("main"))


def test_unknowns_are_said_in_words_and_token_sums_admit_what_they_lack(tab, tmp_path):
    run = agent("solo", call(1_000, 100, model="my-finetune"), NO_USAGE)
    sampled = [request("a", run, sample_weight=2, request_calls=2 + n) for n in range(2)]
    profile = profile_of(tmp_path / "store", *sampled)
    opened(tab, profile, tmp_path)
    report = build_report(profile)
    screen = to_markdown(report_screen(report))

    tiles = facts(tab.locator(".tiles"))
    assert (tiles["Tokens in"], tiles["Tokens out"]) == ("≥2,000", "≥200")
    assert "≥2,200 tokens" in tab.text_content(".flame") and "≥2,200 tokens" in tab.text_content(".graph")
    assert "Left out: 2 calls with no usage" in tab.inner_text("#summary")
    assert "≥1,000" in to_markdown(request_screen(request_detail(profile)))
    for text in (tab.text_content("main"), screen):
        assert "at least 2,000 tokens in" in text and "4 requests." in text and "~?" not in text

    warnings = " ".join(report.warnings)
    assert "`tollgraph prices`" in warnings and "--until" in warnings
    assert "`" not in tab.text_content("main") and flags(tab) == []
    assert "tollgraph prices" in tab.locator("#trust code").all_inner_texts()
    assert "Check that every service exports" in tab.inner_text("#trust")


def test_dollars_never_have_one_decimal():
    assert list(map(money, (22, 9.996, 99.96, 1_234.5, 0.2))) == [
        "$22.00",
        "$10.00",
        "$100",
        "$1,230",
        "$0.200",
    ]
    assert money_column([22, 0.4]) + money_column([220, 0.4]) == ["$22.00", "$0.40", "$220", "$0.40"]
