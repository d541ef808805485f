"""On random stores, a figure that appears in two places is the same in both."""

import random
import re

import pytest
from pytest import approx

from tests.support.paired_traces import Call, Run, Traces
from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.bill.report import Totals, build_report
from tollgraph.analysis.breakeven.verdict import breakeven
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.analysis.page.contents import build_page
from tollgraph.config.budgets import Budget
from tollgraph.reports.headline import headline

BUDGET = Budget.model_validate(
    {
        "cost_usd": {"mean": 9, "p50": 9, "p95": 9},
        "calls": {"mean": 99, "p95": 99},
        "tokens": {"mean": 10**6},
        "amplification": {"mean": 999},
    }
)


def random_store(seed):
    """Classes with a baseline by task, by class and by estimate; the last is rare. Repeats are uneven."""
    dice, traces = random.Random(seed), Traces()

    def call(model=None):
        return Call(model or dice.choice(["large", "small"]), dice.randint(50, 900), dice.randint(10, 200))

    def add(name, variant, task, lead, days=(0, 20)):
        helpers = [Run(dice.choice("xyz"), call(), call()) for _ in range(dice.randint(0, 3))]
        flaw = dice.random()
        first = call("mystery") if flaw < 0.08 else Call("large", None, None) if flaw < 0.12 else call()
        lost = {"request_calls": 99} if flaw > 0.9 else {}
        traces.request(name, variant, task, Run(lead, first, *helpers), day=dice.uniform(*days), **lost)

    # With an odd seed no class is declared, so the baselines' class is not their tasks'.
    tasked = None if seed % 2 else "tasked"
    for task in map(str, range(16)):
        for _ in range(dice.choice([0, 1, 1, 1, 2, 2])):
            traces.request(tasked, "baseline", task, call("large"), day=dice.uniform(0, 20))
        for variant in ("graph", "other"):
            for _ in range(dice.randint(1, 3)):
                add(tasked, variant, task, "tasked")
    for _ in range(14):
        traces.request("untasked", "baseline", None, call("large"))
        add("untasked", "graph", None, "lead")
    for _ in range(4):
        add("rare", None, None, "lead", days=(5, 7))
    add("rare", None, None, "lead", days=(-20_000, -19_000))
    return traces


def leaves(value, path=""):
    value = value.model_dump() if hasattr(value, "model_dump") else value
    if not isinstance(value, dict):
        return {path: value}
    return {key: leaf for name in value for key, leaf in leaves(value[name], f"{path}.{name}").items()}


def assert_same(one, other, fields):
    ours, theirs = (leaves({name: leaves(getattr(side, name)) for name in fields}) for side in (one, other))
    assert ours == approx(theirs)


@pytest.fixture(scope="module", params=[1, 2])
def store(request, tmp_path_factory):
    store = random_store(request.param)
    store.whole = store.profile(tmp_path_factory.mktemp("store"))
    store.report = build_report(store.whole)
    store.views = {row.name: store.whole.narrowed(request_class=row.name) for row in store.report.classes}
    store.reports = {name: build_report(view) for name, view in store.views.items()}
    return store


def test_the_store_has_every_kind_of_baseline_and_gap(store):
    totals = store.report.totals
    kinds = {row.name: row.amplification.baseline_kind for row in store.report.classes}
    assert kinds == {"tasked": "measured", "untasked": "measured", "rare": "estimated"}
    assert totals.unpriced_calls and totals.calls_without_usage and totals.incomplete_requests


def test_a_class_view_is_that_class_row(store):
    for row in store.report.classes:
        view = store.reports[row.name]
        assert_same(row, view.totals, Totals.model_fields)
        assert_same(row, view, ["causes"])
        assert_same(row.amplification, view.baseline, type(row.amplification).model_fields)


def test_the_parts_of_a_month_add_up(store):
    months = [report.monthly_cost_usd for report in store.reports.values()]
    assert sum(months) == approx(store.report.monthly_cost_usd)


