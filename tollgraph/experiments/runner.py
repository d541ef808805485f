"""Runs every variant on every task, so that `tollgraph compare` has pairs."""

import asyncio
import contextvars
import inspect
import os
import random
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any, Literal, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from tollgraph.analysis.results import Number, Result
from tollgraph.config.schema import load_config
from tollgraph.experiments import judges
from tollgraph.experiments.spend import JUDGE_CLASS, Spend, read_spend
from tollgraph.experiments.tasks import Task, TaskSource, read_tasks
from tollgraph.exporters import destinations
from tollgraph.instrumentations.registry import instrument
from tollgraph.model.conventions import REQUEST_PASSED
from tollgraph.model.errors import TollgraphError
from tollgraph.tracer.public import request
from tollgraph.tracer.request import Request
from tollgraph.tracer.scope import Scope, current_scope

Variant = Callable[[Any], Any]
Judge = Callable[[Any, Any], Any]

_MOST_ERRORS_IN_A_ROW = 5
_MORE_THAN_ANY_RUN = 1_000_000


class Experiment(Result):
    """`cost_usd` includes earlier attempts at the same experiment; it is None if a call's cost is unknown."""

    planned: int
    resumed: int  # done before this call
    ran: int
    errors: int  # runs in which the variant raised
    stopped: Literal["finished", "spending cap"]
    cost_usd: Number | None
    store: Path


class Turn(NamedTuple):
    repeat: int
    position: int  # of the task
    variant: str


def schedule(tasks: int, variants: Sequence[str], repeats: int, seed: int) -> Iterator[Turn]:
    """A task's variants run back to back, so that drift hits all alike and a stop leaves whole pairs."""
    generator = random.Random(seed)
    for repeat in range(repeats):
        for position in generator.sample(range(tasks), tasks):
            for variant in generator.sample(sorted(variants), len(variants)):
                yield Turn(repeat, position, variant)


class _Session:
    """Runs one turn at a time. Coroutines share one event loop, because async clients are tied to theirs."""

    def __init__(self, variants: Mapping[str, Variant], judge: Judge | None) -> None:
        self._variants, self._judge = variants, judge
        self._loop = asyncio.Runner()
        self._in_a_row = dict.fromkeys(variants, 0)
        self.errors: list[str] = []

    def close(self) -> None:
        self._loop.close()

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        result = function(*arguments)
        if inspect.iscoroutine(result):
            return self._loop.run(result, context=contextvars.copy_context())
        return result

    def _answer(self, scope: Request, variant: str, task: Task) -> Any:
        try:
            return self._call(self._variants[variant], task.input)
        except BaseException as error:
            # A run that was interrupted, or crashed before its first call, would pass for a cheap one.
            # Counting calls that it lacks makes it incomplete: in the bill, in no ratio, and run again.
            scope.calls = max(scope.calls, 1 if isinstance(error, Exception) else _MORE_THAN_ANY_RUN)
            raise

    def _judged(self, answer: Any, task: Task) -> Any:
        with request(JUDGE_CLASS):
            return self._call(self._judge, answer, task.expected) if self._judge else None

    def run(self, variant: str, task: Task) -> None:
        try:
            with request(task.request_class, task=task.id, variant=variant) as scope:
                assert isinstance(scope, Request)
                answer = self._answer(scope, variant, task)
        except Exception as error:
            _record(scope, False if self._judge else None)
            self._note(variant, task, error)
        else:
            self._in_a_row[variant] = 0
            _record(scope, self._judged(answer, task))

    def _note(self, variant: str, task: Task, error: Exception) -> None:
        self.errors.append(f"{variant} raised {error!r:.300} on task {task.id}")
        self._in_a_row[variant] += 1
        if self._in_a_row[variant] == _MOST_ERRORS_IN_A_ROW:
            raise TollgraphError(
                f"{self.errors[-1]}, its fifth error in a row.\nFix that and run this again, and it resumes."
            ) from error


