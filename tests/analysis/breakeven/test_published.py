"""Traces with the published studies' means give their ratios. See docs/reference/comparisons.md."""

import pytest
from pytest import approx

from tests.support.paired_traces import Call, Run, Tool, Traces
from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.breakeven.verdict import breakeven

# Model, mean tokens in and out, and tasks solved of 1,000.
CLASS_LEVEL = {
    "A": ("strong", 893, 1_114, 902),
    "A′": ("cheap", 893, 1_942, 525),
    "B": ("strong", 4_257, 3_060, 894),
    "C": ("strong", 4_263, 3_092, 878),
}


def spread(total, parts):
    return [total // parts + (part < total % parts) for part in range(parts)]


def add_appworld(traces, variant, tokens, turns, tool_calls, spawns):
    """The counts are totals over ten tasks."""
    for task, counts in enumerate(zip(*(spread(n, 10) for n in (turns, tool_calls, spawns)), strict=True)):
        calls = [Call("strong", size - 1, 1) for size in spread(tokens, counts[0])]
        workers = [Run("worker", calls.pop()) for _ in range(counts[2])]
        lead = Run("lead", *calls, *[Tool("api")] * counts[1], *workers)
        traces.request("appworld", variant, str(task), lead, passed=False)


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    traces = Traces()
    for name, (model, read, written, solved) in CLASS_LEVEL.items():
        for task in range(1_000):
            traces.request("class-level", name, str(task), Call(model, read, written), passed=task < solved)
    for task in range(12):
        size = task + 1
        traces.request("trap", "baseline", str(task), Call("strong", 800 * size, 1_000 * size))
        mixed = Call("strong", 2_000 * size, 1_066 * size), Call("cheap", 2_104 * size, 3_034 * size)
        traces.request("trap", "D", str(task), *mixed)
        # D writes 1.32 times as much as C, and 71.8% of it on the cheap model.
        traces.request("volume", "C", str(task), Call("strong", 1_000, 1_000))
        traces.request("volume", "D", str(task), Call("strong", 372, 372), Call("cheap", 948, 948))
    for task, (one, three) in enumerate(zip(spread(1_659, 12), spread(7_323, 12), strict=True)):
        traces.request("loss", "baseline", str(task), Call("strong", one - 1, 1, 72.7 / 12))
        calls = [Call("strong", size - 1, 1, 411.1 / 36) for size in spread(three, 3)]
        traces.request("loss", "three", str(task), *calls)
    add_appworld(traces, "single", 132_374, 146, 138, 0)
    add_appworld(traces, "planner", 217_252, 438, 205, 32)
    # The second cohort's means, from tasks whose own ratios average 1.34.
    for task, (single, planner) in enumerate([(72_644, 79_000), (200_000, 318_382)]):
        traces.request("cohort", "single", str(task), Call("strong", single - 1, 1))
        traces.request("cohort", "planner", str(task), Call("strong", planner - 1, 1))
    return traces.profile(tmp_path_factory.mktemp("store"))


def test_cost_per_solved_task(profile):
    frontier = compare(profile.narrowed(request_class="class-level"), "A").frontier
    assert {point.name: point.cost_per_solved_usd for point in frontier} == approx(
        {"A": 0.0287, "A′": 0.0020, "B": 0.0875, "C": 0.0898}, abs=6e-5
    )
    assert {point.name: point.dominated_by for point in frontier} == {
        "A′": [],
        "A": [],
        "B": ["A"],
        "C": ["A", "B"],
    }


def test_the_trap_from_traces(profile):
    found = breakeven(profile.narrowed(request_class="trap"))
    assert (found.verdict, found.alpha, found.f, found.r) == ("dearer", 4.1, 0.74, 0.025)
    assert (found.output_cost_ratio, found.f_star) == (1.14185, approx(0.7755, abs=1e-4))
    bill = (2_000 * 4 + 1_066 * 20 + 2_104 * 0.1 + 3_034 * 0.5) / (800 * 4 + 1_000 * 20)
    assert (found.cost_ratio, found.input.cost_ratio, found.input.alpha) == approx((bill, bill, 5.13))
    assert found.model_error == approx(1.14185 / bill - 1)


def test_volume_times_price(profile):
    (mixed,) = compare(profile.narrowed(request_class="volume"), "C").variants
    assert (mixed.volume_price.model, mixed.volume_price.volume) == ("strong", 1.32)
    assert (mixed.volume_price.price, mixed.ratios.cost.value) == approx((0.30, 0.39), abs=0.006)


def test_appworld(profile):
    (planner,) = compare(profile.narrowed(request_class="appworld"), "single").variants
    ratios = planner.ratios
    assert (ratios.tokens.value, ratios.calls.value, ratios.tool_calls.value) == approx(
        (1.64, 3, 1.49), abs=0.005
    )
    assert (ratios.spawns.baseline_mean, ratios.spawns.mean, ratios.spawns.value) == (0, 3.2, None)
    assert planner.quality.variant.cost_per_solved_usd is planner.quality.baseline.cost_per_solved_usd is None


def test_the_estimator_is_a_ratio_of_means(profile):
    (planner,) = compare(profile.narrowed(request_class="cohort"), "single").variants
    assert (planner.ratios.tokens.mean, planner.ratios.tokens.baseline_mean) == (198_691, 136_322)
    assert planner.ratios.tokens.value == approx(1.46, abs=0.005)


def test_handoff_loss(profile):
    ratios = compare(profile.narrowed(request_class="loss"), "baseline").variants[0].ratios
    assert (ratios.calls.value, ratios.tokens.value, ratios.latency.value) == approx(
        (3, 4.41, 5.65), abs=0.005
    )
