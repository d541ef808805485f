"""Scores variants on their outcomes. There may be millions of tasks, so they are kept in arrays."""

import functools
from collections import Counter

import numpy as np
from numpy.typing import NDArray

from tollgraph.analysis.baseline.outcomes import Outcomes
from tollgraph.analysis.baseline.pairing import Pairing, ratio
from tollgraph.analysis.baseline.quality import Oracle, Point, Quality, Score
from tollgraph.analysis.statistics.intervals import Interval, paired_change, share_interval, unpaired_change
from tollgraph.profiles.engine import sql

Rows = NDArray[np.void]  # with the columns of solved.sql


def _side(pairing: Pairing, *, is_base: bool) -> Rows:
    query = "SELECT * EXCLUDE (is_base) FROM solved WHERE is_base = $is_base ORDER BY ALL"
    columns = pairing.question.columns(query, is_base=is_base)
    kinds = [(name, column.dtype) for name, column in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=kinds))


def _size(rows: Rows) -> float:
    """How many rows of equal weight would be as informative."""
    return float(rows["weight"].sum() ** 2 / (rows["weight"] ** 2).sum())


def _mean(rows: Rows, column: str) -> float:
    return float(np.average(rows[column], weights=rows["weight"]))


def _score(rows: Rows) -> Score:
    share = _mean(rows, "passed")
    usd = None if rows["unpriced"].any() else _mean(rows, "cost_usd")
    return Score(
        tasks=len(rows),
        pass_rate=share_interval(share, _size(rows)),
        cost_per_task_usd=usd,
        cost_per_solved_usd=ratio(usd, share),
    )


def _change(ours: Rows, theirs: Rows, paired: bool) -> Interval:
    if not paired:
        return unpaired_change(_mean(ours, "passed"), _size(ours), _mean(theirs, "passed"), _size(theirs))
    gaps = ours["passed"] - theirs["passed"]  # Both have the same pairs, in order.
    return paired_change(float(gaps.mean()), float((gaps**2).mean()), len(gaps))


def _dominates(one: Score, other: Score) -> bool:
    if one.cost_per_task_usd is None or other.cost_per_task_usd is None:
        return False
    saving = other.cost_per_task_usd - one.cost_per_task_usd
    gain = (one.pass_rate.value or 0) - (other.pass_rate.value or 0)
    return min(saving, gain) >= 0 < max(saving, gain)


class Scoreboard:
    """Scores each variant, and keeps its tasks so that all can be set side by side on the same ones."""

    def __init__(self, baseline: str, outcomes: Outcomes) -> None:
        """`outcomes` replace those that the spans have."""
        self._baseline, self._outcomes = baseline, outcomes
        self._own: dict[str, Score] = {}
        self._tasks: dict[str, Rows] = {}  # in order of `task`

    def add(self, variant: str, pairing: Pairing, paired: bool) -> Quality | None:
        pairing.question.add_table("late_outcome", ["request_key", "passed"], self._outcomes)
        pairing.question.run(sql("analysis/baseline/solved"))
        ours, theirs = _side(pairing, is_base=False), _side(pairing, is_base=True)
        if not len(ours) + len(theirs):
            return None
        return Quality(
            baseline=self._enter(self._baseline, theirs),
            variant=self._enter(variant, ours),
            pass_rate_change=_change(ours, theirs, paired) if len(ours) and len(theirs) else None,
        )

    def _enter(self, name: str, rows: Rows) -> Score | None:
        if not len(rows):
            return None
        # The baseline is entered with each variant. A task keeps its first row.
        tasks = np.concatenate([self._tasks.get(name, rows[:0]), rows[rows["has_task"]]])
        tasks["weight"] = 1
        self._tasks[name] = tasks[np.unique(tasks["task"], return_index=True)[1]]
        self._own.setdefault(name, score := _score(rows))
        return score

    def _shared(self) -> dict[str, Rows]:
        """Each one's rows for the tasks that all have, in the same order. Empty if there are no such tasks."""
        keys = [rows["task"] for rows in self._tasks.values()]
        if not keys or not len(common := functools.reduce(np.intersect1d, keys)):
            return {}
        return {
            name: rows[np.searchsorted(rows["task"], common)] for name, rows in sorted(self._tasks.items())
        }

    def frontier(self) -> list[Point]:
        """Cheapest first. With no task in common, each variant is scored on its own requests."""
        scores = {name: _score(rows) for name, rows in self._shared().items()} or self._own
        order = sorted(scores, key=lambda name: ((usd := scores[name].cost_per_task_usd) is None, usd, name))
        return [
            Point(
                **dict(scores[name]),
                name=name,
                dominated_by=[other for other in order if _dominates(scores[other], scores[name])],
            )
            for name in order
        ]

    def oracle(self) -> Oracle | None:
        if len(shared := self._shared()) < 2:
            return None
        names, every = list(shared), np.stack(list(shared.values()))
        # The last key counts most, and ties go to the first name.
        picked = np.lexsort((every["cost_usd"], every["unpriced"], -every["passed"].round(9)), axis=0)[0]
        picks = Counter(dict(zip(names, np.bincount(picked, minlength=len(names)).tolist(), strict=True)))
        best = every[picked, np.arange(len(picked))]
        return Oracle(**dict(_score(best)), picks=dict((+picks).most_common()))
