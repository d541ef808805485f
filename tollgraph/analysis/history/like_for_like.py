"""Two bills compared on the same work, so that differences between tasks are not taken for noise."""

import math
from collections.abc import Mapping
from typing import Self

from tollgraph.analysis.baseline.compare import Ratio, Variant
from tollgraph.analysis.history.snapshot import TaskBill
from tollgraph.analysis.results import Result
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Verdict, verdict

_REQUEST, _CALLS, _TOKENS, _COST = range(4)
_FIGURES = 4  # for each side
# Each part of a change, as one figure per another.
_FACTORS = {"calls": (_CALLS, _REQUEST), "size": (_TOKENS, _CALLS), "model_mix": (_COST, _TOKENS)}


class LikeForLike(Result):
    """The new side's cost against the old one's: task by task if `paired`, else class by class."""

    paired: bool
    tasks: int  # where unpaired, the smaller side's requests
    cost_ratio: Ratio
    verdict: Verdict

    @classmethod
    def of_variant(cls, found: Variant) -> Self:
        return cls(
            paired=found.paired, tasks=found.tasks, cost_ratio=found.ratios.cost, verdict=found.verdict
        )


def _per_request(task: TaskBill) -> list[float]:
    return [total / task.requests for total in (task.requests, task.calls, task.tokens, task.cost_usd)]


class SharedTasks:
    """Each task that both sides ran counts once, with its repeats averaged."""

    def __init__(self, old: Mapping[str, TaskBill], new: Mapping[str, TaskBill]) -> None:
        import numpy as np  # which a diff with no tasks does not need

        from tollgraph.analysis.statistics.bootstrap import Bootstrap

        shared = sorted(old.keys() & new.keys())
        self._rows = np.array([_per_request(old[task]) + _per_request(new[task]) for task in shared])
        self._bootstrap = Bootstrap([self._rows], len(shared))

    def cost(self) -> LikeForLike:
        ratio, means = self._bootstrap.ratio(_FIGURES + _COST, _COST), self._rows.mean(axis=0)
        return LikeForLike(
            paired=True,
            tasks=len(self._rows),
            cost_ratio=Ratio(**dict(ratio), mean=means[_FIGURES + _COST], baseline_mean=means[_COST]),
            verdict=verdict(ratio.low, ratio.high) if len(self._rows) >= FEWEST_TASKS else "unknown",
        )

    def factor(self, part: str) -> tuple[float, float, float] | None:
        """The log of the factor by which a part moved, between the ends of its interval: low, value, high."""
        import numpy as np

        if part not in _FACTORS:
            return None
        above, below = _FACTORS[part]
        columns = [_FIGURES + above, _FIGURES + below, above, below]
        ends = self._bootstrap.ends(lambda a, b, c, d: np.log(a / b) - np.log(c / d), *columns)
        if ends is None:
            return None
        a, b, c, d = self._rows.sum(axis=0)[columns]
        return ends[0], math.log(a / b) - math.log(c / d), ends[1]
