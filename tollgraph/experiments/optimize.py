"""`tollgraph optimize`: the cheapest design of an app that is shown to be as good as today's."""

import json
import math
import os
import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from tollgraph.analysis.savings.whatif import Forecaster
from tollgraph.config.schema import load_config
from tollgraph.experiments.candidates import Candidates, priced_models
from tollgraph.experiments.designs import TODAY, digest
from tollgraph.experiments.judges import Judge
from tollgraph.experiments.live_bench import LiveBench
from tollgraph.experiments.model_judge import ModelJudge
from tollgraph.experiments.optimized import Optimized, against_one_call, findings, verdict_of
from tollgraph.experiments.promise import promise
from tollgraph.experiments.records import keep
from tollgraph.experiments.runner import App
from tollgraph.experiments.search import sizes
from tollgraph.experiments.search.bench import Goal
from tollgraph.experiments.search.cheapest import find_cheapest
from tollgraph.experiments.search.entrants import boldest
from tollgraph.experiments.tasks import Task, TaskSource, read_tasks
from tollgraph.experiments.trials import Trials
from tollgraph.experiments.trying import REAL_TOOLS, about, usual_cost
from tollgraph.experiments.verdict import check_margin
from tollgraph.model.errors import TollgraphError
from tollgraph.model.rounding import to_digits
from tollgraph.profiles.profile import Profile

_PRICED_ON = 3  # tasks, where the store cannot tell what one costs
_ADVISED_ON = 20
_LAST_START = "SELECT max(start_ns) / 1e9 FROM requests WHERE list_contains($tasks, task)"

Fields = dict[str, Any]


def _distinct_in_random_order(tasks: Sequence[Task]) -> list[Task]:
    """A copy of an input is no new evidence. The order is by hash, so it is the same on every call."""
    by_input: dict[str, Task] = {}
    for task in tasks:
        by_input.setdefault(json.dumps(task.input, sort_keys=True, default=str), task)
    return [by_input[text] for text in sorted(by_input, key=digest)]


def _check(judge: Any, goal: Goal) -> None:
    check_margin(goal.margin)
    if judge is None:
        raise TollgraphError("Without a judge, nothing can be shown to hold. Give --judge or --judge-model.")
    if goal.max_cost_usd is None or not 0 < goal.max_cost_usd < math.inf:
        raise TollgraphError("A search needs a cap on its spending. Give --max-cost-usd an amount above 0.")
    if goal.max_latency_s is not None and not goal.max_latency_s > 0:
        raise TollgraphError(
            f"The latency limit is {goal.max_latency_s:g}. Give a number of seconds above 0."
        )


