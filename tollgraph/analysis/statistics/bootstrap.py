"""Seeded 95% intervals for ratios of totals, and for any other smooth function of totals.

Costs are skewed, and a percentile bootstrap covers their ratio too seldom. This one is studentized, and no
end of it is nearer than Student's t would put it.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Interval, student_t

Array = NDArray[np.float64]
# Takes totals, one column to an argument, and works on arrays of them too.
Statistic = Callable[..., Any]

RESAMPLES = 2_000
MOST_ROWS = 1_000  # of one stratum; more are folded into random groups
_CELLS_AT_ONCE = 500_000
_LARGEST_LOG = 50
_FEWEST_DEGREES = 4


def level_groups(sums: Array, sizes: Array) -> Array:
    """Groups of units as rows with the same total and variance, whatever the groups' sizes."""
    total = sums.sum(axis=0)
    leveled: Array = sums + np.outer(1 / len(sums) - sizes / sizes.sum(), total)
    return leveled


def _resamplable(rows: Array, generator: np.random.Generator) -> Array:
    if len(rows) == 1:
        # One unit has no spread to measure, so it is taken to be as uncertain as it is large.
        return np.vstack([rows, rows * 0])
    if len(rows) <= MOST_ROWS:
        return rows
    groups = generator.permutation(len(rows)) % MOST_ROWS
    sums = np.column_stack([np.bincount(groups, column) for column in rows.T])
    return level_groups(sums.astype(float), np.bincount(groups).astype(float))


def _moments(rows: Array, counts: Array) -> tuple[Array, Array]:
    """For each way of counting the rows: their totals, and the covariance of those totals."""
    size, width = rows.shape
    centred = rows - rows.mean(axis=0)
    shift = counts @ centred
    products = counts @ (centred[:, :, None] * centred[:, None, :]).reshape(size, -1)
    spread = products.reshape(-1, width, width) - shift[:, :, None] * shift[:, None, :] / size
    return rows.sum(axis=0) + shift, spread * size / (size - 1)


def _draws(size: int, generator: np.random.Generator) -> Iterator[Array]:
    """How often each row is drawn: once each, and then in every resample."""
    yield np.ones((1, size))
    step = _CELLS_AT_ONCE // size
    for done in range(0, RESAMPLES, step):
        resamples = min(step, RESAMPLES - done)
        cells = generator.integers(size, size=(resamples, size)) + np.arange(resamples)[:, None] * size
        yield np.bincount(cells.ravel(), minlength=cells.size).reshape(cells.shape).astype(float)


def _degrees(errors: Array) -> int:
    """Satterthwaite's degrees of freedom, which are few when a few dear tasks make most of the variance."""
    variances = errors[np.isfinite(errors)] ** 2
    unsteadiness = variances.var() / variances.mean() ** 2
    return max(round(2 / max(unsteadiness, 1e-9)), _FEWEST_DEGREES)


class Bootstrap:
    """Resamples each stratum on its own. A row is one unit, and every stratum has the same columns."""

    def __init__(self, strata: Sequence[Array], units: int, seed: int = 0) -> None:
        """`units` is how many the smaller side has."""
        generator = np.random.default_rng(seed)
        self._units = units
        width = strata[0].shape[1]
        self._totals = np.zeros((RESAMPLES + 1, width))
        self._covariances = np.zeros((RESAMPLES + 1, width, width))
        for stratum in strata:
            rows = _resamplable(stratum, generator)
            parts = [_moments(rows, counts) for counts in _draws(len(rows), generator)]
            self._totals += np.concatenate([totals for totals, _ in parts])
            self._covariances += np.concatenate([covariances for _, covariances in parts])

    def _estimates(self, statistic: Statistic, columns: list[int]) -> tuple[Array, Array]:
        """The statistic and its standard error by the delta method: as observed, then in each resample."""
        totals, slopes = self._totals[:, columns], []
        for step in np.diag(np.where(totals[0], totals[0], 1) * 1e-5):
            slopes.append((statistic(*(totals + step).T) - statistic(*(totals - step).T)) / (2 * step.sum()))
        covariances = self._covariances[:, columns][:, :, columns]
        variances = np.einsum("ib,bij,jb->b", slopes, covariances, slopes)
        return statistic(*totals.T), np.sqrt(np.maximum(variances, 0))

    def ends(self, statistic: Statistic, *columns: int) -> tuple[float, float] | None:
        with np.errstate(all="ignore"):
            values, errors = self._estimates(statistic, list(columns))
            pivots = (values[1:] - values[0]) / errors[1:]
        if self._units < 2 or not np.isfinite(values[0] + errors[0]):
            return None
        below = above = student_t(self._units - 1)
        # A resample of equal units has no spread, and only rounding keeps its pivot finite.
        pivots = pivots[np.isfinite(pivots) & (errors[1:] > errors[0] * 1e-4)]
        if self._units >= FEWEST_TASKS and len(pivots):
            lowest, highest = np.quantile(pivots, [0.025, 0.975])
            floor = student_t(min(_degrees(errors[1:]), self._units - 1))
            below, above = max(floor, highest), max(floor, -lowest)
        return float(values[0] - below * errors[0]), float(values[0] + above * errors[0])

    def ratio(self, above: int, below: int) -> Interval:
        """One column's total over another's."""
        if not self._totals[0, below]:
            return Interval()
        value = float(self._totals[0, above] / self._totals[0, below])
        if not value:
            return Interval(value=0, low=0, high=0) if self._units > 1 else Interval(value=0)
        logs = self.ends(lambda top, bottom: np.log(top / bottom), above, below)
        if logs is None:
            return Interval(value=value)
        low, high = (math.exp(min(end, _LARGEST_LOG)) for end in logs)
        return Interval(value=value, low=min(low, value), high=max(high, value))
