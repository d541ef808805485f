"""Whether a design holds against today's, from their runs on the same tasks."""

import math
from collections.abc import Mapping, Sequence
from statistics import fmean, pvariance
from typing import Literal, NamedTuple

import numpy as np

from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.bootstrap import Bootstrap
from tollgraph.analysis.statistics.intervals import Interval
from tollgraph.model.errors import TollgraphError

Quality = Literal["holds", "worse", "not_shown"]

# Standard errors to each end of the score's interval. At 1.645, a change that fails on only a few tasks holds
# wrongly in more than 5% of trials.
Z = 1.74
_Z_FOUR_IN_FIVE = 0.84
_FEWEST_COSTED = 0.9  # as a share of the pairs


class Measured(NamedTuple):
    """One design on one task, with its repeats averaged. None is unknown."""

    score: float | None
    cost_usd: float | None
    seconds: float


class Side(Result):
    score: Number | None
    cost_per_request_usd: Number | None
    mean_latency_s: Number | None
    p95_latency_s: Number | None


class Verdict(Result):
    quality: Quality
    margin: float
    tasks: int  # that both sides ran
    judged_tasks: int  # that both sides have a score for
    costed_tasks: int  # whose cost is known on both sides
    score_change: Interval
    cost_ratio: Interval
    latency_ratio: Interval  # of the means
    today: Side
    changed: Side
    tasks_needed: int | None  # roughly, in all, to show that it holds. None if that is shown, or looks untrue


def check_margin(margin: float) -> None:
    if not 0 < margin < 1:
        raise TollgraphError(
            f"The margin is {margin:g}. Give a share of the score, such as 0.05 for 5 points."
        )


def moments(differences: Sequence[float], margin: float) -> tuple[float, float]:
    """The mean and the variance of one task's difference, as if of two more tasks: one won and one lost.

    The variance is at least that of losing the whole margin on a few tasks, which a small sample can miss.
    """
    size = len(differences) + 2
    mean = math.fsum(differences) / size
    square = (math.fsum(difference**2 for difference in differences) + 2) / size
    return mean, max(square - mean**2, margin * (1 - margin))


def tasks_needed(mean: float, variance: float, margin: float, z: float = Z) -> int | None:
    """For four chances in five of showing that a design with these moments holds."""
    room = round(mean + margin, 9)
    return math.ceil(variance * ((z + _Z_FOUR_IN_FIVE) / room) ** 2) if room > 0 else None


def _tasks_for_more_like(differences: Sequence[float], margin: float, z: float) -> int | None:
    """Without the two added tasks, which weigh nothing in a large sample."""
    return tasks_needed(fmean(differences), max(pvariance(differences), margin * (1 - margin)), margin, z)


def fewest_tasks(margin: float, z: float = Z) -> int:
    """With fewer, a design cannot hold even if it scores the same on each."""
    size = 3  # with the two that `moments` adds
    while z * math.sqrt(max(2 / size, margin * (1 - margin)) / size) >= margin:
        size += 1 + size // 1_000
    return size - 2


def _score_change(differences: Sequence[float], margin: float, z: float) -> tuple[Quality, Interval]:
    if not differences:
        return "not_shown", Interval()
    value, (mean, variance) = round(fmean(differences), 12), moments(differences, margin)
    half = z * math.sqrt(variance / (len(differences) + 2))
    low, high = max(min(mean - half, value), -1), min(max(mean + half, value), 1)
    quality: Quality = "holds" if low > -margin else "worse" if high < 0 and value < -margin else "not_shown"
    return quality, Interval(value=value, low=low, high=high)


def _ratio(pairs: Sequence[tuple[float, float]]) -> Interval:
    return Bootstrap([np.array(pairs, dtype=float)], len(pairs)).ratio(1, 0) if pairs else Interval()


def _known(pairs: Sequence[tuple[float | None, float | None]]) -> list[tuple[float, float]]:
    return [(ours, theirs) for ours, theirs in pairs if ours is not None and theirs is not None]


def verdict(
    today: Mapping[str, Measured], changed: Mapping[str, Measured], margin: float, *, z: float = Z
) -> Verdict:
    """Both are by task id. A test that looks several times gives each look a larger `z`."""
    pairs = [(today[task], changed[task]) for task in sorted(today.keys() & changed.keys())]
    scores = _known([(old.score, new.score) for old, new in pairs])
    costs = _known([(old.cost_usd, new.cost_usd) for old, new in pairs])
    if len(costs) < _FEWEST_COSTED * len(pairs):
        costs = []
    seconds = [(old.seconds, new.seconds) for old, new in pairs]
    differences = [new - old for old, new in scores]
    quality, change = _score_change(differences, margin, z)
    is_open = differences and quality == "not_shown"
    if not any(old or new for old, new in scores):  # a judge that passes nothing shows nothing
        quality, is_open = "not_shown", False

    def side(index: int) -> Side:
        def mean(of: Sequence[tuple[float, float]]) -> float | None:
            return fmean(pair[index] for pair in of) if of else None

        return Side(
            score=mean(scores),
            cost_per_request_usd=mean(costs),
            mean_latency_s=mean(seconds),
            p95_latency_s=float(np.quantile([pair[index] for pair in seconds], 0.95)) if seconds else None,
        )

    return Verdict(
        quality=quality,
        margin=margin,
        tasks=len(pairs),
        judged_tasks=len(scores),
        costed_tasks=len(costs),
        score_change=change,
        cost_ratio=_ratio(costs),
        latency_ratio=_ratio(seconds),
        today=side(0),
        changed=side(1),
        tasks_needed=_tasks_for_more_like(differences, margin, z) if is_open else None,
    )
