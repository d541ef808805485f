"""The search, on made-up designs whose truth is known."""

import random

import pytest

from tests.support.made_up_designs import Effect, MadeUp, names
from tollgraph.experiments.search.bench import Goal, Run
from tollgraph.experiments.search.evidence import LOOKS, bound_at
from tollgraph.experiments.search.sizes import fewest_held_out, split

MODELS = {
    "writer=tiny": Effect(0.1, loses=0.4),
    "writer=small": Effect(0.5),
    "writer=large": Effect(2),
    "planner=small": Effect(0.8),
}


def test_it_returns_the_cheapest_design_that_holds():
    winner = MadeUp(MODELS).search().winner
    assert names(winner.design) == ("planner=small", "writer=small")
    assert winner.evidence.saving == pytest.approx(1 - 0.5 * 0.8)


def test_bad_designs_are_dropped_early_and_dearer_or_lesser_ones_are_never_run():
    bench = MadeUp(MODELS)
    bench.search()
    runs = bench.runs_by_design()
    assert 10 <= runs["planner=small", "writer=tiny"] <= 20
    assert not {("writer=large",), ("writer=small",), ("planner=small",)} & set(runs)


def test_a_design_that_is_good_only_on_the_searched_tasks_is_not_returned():
    class Overfit(MadeUp):
        def fails(self, design, task):
            return bool(design) and task >= 120 and task % 3 == 0

    search = Overfit({"writer=small": Effect(0.5)}).search(tasks=300)
    assert (search.winner, [test.ending for test in search.tests]) == (None, ["worse"])


def test_changes_that_work_only_together_are_found():
    class Pair(MadeUp):
        def fails(self, design, task):
            return len(design) == 1

    bench = Pair({"planner=small": Effect(0.5), "solver=small": Effect(0.5)})
    assert len(bench.search().winner.design) == 2


def test_a_design_just_past_the_margin_seldom_holds():
    rivals = {f"writer={number}": Effect(0.2 + number / 10, loses=0.101) for number in range(3)}
    held = sum(bool(MadeUp(rivals, seed).search(200, margin=0.1).winner) for seed in range(200))
    assert held <= 18  # the 99th percentile, if one search in twenty errs


def test_the_four_looks_together_pass_one_test_in_twenty_at_the_margin():
    dice, passed = random.Random(0), 0
    for _ in range(40_000):
        steps = [dice.gauss() for _ in range(LOOKS)]
        passed += any(sum(steps[:look]) / look**0.5 > bound_at(look) for look in range(1, LOOKS + 1))
    assert passed / 40_000 == pytest.approx(0.05, abs=0.004)


def test_with_many_agents_it_combines_what_helped():
    effects = {f"agent{n}=small": Effect(0.9) for n in range(12)}
    effects |= {f"agent{n}=tiny": Effect(0.8, loses=0.5 if n % 3 else 0) for n in range(12)}
    bench = MadeUp(effects)
    assert set(names(bench.search().winner.design)) == {
        f"agent{n}={'small' if n % 3 else 'tiny'}" for n in range(12)
    }
    assert len(bench.runs_by_design()) < 30  # of 531,441


def test_when_everything_helps_nothing_is_tried_alone():
    bench = MadeUp({f"agent{n}=small": Effect(0.9) for n in range(6)})
    assert len(bench.search().winner.design) == 6
    assert len(bench.runs_by_design()) == 2


def test_small_losses_that_add_up_are_taken_out_again():
    effects = {f"lossy{n}=on": Effect(0.95, loses=0.04) for n in range(6)} | {"safe=on": Effect(0.5)}
    found = names(MadeUp(effects).search(1_000, margin=0.1).winner.design)
    assert "safe=on" in found
    assert len(found) <= 3  # three lossy ones would lose 11.5 points


@pytest.mark.parametrize(("limit", "found"), [(None, "writer=batch"), (5, "writer=small"), (0.5, None)])
def test_a_latency_limit_rules_out_slow_designs(limit, found):
    bench = MadeUp({"writer=batch": Effect(0.2, seconds=60), "writer=small": Effect(0.5)})
    winner = bench.search(max_latency_s=limit).winner
    assert (winner and names(winner.design)[0]) == found


def test_a_design_that_turns_slow_on_the_held_out_tasks_does_not_hold():
    class Slowing(MadeUp):
        def _run(self, design, task):
            return super()._run(design, task)._replace(seconds=9 if task >= 120 and task % 5 == 0 else 1)

    assert Slowing({"writer=small": Effect(0.5)}).search(max_latency_s=5).tests[0].ending == "too_slow"


def test_a_design_that_cannot_run_is_passed_over():
    search = MadeUp({"writer=gone": Effect(0.1, is_refused=True), "writer=small": Effect(0.5)}).search()
    assert names(search.winner.design) == ("writer=small",)
    assert list(map(names, search.race.broken)) == [("writer=gone",)]


def test_tasks_that_the_judge_could_not_score_prove_nothing():
    class Unjudged(MadeUp):
        def _run(self, design, task):
            return Run(None, 0.5 if design else 1, 1)

    assert Unjudged({"writer=small": Effect(0.5)}).search().winner is None


def test_a_cap_shrinks_the_search_so_that_the_test_can_be_paid_for():
    bench = MadeUp(MODELS, cap_usd=200)
    assert names(bench.search(tasks=5_000).winner.design) == ("planner=small", "writer=small")


def test_the_race_stops_at_half_the_cap():
    bench = MadeUp({f"writer={n}": Effect(0.5, loses=0.9) for n in range(100)}, cap_usd=200)
    assert bench.search().race.was_cut_short
    assert 100 <= bench.spent_usd <= 105


def test_when_money_runs_short_what_has_helped_so_far_is_still_tested():
    effects = {f"agent{n:02}=small": Effect(0.95) for n in range(30)} | {"bad=on": Effect(0.5, loses=0.9)}
    search = MadeUp(effects, cap_usd=600).search()
    assert search.race.was_cut_short
    assert 1 < len(search.winner.design) < 30


def test_a_resumed_search_takes_the_same_path_and_pays_nothing():
    bench = MadeUp(MODELS, cap_usd=200)
    first, spent = bench.search(), bench.spent_usd
    assert (bench.search().winner.design, bench.spent_usd) == (first.winner.design, spent)


@pytest.mark.parametrize(("margin", "needed"), [(0.05, 56), (0.1, 26)])
def test_the_fewest_tasks_confirm_a_design_that_always_scores_the_same(margin, needed):
    assert fewest_held_out(margin) == needed
    assert split(needed + 10, Goal(margin), 1) == (range(10), range(10, needed + 10))
    harmless = {"writer=small": Effect(0.5)}
    assert MadeUp(harmless).search(needed + 10, margin).winner
    assert not MadeUp(harmless).search(needed + 9, margin).winner
