"""95% intervals in closed form, and what an interval lets one conclude. This loads no NumPy."""

import math
from statistics import NormalDist
from typing import Literal

from tollgraph.analysis.results import Number, Result

Verdict = Literal["cheaper", "dearer", "too close to call", "unknown"]

FEWEST_TASKS = 10  # for a verdict
_Z = NormalDist().inv_cdf(0.975)
_SMALL_T = {1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 5: 2.571}


class Interval(Result):
    value: Number | None = None
    low: Number | None = None
    high: Number | None = None


def verdict(low: float | None, high: float | None) -> Verdict:
    """On a cost ratio that lies between these ends."""
    if low is None or high is None:
        return "unknown"
    if round(low, 9) > 1:
        return "dearer"
    return "cheaper" if round(high, 9) < 1 else "too close to call"


def student_t(degrees: int) -> float:
    """The 97.5th percentile, by its Cornish-Fisher series."""
    terms = [
        (_Z**3 + _Z) / 4,
        (5 * _Z**5 + 16 * _Z**3 + 3 * _Z) / 96,
        (3 * _Z**7 + 19 * _Z**5 + 17 * _Z**3 - 15 * _Z) / 384,
    ]
    return _SMALL_T.get(degrees) or _Z + sum(term / degrees**power for power, term in enumerate(terms, 1))


def share_interval(share: float, units: float) -> Interval:
    """Wilson's interval. It counts each task once, however many repeats it had."""
    pull = _Z**2 / units
    centre = (share + pull / 2) / (1 + pull)
    half = math.sqrt(max(pull * share * (1 - share) + pull**2 / 4, 0)) / (1 + pull)
    return Interval(value=share, low=max(round(centre - half, 12), 0), high=min(centre + half, 1))


def _change(value: float, centre: float, variance: float) -> Interval:
    half = _Z * math.sqrt(variance)
    return Interval(value=round(value, 12), low=max(centre - half, -1), high=min(centre + half, 1))


def paired_change(mean: float, mean_square: float, tasks: float) -> Interval:
    """For differences in pass rate, task by task.

    One task won and one lost are added first, so that sides which always agree do not look certain to.
    """
    centre = mean * tasks / (tasks + 2)
    return _change(mean, centre, ((mean_square * tasks + 2) / (tasks + 2) - centre**2) / (tasks + 2))


def unpaired_change(share: float, units: float, base_share: float, base_units: float) -> Interval:
    """For a difference between independent pass rates, with one pass and one failure added to each."""
    ours, theirs = (share * units + 1) / (units + 2), (base_share * base_units + 1) / (base_units + 2)
    variance = ours * (1 - ours) / (units + 2) + theirs * (1 - theirs) / (base_units + 2)
    return _change(share - base_share, ours - theirs, variance)
