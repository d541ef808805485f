from datetime import UTC, datetime

import pytest
from pytest import approx

from tests.support.paired_traces import CONFIG, Call, Run, Traces
from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.breakeven.verdict import breakeven
from tollgraph.profiles import buckets
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.profile import Profile
from tollgraph.reports.headline import headline
from tollgraph.store.store import Store

LATELY = datetime(2026, 5, 20, tzinfo=UTC)


def units(count):
    """A call that costs that many thousandths of a dollar."""
    return Call("large", 100 * count, 0)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """The baselines ran months earlier, in another service and another file."""
    store, traces = Store(tmp_path_factory.mktemp("store")), Traces()
    for task in map(str, range(13)):
        traces.request(None, "baseline", task, units(2), day=-90, service="lab")
    store.add(traces.spans)
    traces.spans = []
    for task in map(str, range(12)):
        traces.request(None, "routed", task, Run("router", units(3)), service="desk")
        traces.request(None, "planned", task, Run("planner", units(6)), service="desk")
        traces.request(None, "checked", task, Run("planner", units(9)), service="desk")
    store.add(traces.spans)
    return store


@pytest.mark.parametrize("only", [{"request_class": "router"}, {"service": "desk"}, {"since": LATELY}])
def test_a_filter_keeps_the_baselines_of_its_tasks(store, only, monkeypatch):
    monkeypatch.setattr(buckets, "BUCKET_SPANS", 100)  # so that the files are not read together anyway
    profile = Profile([store], CONFIG, Filters(variant="routed", **only))
    report = build_report(profile)
    assert (report.totals.requests, report.baseline.measured_requests, report.baseline.value) == (12, 12, 1.5)
    assert breakeven(profile).cost_ratio == compare(profile).variants[0].ratios.cost.value == 1.5


def test_a_baseline_of_another_name_is_kept_too(store, tmp_path):
    results = tmp_path / "results.csv"
    rows = (f"{task},planned,{task < 3}\n{task},routed,true\n" for task in range(12))
    results.write_text("task,variant,passed\n" + "".join(rows))
    profile = Profile([store], CONFIG, Filters(request_class="router"))
    [routed] = compare(profile, "planned", results=results).variants
    assert (routed.ratios.cost.value, routed.quality.baseline.pass_rate.value) == (0.5, 0.25)


def test_a_task_with_a_baseline_in_the_period_takes_no_older_one(tmp_path):
    traces = Traces()
    traces.request(None, "baseline", "a", units(50), day=-90)
    traces.request(None, "baseline", "a", units(2))
    traces.request(None, "graph", "a", Run("lead", units(8)))
    assert build_report(traces.profile(tmp_path).narrowed(since=LATELY)).baseline.value == 4


def test_pooled_variants_count_as_they_do_in_the_bill(store):
    report = build_report(Profile([store], CONFIG, Filters()))
    assert report.baseline.value == approx((3 + 6 + 9) / 3 / 2)
    assert headline(report)[0] == "A request costs $0.00600, 3.0× a single call (measured baseline)."
