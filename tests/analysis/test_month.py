import pytest
from pytest import approx

from tests.support.paired_traces import Call, Run, Traces
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.history.diff_arguments import diff_periods
from tollgraph.analysis.page.trend import trend
from tollgraph.analysis.results import period_of
from tollgraph.analysis.savings.advice import advise
from tollgraph.analysis.savings.whatif import what_if
from tollgraph.analysis.stray_times import stray_requests

DOLLAR = Run("writer", Call("large", 100_000, 0))
EPOCH = -20_601
DAILY = list(range(12))
# Each case is a release, which has a pace of its own: the days of its traffic, and those of its strays.
CASES = {
    "both ends": (DAILY, [EPOCH, EPOCH + 1, 30_000]),
    "two months early": (DAILY, [-60]),
    "a year out": (DAILY, [-366, 400]),
    "mostly unset clocks": (DAILY, [EPOCH] * 20),
    "mostly in the future": (DAILY, [30_000] * 20),
    "two bursts": ([0, 1, 2, -60, -61, -62], []),
    "sparse": (list(range(-450, 1, 45)), []),
    "a pause": ([*DAILY, 22], []),
}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    traces = Traces()
    for release, (days, strays) in CASES.items():
        for day in [*days, *strays]:
            name = "lost" if day == 30_000 else "rare" if day in (4, 5) else "usual"
            traces.request(name, None, None, DOLLAR, day=day, release=release)
    return traces.profile(tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("case", CASES)
def test_only_stray_times_are_left_out_of_the_dates_and_the_pace(whole, case):
    (days, strays), profile = CASES[case], whole.narrowed(release=case)
    period, length = period_of(profile), max(days) - min(days)
    assert ((period.last - period.first).days, stray_requests(profile)) == (length, len(strays))
    assert period.monthly(len(days) + len(strays)) == approx((len(days) - 1) / length * 30)


def test_strays_stay_in_the_bill_and_every_answer_keeps_the_pace(whole):
    profile = whole.narrowed(release="both ends")
    report = build_report(profile)
    assert (report.totals.cost_usd, report.monthly_cost_usd) == (15, 30)
    assert any("3 requests are dated far from the rest" in warning for warning in report.warnings)
    assert advise(profile).monthly_cost_usd == 30
    assert what_if(profile, move={"writer": "small"}).new_monthly_cost_usd == 3
    assert [point.requests for point in trend(profile, report.period).points] == [1] * 12
    change = diff_periods(profile)
    assert (change.old.requests, change.new.requests) == (6, 6)


def test_a_rare_class_has_its_share_of_the_month(whole):
    assert period_of(whole.narrowed(release="both ends", request_class="rare")).monthly(2) == approx(
        30 * 2 / 12
    )


def test_a_class_of_strays_alone_has_no_month(whole):
    profile = whole.narrowed(release="both ends", request_class="lost")
    period = period_of(profile)
    assert (period.last.year, period.monthly(1)) == (2026, None)
    assert not any(point.requests for point in trend(profile, period).points)
