"""Measures designs on tasks, and never pays twice for a run. `try` and `optimize` are built on this."""

import functools
import json
import numbers
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from statistics import fmean
from typing import Any, Self

from tollgraph.experiments.designs import TODAY, Design, digest, fingerprint
from tollgraph.experiments.judges import BUILT_IN, Judge
from tollgraph.experiments.ledger import Entry, Slot
from tollgraph.experiments.model_judge import ModelJudge
from tollgraph.experiments.runner import App, Attempt, Job, Runner, check_settings, schedule
from tollgraph.experiments.screening import CannotTry, Screening
from tollgraph.experiments.tasks import Task
from tollgraph.experiments.verdict import Measured
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError, shown
from tollgraph.rewrites.plan import Plan

__all__ = ["TODAY", "CannotTry", "Design", "Measured", "Trials"]

# One more run of today's design, whose answer a model judge compares the others with.
_REFERENCE = Design("reference")


class Trials:
    """Use it in a `with` block. It switches tracing on.

    With `credit_steps`, each agent's last output in today's runs is judged too, as if it were the answer.
    That is the default with a built-in judge, which costs nothing.
    """

    def __init__(
        self,
        tasks: Sequence[Task],
        app: App,
        judge: Judge | ModelJudge | None = None,
        *,
        store: str | os.PathLike[str] | None = None,
        concurrency: int | None = None,
        repeats: int = 1,
        max_cost_usd: float | None = None,
        credit_steps: bool | None = None,
        seed: int = 0,
    ) -> None:
        check_settings(tasks, judge, repeats, max_cost_usd)
        if not callable(app):
            raise TollgraphError("The app must be a function that takes a task's input.")
        if twice := [name for name, count in Counter(task.id for task in tasks).items() if count > 1]:
            raise TollgraphError(f"Two tasks have the id {shown(twice[0])}. Give each an id of its own.")
        self.tasks, self.app, self.judge = tasks, app, judge
        self.repeats, self.max_cost_usd = repeats, max_cost_usd
        self.stopped_at_cap = False  # in the last `run`
        self._credits_steps = judge in BUILT_IN.values() if credit_steps is None else credit_steps
        self._seed = seed
        self._fingerprints: dict[int, tuple[Any, str]] = {}
        self._runner = Runner(store, concurrency=concurrency, max_cost_usd=max_cost_usd)
        self.ledger = self._runner.ledger
        self._screenings: dict[str, Screening] = {}
        self._references: dict[str, Future[Attempt | None]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._runner.close()

    @property
    def spent_usd(self) -> float:
        """The known cost of all the runs asked for, with their judging and those reused. The cap is on this."""
        return self.ledger.spent().cost_usd

    def variant(self, design: Design) -> str:
        """The label of its runs in the store. A design named `baseline` keeps that name, which reports look for."""
        return (
            design.name
            if design.name == BASELINE_VARIANT
            else f"{design.name[:100]}-{self._identity(design)}"
        )

    def screening(self, design: Design) -> Screening:
        """What went wrong in its runs so far."""
        key = self.variant(design) + self._identity(design)
        if key not in self._screenings:
            self._screenings[key] = Screening(design, self.ledger)
        return self._screenings[key]

    def runs(self, design: Design, task: Task) -> list[Entry]:
        """Those that count: judged, and with their changes applied."""
        return [entry for entry in self.ledger.runs(self._slot(design, task)) if entry.counts]

    def run(
        self, designs: Sequence[Design], tasks: Sequence[Task], *, progress: bool = False
    ) -> dict[str, dict[str, Measured]]:
        """By design name and task id. A task is missing if the cap was reached, or if it has no run that counts.

        Raises CannotTry for a design that cannot be applied, matches no call or never gets as far as one.
        """
        by_name = {design.name: design for design in designs}
        if len(by_name) < len(designs):
            raise TollgraphError("Give each design a name of its own.")
        needs_reference = isinstance(self.judge, ModelJudge)
        for design in [*designs, *([_REFERENCE] if needs_reference else [])]:
            self.ledger.include(self._slot(design, task) for task in tasks)
            screening = self.screening(design)
            if any(not run.is_new for task in tasks for run in self.runs(design, task)):
                screening.resume()
        jobs: list[Job] = []
        awaited: dict[str, Future[Attempt | None]] = {}
        skipped = 0
        for repeat, position, name in schedule(len(tasks), list(by_name), self.repeats, self._seed):
            design, task = by_name[name], tasks[position]
            if repeat < len(self.runs(design, task)):
                skipped += 1
                continue
            if needs_reference and task.id not in self._references and task.id not in awaited:
                awaited[task.id] = Future()
                jobs.append(functools.partial(self._run_reference, task, awaited[task.id]))
            reference = self._references.get(task.id) or awaited.get(task.id)
            jobs.append(functools.partial(self._run_one, design, task, reference))
        ran = self._runner.run(jobs, total=skipped + len(jobs), progress=progress)
        self.stopped_at_cap = ran < len(jobs)
        return {design.name: self.measured(design, tasks) for design in designs}

    def measured(self, design: Design, tasks: Iterable[Task]) -> dict[str, Measured]:
        return {task.id: averaged(runs) for task in tasks if (runs := self.runs(design, task))}

    def runs_by_input(self, design: Design) -> dict[str, list[Entry]]:
        """Tasks with the same input are repeats, and no more evidence than one task."""
        found: dict[str, list[Entry]] = {}
        for task in self.tasks:
            found.setdefault(json.dumps(task.input, default=str), []).extend(self.runs(design, task))
        return found

    def _fingerprint(self, function: Any) -> str:
        """Taken once, so that an edit during the trial does not split its runs."""
        if id(function) not in self._fingerprints:
            self._fingerprints[id(function)] = function, fingerprint(function)
        return self._fingerprints[id(function)][1]

    def _identity(self, design: Design) -> str:
        words = list(design.changes.options())
        options = sorted(zip(words[::2], words[1::2], strict=True))
        return digest(options, self._fingerprint(design.function or self.app))

    def _credits(self, design: Design) -> bool:
        return self._credits_steps and design.is_today

    def _slot(self, design: Design, task: Task) -> Slot:
        judged_by = self._fingerprint(self.judge), self._credits(design)
        stamp = digest(self._identity(design), judged_by, task.input, task.expected)
        return Slot(self.variant(design), task.id, task.request_class, f"{stamp}-")

    def _attempt(self, design: Design, task: Task) -> tuple[Attempt, Plan]:
        slot, plan = self._slot(design, task), self.screening(design).new_plan()
        app = design.function or self.app
        return self._runner.attempt(slot, app, task.input, plan, outputs=self._credits(design)), plan

    def _run_reference(self, task: Task, future: Future[Attempt | None]) -> None:
        found = None
        try:
            attempt, plan = self._attempt(_REFERENCE, task)
            self.screening(_REFERENCE).note(attempt, plan)
            if not attempt.error:
                found, self._references[task.id] = attempt, future
        finally:
            future.set_result(found)

    def _run_one(self, design: Design, task: Task, reference: Future[Attempt | None] | None) -> None:
        todays = reference.result() if reference else None
        if reference and not todays:
            return
        attempt, plan = self._attempt(design, task)
        entry = attempt.entry
        # An error before any call is most often the provider's. Held against today's design, it flatters the other.
        is_evidence = not plan.failures() and (entry.finished or not design.is_today)
        if is_evidence and self.judge:
            with self._runner.judging(attempt):
                entry.score = 0 if attempt.error else self._score(task, todays, attempt.answer)
                for agent, text in list(attempt.seen.outputs.items()) if self._credits(design) else ():
                    score = entry.score if text == attempt.answer else self._score(task, todays, text)
                    if score is not None:
                        entry.step_scores[agent] = score
        entry.counts = is_evidence
        self.screening(design).note(attempt, plan)

    def _score(self, task: Task, reference: Attempt | None, answer: Any) -> float | None:
        assert self.judge
        arguments = (task.input, answer, reference.answer) if reference else (answer, task.expected)
        try:
            said = self._runner.call(self.judge, *arguments)
        except TollgraphError:
            raise
        except Exception as error:
            raise TollgraphError(
                f"The judge raised {error!r:.300} on task {task.id}.\nFix that and run this again, and it resumes."
            ) from error
        said = said.item() if type(said).__module__ == "numpy" and not said.shape else said
        if said is None or (isinstance(said, numbers.Real) and 0 <= float(said) <= 1):
            return None if said is None else float(said)
        raise TollgraphError(
            f"The judge said {shown(repr(said))} on task {task.id}.\n"
            "It must give True, False, None or a score from 0 to 1."
        )


def averaged(runs: Sequence[Entry]) -> Measured:
    def mean(values: list[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return fmean(known) if known else None

    return Measured(
        mean([run.score for run in runs]),
        mean([run.bill.known_usd for run in runs]),
        fmean(run.seconds for run in runs),
    )