class _Optimizer:
    def __init__(self, trials: Trials, goal: Goal, models: dict[str, str], progress: bool) -> None:
        self._trials, self._goal, self._models, self._progress = trials, goal, models, progress

    def _say(self, line: str) -> None:
        if self._progress:
            print(line, file=sys.stderr)

    def _shortage(self, task_usd: float) -> Fields | None:
        needed = sizes.fewest_tasks(self._goal.margin) * task_usd
        return (
            {"reason": "too_few_dollars", "usd_needed": needed} if needed > self._goal.max_cost_usd else None
        )

    def _run_today(self, count: int) -> float:
        """What a task cost, with its repeats and judging."""
        trials = self._trials
        done = trials.run([TODAY], trials.tasks[:count], progress=False)[TODAY.name]
        return trials.spent_usd / max(len(done), 1)

    def _todays_profile(self, count: int) -> Profile:
        """It ends with the first tasks' runs, so that a resumed search is given the same advice."""
        trials = self._trials
        trials.ledger.settle()
        assert trials.ledger.profile
        runs = trials.ledger.profile.narrowed(variant=trials.variant(TODAY))
        last_s = runs.value(_LAST_START, tasks=[task.id for task in trials.tasks[:count]])
        return runs.narrowed(until=datetime.fromtimestamp(last_s + 0.001, UTC))

    def _warn_of_few_tasks(self, task_usd: float) -> None:
        margin, held_out = (
            self._goal.margin,
            sizes.split(len(self._trials.tasks), self._goal, task_usd).held_out,
        )
        if len(held_out) < sizes.usual_held_out(margin):
            self._say(
                f"At most {len(held_out):,} tasks are left to confirm on. That is enough for a design that gets "
                f"the same tasks right as today's. One that is as good on other tasks needs roughly "
                f"{to_digits(sizes.usual_held_out(margin), 2):,.0f}, or a wider --margin."
            )

    def run(self) -> Fields:
        trials, goal = self._trials, self._goal
        recorded_usd = usual["cost_usd"] * trials.repeats if (usual := usual_cost(trials)) else 0
        if shortage := self._shortage(recorded_usd):
            return shortage
        self._say(REAL_TOOLS)
        self._warn_of_few_tasks(recorded_usd)
        task_usd = self._run_today(_PRICED_ON)
        if shortage := self._shortage(task_usd):
            return shortage
        self._say(f"A task costs {about(task_usd)} today. This stops at ${goal.max_cost_usd:g}.")
        count = min(_ADVISED_ON, len(sizes.split(len(trials.tasks), goal, 2 * task_usd).searched))
        self._run_today(count)
        if trials.stopped_at_cap:
            return {"reason": "out_of_money"}
        if not any(run.score for run in trials.measured(TODAY, trials.tasks[:count]).values()):
            return {"reason": "today_scores_nothing"}
        return self._search(self._todays_profile(count), task_usd)

    def _search(self, profile: Profile, task_usd: float) -> Fields:
        trials, goal, candidates = self._trials, self._goal, Candidates(profile, self._models)
        with profile.question() as question:
            bench = LiveBench(trials, candidates, Forecaster(profile, question), self._progress)
            pair_usd = task_usd * (2 - bench.forecast(boldest(candidates.options, bench.forecast)))
            if candidates.options and (shortage := self._shortage(pair_usd)):
                return shortage
            split = sizes.split(len(trials.tasks), goal, pair_usd)
            bench.held_out = split.held_out
            search = find_cheapest(bench, candidates.options, split, goal)
            found: Fields = findings(search, candidates, goal.margin) | {
                "searched_tasks": len(split.searched)
            }
            if not search.winner:
                return found
            forecast = 1 - bench.forecast(search.winner.design)
        variant = trials.variant(bench.tried(search.winner.design))
        return found | self._promise(variant, split.held_out, found["cost_ratio"].value, forecast)

    def _promise(self, variant: str, held_out: range, measured: float | None, forecast: float) -> Fields:
        trials = self._trials
        trials.ledger.settle()
        profile = trials.ledger.profile
        assert profile
        tasks = [trials.tasks[number].id for number in held_out]
        return {
            "variant": variant,
            "forecast_cost_ratio": forecast,
            **promise(profile, tasks, (trials.variant(TODAY), variant), measured, forecast),
            "single_call": against_one_call(profile, variant),
        }


def optimize(
    tasks: TaskSource,
    app: App,
    *,
    judge: Judge | ModelJudge,
    max_cost_usd: float,
    models: Sequence[str] = (),
    margin: float = 0.05,
    max_latency_s: float | None = None,
    repeats: int = 1,
    concurrency: int | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Optimized:
    """Find the cheapest set of changes to `app` that loses at most `margin` of its score, on unseen tasks.

    It combines the fixes that `advise` finds with moves of each agent to `models`. `max_latency_s` limits the
    95th percentile. Runs that the store already has are reused. It switches tracing on.
    """
    goal = Goal(margin, max_cost_usd, max_latency_s)
    _check(judge, goal)
    named = [name.strip() for name in (models.split(",") if isinstance(models, str) else models)]
    priced = priced_models(list(filter(None, named)), load_config(None))
    distinct = _distinct_in_random_order(given := read_tasks(tasks))
    known: Fields = dict(verdict_of(None, margin)) | {
        "max_cost_usd": max_cost_usd,
        "max_latency_s": max_latency_s,
        "distinct_tasks": len(distinct),
        "repeated_inputs": len(given) - len(distinct),
        "judge_model": judge.model if isinstance(judge, ModelJudge) else None,
    }
    if len(distinct) < (needed := sizes.fewest_tasks(margin)):
        known |= {"reason": "too_few_tasks", "tasks_needed": needed}
        return Optimized(**known)
    with Trials(
        distinct,
        app,
        judge,
        store=store,
        concurrency=concurrency,
        repeats=repeats,
        max_cost_usd=max_cost_usd,
    ) as trials:
        found, ledger = _Optimizer(trials, goal, priced, progress).run(), trials.ledger
        ledger.settle()
        spent: Fields = {
            "spent_usd": ledger.spent(new=True).known_usd,
            "reused_usd": ledger.spent(new=False).known_usd,
        }
    result = Optimized(**known | found | spent)
    keep(ledger.store, trials.variant(TODAY), result)
    return result
