"""Runs every variant on every task, so that `tollgraph compare` has pairs."""

import functools
import os
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal

from tollgraph.analysis.results import Number, Result
from tollgraph.experiments.judges import Judge
from tollgraph.experiments.ledger import Slot
from tollgraph.experiments.runner import (
    MOST_ERRORS_IN_A_ROW,
    App,
    Runner,
    check_settings,
    fifth_error,
    schedule,
)
from tollgraph.experiments.tasks import Task, TaskSource, read_tasks
from tollgraph.model.errors import TollgraphError


class Experiment(Result):
    """`cost_usd` includes earlier attempts at the same experiment; it is None if a call's cost is unknown."""

    planned: int
    resumed: int  # done before this call
    ran: int
    errors: int  # runs in which the variant raised
    stopped: Literal["finished", "spending cap"]
    cost_usd: Number | None
    store: Path


def _check(variants: Any) -> None:
    named = isinstance(variants, Mapping) and all(isinstance(name, str) and name for name in variants)
    if not (named and variants and all(map(callable, variants.values()))):
        raise TollgraphError(
            'Give the variants as names and functions: {"baseline": one_call, "graph": graph}.'
        )


def _score(said: Any) -> float | None:
    """Anything but a fraction counts by its truth, as a match object does."""
    if isinstance(said, float) and 0 <= said <= 1:
        return said
    return None if said is None else float(bool(said))


def _summary(result: Experiment, errors: Sequence[str], cap: float | None) -> str:
    cost = "an unknown amount" if result.cost_usd is None else f"${result.cost_usd:,.4f}"
    lines = [f"{result.resumed + result.ran:,} of {result.planned:,} runs are done, for {cost}."]
    if result.stopped != "finished":
        lines.append(f"Stopped: another run could pass the cap of ${cap:g}. Raise max_cost_usd to resume.")
    if errors:
        lines.append(f"{len(errors):,} ended in an error. The first: {errors[0]}.")
    return "\n".join(lines)


def run_variants(
    tasks: TaskSource,
    variants: Mapping[str, App],
    *,
    judge: Judge | None = None,
    repeats: int = 3,
    seed: int = 0,
    max_cost_usd: float | None = None,
    store: str | os.PathLike[str] | None = None,
    progress: bool = True,
) -> Experiment:
    """Call each variant with each task's input, `repeats` times, and record what the judge says.

    `tasks` is a CSV or JSON Lines file, or dicts, with `input` and optionally `id`, `expected` and `class`.
    `judge(answer, expected)` gives True, False, a score from 0 to 1, or None. Variants and judges may be async.
    Runs that the store already has are skipped, so calling this again resumes. It switches tracing on.
    """
    planned = read_tasks(tasks)
    _check(variants)
    check_settings(planned, judge, repeats, max_cost_usd)
    errors: list[str] = []
    in_a_row: Counter[str] = Counter()

    def slot(variant: str, task: Task) -> Slot:
        return Slot(variant, task.id, task.request_class)

    def run(variant: str, task: Task) -> None:
        attempt = runner.attempt(slot(variant, task), variants[variant], task.input)
        in_a_row[variant] = in_a_row[variant] + 1 if attempt.error else 0
        if judge:
            with runner.judging(attempt):
                said = False if attempt.error else runner.call(judge, attempt.answer, task.expected)
            attempt.entry.score = _score(said)
            attempt.record_score()
        if attempt.error:
            errors.append(attempt.complaint(variant))
            if in_a_row[variant] == MOST_ERRORS_IN_A_ROW:
                raise TollgraphError(fifth_error(errors[-1])) from attempt.error

    with closing(Runner(store, max_cost_usd=max_cost_usd)) as runner:
        ledger, total = runner.ledger, len(planned) * len(variants) * repeats
        ledger.include(slot(variant, task) for variant in variants for task in planned)
        waiting = [
            functools.partial(run, variant, planned[position])
            for repeat, position, variant in schedule(len(planned), list(variants), repeats, seed)
            if repeat >= sum(entry.finished for entry in ledger.runs(slot(variant, planned[position])))
        ]
        ran = runner.run(waiting, total=total, progress=progress)
        ledger.settle()
    result = Experiment(
        planned=total,
        resumed=total - len(waiting),
        ran=ran,
        errors=len(errors),
        stopped="finished" if ran == len(waiting) else "spending cap",
        cost_usd=ledger.spent().known_usd,
        store=ledger.store,
    )
    if progress:
        print(_summary(result, errors, max_cost_usd), file=sys.stderr)
    return result