def test_check_has_the_figures_of_the_report(store):
    rows = {row.name: (row, row.amplification) for row in store.report.classes}
    rows["*"] = store.report.totals, store.report.baseline
    verdicts = check_budgets(store.whole, dict.fromkeys(rows, BUDGET)).verdicts
    verdicts += check_budgets(store.views["tasked"], {"tasked": BUDGET}).verdicts
    assert len(verdicts) == 5 * 7
    for verdict in verdicts:
        totals, multiple = rows[verdict.scope]
        spreads = {
            "cost_usd": totals.cost_per_request_usd,
            "calls": totals.calls_per_request,
            "tokens": totals.tokens_per_request,
        }
        if verdict.metric == "amplification":
            expected = multiple.value or multiple.low
        else:
            expected = getattr(spreads[verdict.metric], verdict.statistic)
        assert (verdict.requests, verdict.value) == (totals.requests, approx(expected)), verdict


@pytest.mark.parametrize("only_class", [None, "tasked"])
def test_compare_and_breakeven_have_the_multiple_of_the_report(store, only_class):
    view = store.whole.narrowed(request_class=only_class, variant="graph")
    reported, even, [compared] = build_report(view).baseline, breakeven(view), compare(view).variants
    cost = compared.ratios.cost
    expected = approx((reported.value, reported.low, reported.high))
    assert (cost.value, cost.low, cost.high) == expected
    assert (even.cost_ratio, even.low, even.high) == expected
    assert (cost.mean, cost.baseline_mean) == approx((reported.mean_usd, reported.baseline_mean_usd))
    assert even.verdict == compared.verdict
    assert_same(compared, reported, ["alpha", "f", "r", "requests"])
    assert_same(even, reported, ["alpha", "f", "r"])


def test_the_page_and_advise_have_the_figures_of_the_report(store):
    page = build_page(store.whole, store.report)
    assert [view.name for view in page.views] == [None, *store.reports]
    for view in page.views:
        report = store.reports.get(view.name, store.report)
        assert_same(view, report, ["totals", "monthly_cost_usd", "baseline", "causes"])
        assert view.advice.requests == report.totals.requests
        if not view.advice.withheld:
            assert_same(view.advice, report.totals, ["cost_usd", "is_floor"])
            assert_same(view.advice, report, ["monthly_cost_usd"])
        if view.name:
            assert view.breakeven.baseline_kind == report.baseline.baseline_kind
            assert_same(view.breakeven, report.baseline, ["low", "high"])


def test_with_no_baseline_each_view_is_what_its_class_alone_gives(tmp_path):
    traces = random_store(2)
    baselines = {span.trace_id for span in traces.spans if span.variant == "baseline"}
    traces.spans = [span for span in traces.spans if span.trace_id not in baselines]
    whole = traces.profile(tmp_path)
    views = build_page(whole, build_report(whole)).views
    assert {view.name for view in views} == {None, "tasked", "untasked", "rare"}
    for view in views:
        alone = whole.narrowed(request_class=view.name)
        report = build_report(alone)
        shared = set(type(view).model_fields) & set(type(report).model_fields) - {"edges", "warnings"}
        assert {name: getattr(view, name) for name in shared} == {
            name: getattr(report, name) for name in shared
        }
        assert (view.growth, view.warnings) == (report.flow.growth, report.warnings)
        assert_same(
            view.breakeven, breakeven(alone), ["verdict", "low", "high", "f_star", "graph", "baseline"]
        )


def test_the_figures_in_a_headline_give_its_multiple(store):
    for name in ("tasked", "untasked"):
        _, second, third = headline(store.reports[name])
        ours, multiple, theirs = re.search(
            r"\$([\d.]+): ([\d.]+)× a single call's \$([\d.]+)\.", second
        ).groups()
        calls, size, price = map(float, re.findall(r"[\d.]+(?= )", third))
        assert float(ours) / float(theirs) == approx(float(multiple), rel=0.06)
        assert calls * size * price == approx(float(multiple), rel=0.1)