def _record(ended: Scope, passed: Any) -> None:
    """On a span of its own, so that the judge's time and calls are not the variant's."""
    if passed is not None:
        outcome = Scope(ended.context)
        outcome.start("outcome", {REQUEST_PASSED: bool(passed)})
        outcome.end()


def _check(
    tasks: Sequence[Task], variants: Any, judge: Judge | None, repeats: int, cap: float | None
) -> None:
    named = isinstance(variants, Mapping) and all(isinstance(name, str) and name for name in variants)
    if not (named and variants and all(map(callable, variants.values()))):
        raise TollgraphError(
            'Give the variants as names and functions: {"baseline": one_call, "graph": graph}.'
        )
    if not isinstance(repeats, int) or repeats < 1:
        raise TollgraphError(f"repeats is {repeats!r}. Give a whole number from 1 up.")
    if cap is not None and not cap > 0:
        raise TollgraphError(f"max_cost_usd is {cap!r}. Give an amount above 0, or None for no cap.")
    if judge is not None and not callable(judge):
        raise TollgraphError("judge must be a function of the answer and the expected value.")
    if judge in (judges.exact_match, judges.contains) and not all(task.has_expected for task in tasks):
        raise TollgraphError("This judge needs each task's answer. Put it in a column named `expected`.")
    if (scope := current_scope()) and scope.request and not scope.request.ended:
        raise TollgraphError(
            "Each run is a request of its own. Call run_variants outside tollgraph.request()."
        )


def _start_recording(store: str | os.PathLike[str] | None) -> Path:
    instrument(store=store)
    if folder := destinations.store_folder():
        return folder
    raise TollgraphError("run_variants reads its progress from a local store. Give a folder as store=.")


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
    variants: Mapping[str, Variant],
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
    `judge(answer, expected)` gives True, False or None. Variants and judges may be async.
    Runs that the store already has are skipped, so calling this again resumes. It switches tracing on.
    """
    planned = read_tasks(tasks)
    _check(planned, variants, judge, repeats, max_cost_usd)
    config, folder = load_config(None), _start_recording(store)

    def look() -> Spend:
        return read_spend(folder, config, planned, variants)

    spend, total = look(), len(planned) * len(variants) * repeats
    turns = schedule(len(planned), list(variants), repeats, seed)
    waiting = [turn for turn in turns if turn.repeat >= spend.done[turn.variant, turn.position]]
    columns = ("Running", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
    bar = Progress(
        *columns,
        console=(console := Console(stderr=True)),
        transient=True,
        redirect_stdout=False,
        disable=not (progress and console.is_terminal),
    )
    ran = 0
    with closing(_Session(variants, judge)) as session, bar:
        row = bar.add_task("", total=total, completed=total - len(waiting))
        while ran < len(waiting) and (room := spend.room_for(max_cost_usd) if max_cost_usd else total):
            for turn in waiting[ran : ran + room]:
                session.run(turn.variant, planned[turn.position])
                ran += 1
                bar.advance(row)
                if progress and bar.disable and ran < len(waiting) and not ran % max(total // 10, 20):
                    print(f"{total - len(waiting) + ran:,} of {total:,} runs", file=sys.stderr)
            spend = look()
            if not spend.calls and ran >= min(len(variants) * _MOST_ERRORS_IN_A_ROW, len(waiting)):
                cause = (
                    f"{session.errors[0]}." if session.errors else "`tollgraph doctor` lists what is traced."
                )
                raise TollgraphError(
                    f"The variants ran, and no model call was recorded in {folder}.\n{cause}"
                )
    result = Experiment(
        planned=total,
        resumed=total - len(waiting),
        ran=ran,
        errors=len(session.errors),
        stopped="finished" if ran == len(waiting) else "spending cap",
        cost_usd=None if spend.unpriced_calls + spend.calls_without_usage else spend.cost_usd,
        store=folder,
    )
    if progress:
        print(_summary(result, session.errors, max_cost_usd), file=sys.stderr)
    return result
