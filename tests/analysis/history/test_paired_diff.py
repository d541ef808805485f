"""Twelve tasks whose sizes differ widely, and a lean design that takes about 46% off each."""

import json
import random

import pytest

from tests.support.graphs import agent, call, profile_of, request
from tollgraph.analysis.baseline.compare import compare
from tollgraph.analysis.history.diff import diff
from tollgraph.analysis.history.diff_arguments import diff_named
from tollgraph.analysis.history.like_for_like import SharedTasks
from tollgraph.analysis.history.snapshot import TaskBill, read_snapshot, take_snapshot
from tollgraph.reports.screens.diff import answer

FULL = [100, 200, 300, 400, 600, 900, 1_500, 2_500, 4_000, 7_000, 12_000, 20_000]
LEAN = [round(size * (0.54 + 0.01 * (-1) ** task)) for task, size in enumerate(FULL)]
AGAIN = [round(size * (1 + 0.05 * (-1) ** task)) for task, size in enumerate(FULL)]


def side(name, sizes, day, first=0, has_tasks=True):
    labels = {"variant": name, "release": f"r-{name}", "day": day}
    return [
        request("x", agent("a", call(size, 0)), task=f"task-{task}" if has_tasks else None, **labels)
        for task, size in enumerate(sizes, first)
    ]


@pytest.fixture(scope="module")
def profile(tmp_path_factory):
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *side("full", FULL, 0),
        *side("lean", LEAN, 2),
        *side("again", AGAIN, 4),
        *side("wider", [*LEAN, 90_000], 4),
        *side("few", LEAN[:6], 4),
        *side("taskless", LEAN, 4, has_tasks=False),
        *side("many", [100] * 250, 4, first=100),
    )


@pytest.mark.parametrize(
    "sides",
    [("full", "lean"), ("r-full", "r-lean"), ("..2026-06-02", "2026-06-02..2026-06-04"), ("f.json", "lean")],
)
def test_a_drop_on_the_same_tasks_is_no_noise(profile, sides):
    take_snapshot(profile.narrowed(variant="full")).save("f.json")

    result = diff_named(profile, *sides)

    ratio = result.cost_per_request_ratio
    assert 0.45 < ratio.low < sum(LEAN) / sum(FULL) < ratio.high < 0.6
    assert result.within_noise == []
    assert answer(result)[1].startswith("Paired on the same 12 tasks, a request costs 46% less (95% interval")


def test_the_same_tasks_run_again_differ_by_noise(profile):
    result = diff_named(profile, "r-full", "r-again")

    assert (result.within_noise, result.like_for_like.verdict) == (["size"], "too close to call")


def test_a_task_that_one_side_lacks_is_in_the_bill_but_in_no_pair(profile):
    _, paired, overall = answer(diff_named(profile, "r-full", "r-wider"))

    assert "12 tasks, a request costs 46% less" in paired
    assert overall.startswith("Over all requests, one costs 117% more")  # 116,587 / 13 against 49,500 / 12


@pytest.mark.parametrize("name", ["lean", "few", "taskless"])
def test_diff_and_compare_agree_on_two_variants(profile, name):
    alike, (variant,) = (
        diff_named(profile, "full", name).like_for_like,
        compare(profile, "full", [name]).variants,
    )

    assert (alike.cost_ratio, alike.verdict, alike.tasks) == (
        variant.ratios.cost,
        variant.verdict,
        variant.tasks,
    )


def test_a_snapshot_keeps_a_bounded_number_of_tasks_and_no_ids(profile):
    snapshot = take_snapshot(profile.narrowed(variant="many"))

    assert len(snapshot.tasks) == 200
    assert "task-" not in snapshot.model_dump_json()
    assert len(snapshot.model_dump_json(indent=1)) < 25_000


def test_a_snapshot_from_before_tasks_were_kept_is_not_paired(profile, tmp_path):
    fields = take_snapshot(profile.narrowed(variant="full")).model_dump(mode="json", exclude={"tasks"})
    (path := tmp_path / "old.json").write_text(json.dumps(fields))

    result = diff(read_snapshot(path), take_snapshot(profile.narrowed(variant="lean")))

    assert (result.like_for_like, result.within_noise) == (None, ["size"])


def test_the_paired_interval_covers_the_true_ratio_about_95_times_in_100():
    rng, covered = random.Random(0), 0

    def run(sizes, factor):
        costs = [size * factor * rng.lognormvariate(0, 0.3) for size in sizes]
        return {str(n): TaskBill(requests=1, calls=1, tokens=1, cost_usd=usd) for n, usd in enumerate(costs)}

    for _ in range(300):
        sizes = [rng.lognormvariate(0, 1) for _ in range(12)]
        ratio = SharedTasks(run(sizes, 1), run(sizes, 0.54)).cost().cost_ratio
        covered += ratio.low <= 0.54 <= ratio.high

    assert 0.92 <= covered / 300 <= 0.99
