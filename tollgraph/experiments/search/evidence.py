"""What paired runs say about a design."""

import math
from collections.abc import Sequence
from statistics import NormalDist, fmean

from tollgraph.experiments.search.bench import Goal, Run
from tollgraph.experiments.verdict import moments

LOOKS = 4
# O'Brien and Fleming's bound at the last of four looks, for a false hold in at most 5% of tests.
LAST_BOUND = 1.74
_SLOW_SHARE = 0.05


def bound_at(look: int) -> float:
    """In standard errors. Early looks ask for more, so that looking costs almost nothing."""
    return LAST_BOUND * math.sqrt(LOOKS / look)


class Evidence:
    def __init__(self, pairs: Sequence[tuple[Run, Run]], goal: Goal) -> None:
        self.pairs, self._goal = pairs, goal
        changes = [
            new.score - old.score for old, new in pairs if old.score is not None and new.score is not None
        ]
        self.change = fmean(changes) if changes else 0.0
        self.centre, self.variance = moments(changes, goal.margin)
        self.error = math.sqrt(self.variance / (len(changes) + 2))
        costs = [
            (old.cost_usd, new.cost_usd) for old, new in pairs if old.cost_usd and new.cost_usd is not None
        ]
        self.saving = 1 - sum(new for _, new in costs) / sum(old for old, _ in costs) if costs else 0.0

    @property
    def room(self) -> float:
        """How far inside the margin the design seems to be."""
        return self.centre + self._goal.margin

    def is_slow(self, doubt: float = 0) -> bool:
        """Whether over 5% of runs passed the latency limit, by more than `doubt` standard errors."""
        if (limit := self._goal.max_latency_s) is None:
            return False
        expected = _SLOW_SHARE * len(self.pairs)
        return sum(new.seconds > limit for _, new in self.pairs) > expected + doubt * math.sqrt(expected)

    def chance(self, searched: int, held_out: int, hope: float = 0) -> float:
        """That a test on `held_out` tasks would confirm it, if it is `hope` standard errors better than it seems."""
        needed = LAST_BOUND * math.sqrt(self.variance / held_out)
        noise = math.sqrt(self.variance / searched + self.variance / held_out)
        return NormalDist().cdf((self.room + hope * self.error - needed) / noise)
