"""The runs that a search has asked for, and their cost."""

from tollgraph.experiments.search.bench import TODAY, Bench, Design, Goal, Run
from tollgraph.experiments.search.evidence import Evidence


class Ledger:
    """It counts a run even if an earlier attempt paid for it, so that a resumed search takes the same path."""

    def __init__(self, bench: Bench, goal: Goal) -> None:
        self._bench, self.goal = bench, goal
        self._runs: dict[tuple[Design, int], Run] = {}
        self.spent_usd = 0.0

    def evidence(self, design: Design, tasks: range) -> Evidence:
        if new := [task for task in tasks if (design, task) not in self._runs]:
            for task, (today, changed) in zip(new, self._bench.measure(design, new), strict=True):
                self._add(TODAY, task, today)
                self._add(design, task, changed)
        return Evidence([(self._runs[TODAY, task], self._runs[design, task]) for task in tasks], self.goal)

    def _add(self, design: Design, task: int, run: Run) -> None:
        if (design, task) not in self._runs:
            self._runs[design, task] = run
            self.spent_usd += run.spent_usd
