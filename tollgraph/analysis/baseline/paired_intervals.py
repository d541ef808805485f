"""Intervals for the figures of a pairing."""

import itertools
from collections.abc import Sequence

import numpy as np

from tollgraph.analysis.statistics.bootstrap import Array, Bootstrap, level_groups
from tollgraph.analysis.statistics.intervals import Interval
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Question

_TASKS = 0
F_STAR_FIGURES = ("output_tokens", "output_usd", "other_output_tokens", "other_output_usd")


class Resampled:
    """A bootstrap whose columns have names."""

    def __init__(self, strata: Sequence[Array], units: int, figures: Sequence[str]) -> None:
        self._bootstrap, self._figures = Bootstrap(strata, units), figures

    def _columns(self, figure: str) -> tuple[int, int]:
        ours = 2 * self._figures.index(figure)
        return ours, ours + 1

    def ratio(self, figure: str) -> Interval:
        return self._bootstrap.ratio(*self._columns(figure))

    def f_star(self) -> tuple[float, float] | None:
        """With α and r both resampled."""

        def share(out: Array, base: Array, base_usd: Array, other: Array, other_usd: Array) -> Array:
            return (1 - base / out) / (1 - other_usd / other * base / base_usd)

        tokens, usd, other, other_usd = map(self._columns, F_STAR_FIGURES)
        ends = self._bootstrap.ends(share, *tokens, usd[1], other[0], other_usd[0])
        return ends and (max(ends[0], 0), max(ends[1], 0))


class Sample:
    """The tasks, or unpaired requests, with some of the columns of a pairing's `compared_figures`."""

    def __init__(self, question: Question, figures: Sequence[str]) -> None:
        self._figures = figures
        sums = ", ".join(
            f"sum(if(is_base, 0, {name})) AS ours_{name}, sum(if(is_base, {name}, 0)) AS theirs_{name}"
            for name in figures
        )
        rows = question.tuples(sql("analysis/baseline/bootstrap_rows").replace("{sums}", sums))
        self._strata = {
            key: np.array([row[2:] for row in group], float)
            for key, group in itertools.groupby(rows, lambda row: row[:2])
        }

    def resampled(self, units: int, only_class: str | None = None) -> Resampled:
        """Tasks are drawn together whatever their class, unless they were folded; requests class by class."""
        tasks, strata = [], []
        for (name, stratum), rows in self._strata.items():
            if only_class in (None, name):
                sizes, sums = rows[:, 0], rows[:, 1:]
                if stratum == _TASKS and sizes.max() == 1:
                    tasks.append(sums)
                else:
                    strata.append(level_groups(sums, sizes))
        if tasks:
            strata.append(np.concatenate(tasks))
        return Resampled(strata, units, self._figures)
