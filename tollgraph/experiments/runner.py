"""Runs an app on tasks, each run as a request of its own, several at a time and within a spending cap."""

import json
import os
import random
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from tollgraph.config.schema import load_config
from tollgraph.experiments import judges
from tollgraph.experiments.calling import Caller
from tollgraph.experiments.ledger import JUDGE_SUFFIX, Entry, Ledger, Slot
from tollgraph.experiments.progress import counting_runs
from tollgraph.experiments.tasks import Task
from tollgraph.experiments.watching import Seen, Watcher
from tollgraph.exporters import destinations
from tollgraph.instrumentations.registry import instrument
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.model.conventions import JUDGE_CLASS
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites.plan import Plan
from tollgraph.tracer.public import request
from tollgraph.tracer.request import Request
from tollgraph.tracer.scope import Scope, current_scope

App = Callable[[Any], Any]
Job = Callable[[], None]

MOST_ERRORS_IN_A_ROW = 5
_PASS_MARK = 0.5
_USUAL_CONCURRENCY = 4
_RUNS_TO_WATCH = 3  # enough to see each side of a task
_RUNS_WITHOUT_A_CALL = 20
_MORE_THAN_ANY_RUN = 1_000_000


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


def check_settings(tasks: Sequence[Task], judge: Any, repeats: int, cap: float | None) -> None:
    if not isinstance(repeats, int) or repeats < 1:
        raise TollgraphError(f"repeats is {repeats!r}. Give a whole number from 1 up.")
    if cap is not None and not cap > 0:
        raise TollgraphError(f"max_cost_usd is {cap!r}. Give an amount above 0, or None for no cap.")
    if judge is not None and not callable(judge):
        raise TollgraphError("judge must be a function of the answer and the expected value.")
    if judge in judges.BUILT_IN.values() and not all(task.has_expected for task in tasks):
        raise TollgraphError("This judge needs each task's answer. Put it in a column named `expected`.")
    if (scope := current_scope()) and scope.request and not scope.request.ended:
        raise TollgraphError("Each run is a request of its own. Call this outside tollgraph.request().")


def fifth_error(complaint: str) -> str:
    return f"{complaint}, its fifth error in a row.\nFix that and run this again, and it resumes."


@dataclass
class Attempt:
    task: str
    entry: Entry
    request: Request
    seen: Seen
    answer: Any = None
    error: Exception | None = None

    def complaint(self, name: str) -> str:
        return f"{name} raised {self.error!r:.300} on task {self.task}"

    def record_score(self) -> None:
        """On a span of its own, so that the judge's time and calls are not the run's."""
        score, outcome = self.entry.score, Scope(self.request.context)
        labels = {
            names.REQUEST_PASSED: None if score is None else score >= _PASS_MARK,
            names.REQUEST_SCORE: score,
            names.STEP_SCORES: json.dumps(
                self.entry.step_scores
            ),  # even if empty: it shows that judging ended
        }
        outcome.start("outcome", labels)
        outcome.end()


