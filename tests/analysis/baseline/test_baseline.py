import subprocess
import sys

import pytest
from pytest import approx

from tests.support.paired_traces import Call, Run, Traces
from tollgraph.analysis.baseline.amplification import amplifications
from tollgraph.analysis.bill.report import build_report
from tollgraph.analysis.bill.request import request_detail
from tollgraph.analysis.savings.volume import volume_factor


@pytest.fixture(scope="module")
def report(cases):
    return build_report(cases.whole)


def amplification(report, name):
    return next(row.amplification for row in report.classes if row.name == name)


def test_repeats_are_averaged_and_only_shared_tasks_count(report):
    found = amplification(report, "paired")
    assert (found.baseline_kind, found.tasks, found.requests) == ("measured", 2, 4)
    assert found.value == (8 + 4) / (2 + 4)
    assert found.low < found.value < found.high


def test_without_tasks_a_class_is_matched_as_a_whole(report):
    found = amplification(report, "unpaired")
    assert (found.baseline_kind, found.tasks, found.value, found.alpha, found.f) == (
        "measured",
        None,
        3,
        3,
        0,
    )


def test_a_class_without_baselines_stays_estimated(report):
    found = amplification(report, "estimated")
    assert (found.baseline_kind, found.value, found.low, found.high) == ("estimated", None, 1.5, 2)
    assert (report.baseline.baseline_kind, report.baseline.value) == ("mixed", None)


def test_tasks_pair_although_the_inferred_classes_differ(report):
    assert amplification(report, "supervisor").value == 5


def test_a_measured_ratio_splits_into_calls_size_and_price(cases):
    overall, _ = amplifications(cases.of("timing", variant="graph"))
    assert (overall.alpha, overall.f, overall.r) == approx((3, 2 / 3, 0.1))
    assert (overall.split.calls, overall.split.size, overall.split.price) == approx((3, 1, 0.4))
    assert (overall.low, overall.value, overall.high) == approx((1.2, 1.2, 1.2))


def test_one_request_is_set_against_its_own_task(cases):
    profile = cases.of("paired")
    ids = {row["task"]: row["request_id"] for row in profile.rows("FROM requests")}
    assert request_detail(profile, ids["a"]).amplification.value == 8 / 2
    assert request_detail(profile, ids["c"]).amplification.baseline_kind == "estimated"


def test_the_volume_factor_compares_the_same_tasks(cases):
    # Sizes 1 to 12 sum to 78, and to 6 with alternating signs.
    assert volume_factor(cases.whole, "drafter", "large", "small") == approx((78_000 + 300 * 6) / 7_800)
    assert volume_factor(cases.of("noisy", variant="x"), "drafter", "SMALL", "large") == approx(
        7_800 / 79_800
    )
    assert volume_factor(cases.whole, "drafter", "large", "cheap") is None
    assert volume_factor(cases.whole, "fixer", "small", "large") is None  # only escalations


def test_classes_add_up_and_large_ones_are_folded(tmp_path):
    traces = Traces()
    for number in range(4_500):
        traces.request(None, None, None, Run("lead", Call("large", 0, 100 if number % 2 else 300)))
    for _ in range(20):
        traces.request(None, "baseline", None, Call("large", 0, 100))
        traces.request("other", "baseline", None, Call("large", 0, 1_000))
    for _ in range(50):
        traces.request("other", None, None, Call("large", 0, 1_000))
    overall, by_class = amplifications(traces.profile(tmp_path))
    assert (overall.baseline_kind, overall.value) == ("measured", (900_000 + 50_000) / (450_000 + 50_000))
    # The deviation is 1, and Student's t for 20 requests is 2.09.
    assert by_class["lead"].high - by_class["lead"].low == approx(2 * 2.09 / 4_500**0.5, rel=0.12)


def test_importing_the_report_does_not_load_the_bootstrap():
    code = "import sys, tollgraph.analysis.bill.report; exit('tollgraph.analysis.statistics.bootstrap' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=120).returncode == 0
