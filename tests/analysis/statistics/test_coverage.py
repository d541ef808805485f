import math

import numpy as np
import pytest
from pytest import approx

from tests.support.paired_traces import Call, Traces
from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.baseline.paired_intervals import Sample
from tollgraph.analysis.statistics.intervals import paired_change, share_interval, student_t, unpaired_change
from tollgraph.profiles.engine import connect
from tollgraph.profiles.question import Question
from tollgraph.profiles.schemas import Schema

TRUE_RATIO = 3
NO_VIEWS = Schema(connect(for_small_data=True), {}, {})


def cost_ratio(ours, theirs, paired=True):
    """The interval as `compare` finds it from a pairing's table. Profiling each study would take a second."""
    rows = [
        [str(is_base), str(task) if paired else None, str(cost if paired else cost / len(costs))]
        for is_base, costs in enumerate([ours, theirs])
        for task, cost in enumerate(costs)
    ]
    with Question(NO_VIEWS) as question:
        question.add_table("study", ["side", "task", "cost"], rows)
        question.run("""
            CREATE TEMP TABLE compared_figures AS
            SELECT row_number() OVER () AS request_key, side = '1' AS is_base, 'c' AS class, task, cost::DOUBLE AS cost
            FROM study
        """)
        return Sample(question, ["cost"]).resampled(min(len(ours), len(theirs))).ratio("cost")


def study(generator, tasks=50, repeats=3):
    """Each side's mean cost per task. Ratios are independent of costs, so their mean is the true ratio."""
    costs = generator.lognormal(0, 1, tasks)
    ratios = generator.lognormal(math.log(TRUE_RATIO) - 0.5**2 / 2, 0.5, tasks)
    noise = generator.lognormal(0, 0.3, (2, tasks, repeats)).mean(axis=2)
    return costs * ratios * noise[0], costs * noise[1]


def coverage(interval, studies):
    generator = np.random.default_rng(2026)
    covered = np.mean(
        [(found := interval(generator)).low <= TRUE_RATIO <= found.high for _ in range(studies)]
    )
    print(f"{covered:.1%} of {studies} intervals cover the true ratio")
    return covered


@pytest.mark.parametrize("paired", [True, False])
def test_the_simulated_interval_is_the_one_that_compare_gives(tmp_path, paired):
    ours, theirs = (np.ceil(costs * 100) for costs in study(np.random.default_rng(1)))
    traces = Traces()
    for variant, sizes in (("graph", ours), ("baseline", theirs)):
        for task, size in enumerate(sizes):
            traces.request("c", variant, str(task) if paired else None, Call("large", 0, int(size)))
    real, simulated = (
        compare(traces.profile(tmp_path)).variants[0].ratios.cost,
        cost_ratio(ours, theirs, paired),
    )
    # Unpaired requests are drawn in the order of their keys, which differ.
    assert (real.low, real.high) == approx((simulated.low, simulated.high), rel=1e-6 if paired else 0.1)


def test_the_paired_interval_covers_the_true_ratio():
    assert 0.92 <= coverage(lambda generator: cost_ratio(*study(generator)), 1_000) <= 0.98


def test_the_unpaired_interval_covers_the_true_ratio():
    def interval(generator):
        return cost_ratio(study(generator, 80)[0], study(generator, 50)[1], paired=False)

    assert 0.90 <= coverage(interval, 300) <= 0.99


def test_the_value_is_a_ratio_of_totals_and_the_interval_is_seeded():
    above, below = [10, 2] * 6, [1, 2] * 6
    assert cost_ratio(above, below).value == 4  # the mean of the ratios is 5.5
    assert cost_ratio(above, below) == cost_ratio(above, below)
    assert cost_ratio([6, 6, 6, 6], [1, 3], paired=False).value == 3


def test_a_large_sample_keeps_its_width_when_folded():
    # Values of 1 and 3 have mean 2 and deviation 1, so the mean of 40,500 is within 1.96 ÷ √40,500 of it.
    found = cost_ratio([1, 3] * 20_250, [1] * 40_500)
    assert (found.value, found.high - found.low) == (2, approx(2 * 0.00974, rel=0.12))


@pytest.mark.parametrize(
    ("above", "below", "expected"),
    [
        ([2], [1], (2, None, None)),
        ([1, 2], [0, 0], (None, None, None)),
        ([0, 0], [1, 2], (0, 0, 0)),
        ([2, 4] * 10, [1, 2] * 10, (2, 2, 2)),
    ],
)
def test_degenerate_samples(above, below, expected):
    found = cost_ratio(above, below)
    assert (found.value, found.low, found.high) == approx(expected)


def test_closed_forms_match_printed_tables_and_hand_arithmetic():
    assert [student_t(n) for n in (5, 9, 49)] == approx([2.571, 2.262, 2.010], abs=0.003)
    wilson = share_interval(0.9, 10)
    assert (wilson.low, wilson.high) == approx((0.596, 0.982), abs=0.001)
    # Of 18 tasks none differs: one each way is added, so the variance is 0.1 ÷ 20.
    assert paired_change(0, 0, 18).high == approx(1.96 * math.sqrt(0.005), rel=1e-3)
    # 8 of 8 against 0 of 8 become 0.9 and 0.1 of 10.
    assert unpaired_change(1, 8, 0, 8).low == approx(0.8 - 1.96 * math.sqrt(0.018), rel=1e-3)