class Runner:
    """Making one switches tracing on. With a concurrency of 1, everything runs on the caller's thread.

    With None, the first few runs do. Then several run at a time, unless the app turns out to run an event loop
    of its own, as `run_sync` does in agent frameworks: a client that it shares would break on a second loop.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] | None,
        *,
        concurrency: int | None = 1,
        max_cost_usd: float | None = None,
    ) -> None:
        self._runs_to_watch = _RUNS_TO_WATCH if concurrency is None else 0
        concurrency = _USUAL_CONCURRENCY if concurrency is None else concurrency
        if not isinstance(concurrency, int) or concurrency < 1:
            raise TollgraphError(f"concurrency is {concurrency!r}. Give a whole number from 1 up.")
        config = load_config(None)
        instrument(store=store)
        if not (folder := destinations.store_folder()):
            raise TollgraphError("An experiment reads its progress from a local store. Give it a folder.")
        self.ledger, self.max_cost_usd = Ledger(folder, config), max_cost_usd
        self.call = Caller(from_threads=concurrency > 1)
        self._concurrency, self._watcher = concurrency, Watcher(config)
        self._first_complaint: str | None = None

    def close(self) -> None:
        self.call.close()

    def attempt(
        self, slot: Slot, app: App, given: Any, plan: Plan | None = None, *, outputs: bool = False
    ) -> Attempt:
        """One run. It is left unfinished if `plan` failed, and so the app's own request was sent."""
        entry = Entry(slot.stamp + os.urandom(8).hex(), slot.request_class, is_new=True)
        self.ledger.add(slot.variant, slot.task, entry)
        marker = request(
            slot.request_class, task=slot.task, variant=slot.variant, request_id=entry.request_id
        )
        started = time.perf_counter()
        try:
            with marker as scope:
                assert isinstance(scope, Request)
                seen = self._watcher.follow(scope, outputs=outputs)
                attempt = Attempt(slot.task, entry, scope, seen)
                if plan:
                    plan.apply_to(scope)
                self._answer(attempt, app, given, plan)
        except Exception as error:
            attempt.error = error
            self._first_complaint = self._first_complaint or attempt.complaint(slot.variant)
        entry.seconds = time.perf_counter() - started
        if self._runs_to_watch and self._concurrency > 1 and seen.loop and not self.call.owns(seen.loop):
            self._concurrency = 1
            print(
                "The app runs its own event loop, so runs go one at a time. An async function is faster.",
                file=sys.stderr,
            )
        return attempt

    def _answer(self, attempt: Attempt, app: App, given: Any, plan: Plan | None) -> None:
        # A run that was interrupted, or crashed before its first call, would pass for a cheap one.
        # Counting calls that it lacks makes it incomplete: in the bill, in no ratio, and run again.
        scope, fewest_calls = attempt.request, _MORE_THAN_ANY_RUN
        try:
            attempt.answer = self.call(app, _own_copy(given))
            fewest_calls = 0
        except Exception:
            fewest_calls = 1
            raise
        finally:
            if plan and plan.failures():
                fewest_calls = _MORE_THAN_ANY_RUN
            attempt.entry.bill, attempt.entry.finished = (
                attempt.seen.bill(scope.calls),
                scope.calls >= fewest_calls,
            )
            scope.calls = max(scope.calls, fewest_calls)

    @contextmanager
    def judging(self, attempt: Attempt) -> Iterator[None]:
        """Calls made in here are part of the spend, and no part of the run's cost."""
        with request(JUDGE_CLASS, request_id=attempt.entry.request_id + JUDGE_SUFFIX) as scope:
            assert isinstance(scope, Request)
            Plan(Changes(), aliases={}).apply_to(scope)
            seen = self._watcher.follow(scope)
            yield
            attempt.entry.judging = seen.bill(scope.calls)

    def run(self, jobs: Sequence[Job], *, total: int, progress: bool) -> int:
        """Start the jobs in order, and say how many there was money for. `total` adds those done earlier."""
        ran = 0
        with self._watcher.watching(), counting_runs(total - len(jobs), total, progress) as advance:
            while ran < len(jobs) and (room := self._room(len(jobs))):
                batch = jobs[ran : ran + room]
                self._run_batch(batch, advance)
                ran += len(batch)
                self.ledger.look()
                if ran >= min(_RUNS_WITHOUT_A_CALL, len(jobs)) and not self.ledger.has_stored_calls:
                    complaint = self._first_complaint
                    cause = f"{complaint}." if complaint else "`tollgraph doctor` lists what is traced."
                    raise TollgraphError(
                        f"The app ran, and no model call was recorded in {self.ledger.store}.\n{cause}"
                    )
        return ran

    def _room(self, jobs: int) -> int:
        if self.max_cost_usd:
            return self.ledger.room_for(self.max_cost_usd)
        return jobs if self.ledger.has_stored_calls else max(_RUNS_WITHOUT_A_CALL, self._concurrency)

    def _run_batch(self, jobs: Sequence[Job], advance: Callable[[], None]) -> None:
        waiting = deque(jobs)
        while waiting and (self._runs_to_watch or self._concurrency == 1):
            waiting.popleft()()
            self._runs_to_watch = max(self._runs_to_watch - 1, 0)
            advance()
        pool = ThreadPoolExecutor(self._concurrency, "tollgraph-run")
        try:
            for future in as_completed([pool.submit(job) for job in waiting]):
                future.result()
                advance()
        finally:
            pool.shutdown(cancel_futures=True)  # Runs under way are paid for, so they finish.


def _own_copy(given: Any) -> Any:
    """An app that adds to its input, as to a list of messages, must not change it for the next run."""
    if type(given) is dict:
        return {key: _own_copy(value) for key, value in given.items()}
    return list(map(_own_copy, given)) if type(given) is list else given
