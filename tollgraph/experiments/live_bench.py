"""Lets the search measure its designs by running the app."""

import functools
import sys
from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from tollgraph.analysis.savings.whatif import Forecaster
from tollgraph.experiments.candidates import Candidates
from tollgraph.experiments.designs import TODAY, Design
from tollgraph.experiments.model_judge import ModelJudge
from tollgraph.experiments.screening import CannotTry
from tollgraph.experiments.search import bench
from tollgraph.experiments.search.bench import NO_RUN, CannotRun, Option, OutOfMoney, Run
from tollgraph.experiments.tasks import Task
from tollgraph.experiments.trials import Trials
from tollgraph.model.errors import TollgraphError, shown

_FAILURES_TO_GIVE_UP = 2
_LONGEST_LINE = 200


def _overhead_usd(trials: Trials, design: Design, task: Task) -> float:
    runs = trials.runs(design, task)
    own_usd = fmean(run.bill.cost_usd for run in runs)
    # A model judge compares with one more run of today's design.
    reference_usd = own_usd if design.is_today and isinstance(trials.judge, ModelJudge) else 0
    return sum(run.whole_bill.cost_usd for run in runs) - own_usd + reference_usd


class LiveBench:
    def __init__(
        self, trials: Trials, candidates: Candidates, forecaster: Forecaster, progress: bool
    ) -> None:
        self._trials, self._candidates, self._forecaster = trials, candidates, forecaster
        self._progress, self._running = progress, (bench.TODAY, False)
        self.held_out = range(0)
        self.forecast = functools.cache(self._forecast)
        self._worked: set[Option] = set()
        self._failures: Counter[Option] = Counter()
        self._reasons: dict[Option, str] = {}

    def tried(self, design: bench.Design) -> Design:
        return Design("changed", self._candidates.changes(design))

    def _forecast(self, design: bench.Design) -> float:
        try:
            forecast = self._forecaster.forecast(self._candidates.changes(design))
        except TollgraphError:  # such as a tier that the new model lacks
            return 0
        return 1 - forecast.bill_usd / self._forecaster.bill_usd

    def measure(self, design: bench.Design, tasks: Sequence[int]) -> list[tuple[Run, Run]]:
        for option in design - self._worked:
            if self._failures[option] >= _FAILURES_TO_GIVE_UP:
                raise CannotRun(self._reasons[option])
        trials, changed = self._trials, self.tried(design)
        chosen = [trials.tasks[number] for number in tasks]
        self._note(design, tasks)
        try:
            trials.run([TODAY, changed], chosen, progress=self._progress and sys.stderr.isatty())
            screening = trials.screening(changed)
            if not trials.stopped_at_cap:
                screening.require_matched()
        except CannotTry as error:
            raise self._blame(design, str(error)) from None
        # In production, a change that is refused even once switches itself off.
        if screening.unapplied:
            raise self._blame(design, screening.unapplied[0])
        if trials.stopped_at_cap:
            raise OutOfMoney
        self._worked |= design
        return [(self._run(TODAY, task), self._run(changed, task)) for task in chosen]

    def _note(self, design: bench.Design, tasks: Sequence[int]) -> None:
        running = design, tasks[0] in self.held_out
        if self._progress and running != self._running:
            names = shown(" ".join(option.name for option in sorted(design)), _LONGEST_LINE)
            step = "Confirming" if running[1] else "Trying"
            print(f"${self._trials.spent_usd:,.2f} spent. {step} {names}", file=sys.stderr)
        self._running = running

    def _run(self, design: Design, task: Task) -> Run:
        measured = self._trials.measured(design, [task]).get(task.id)
        return Run(*measured, _overhead_usd(self._trials, design, task)) if measured else NO_RUN

    def _blame(self, design: bench.Design, reason: str) -> CannotRun:
        """So that a model which the provider refuses is not paid for in every design that has it."""
        reason = " ".join(reason.split())
        for option in design:
            if f"{option.name}:" in reason or f"{option.name} " in reason:
                self._failures[option] += 1
                self._reasons[option] = reason
        return CannotRun(reason)
