"""Pass rates, cost per solved task, the frontier and the oracle router."""

from collections import Counter, defaultdict
from collections.abc import Collection
from math import fsum
from statistics import fmean

from tollgraph.analysis.baseline.outcomes import Outcomes
from tollgraph.analysis.baseline.pairing import Pairing, ratio
from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.intervals import Interval, paired_change, share_interval, unpaired_change
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Row


class Score(Result):
    """Over the tasks that have an outcome. With none solved, cost per solved task does not exist."""

    tasks: int
    pass_rate: Interval
    cost_per_task_usd: Number | None
    cost_per_solved_usd: Number | None


class Quality(Result):
    variant: Score | None
    baseline: Score | None
    pass_rate_change: Interval | None


class Point(Score):
    name: str
    dominated_by: list[str]


class Oracle(Score):
    """For each task, the variant that solved it most often, and the cheapest of those. No router does better."""

    picks: dict[str, int]


def _size(rows: Collection[Row]) -> float:
    """How many rows of equal weight would be as informative."""
    return fsum(row["weight"] for row in rows) ** 2 / fsum(row["weight"] ** 2 for row in rows)


def _mean(rows: Collection[Row], column: str) -> float:
    return fmean([row[column] for row in rows], [row["weight"] for row in rows])


def _score(rows: Collection[Row]) -> Score:
    """From rows of solved.sql."""
    share = _mean(rows, "passed")
    usd = None if any(row["unpriced"] for row in rows) else _mean(rows, "cost_usd")
    return Score(
        tasks=len(rows),
        pass_rate=share_interval(share, _size(rows)),
        cost_per_task_usd=usd,
        cost_per_solved_usd=ratio(usd, share),
    )


def _change(ours: list[Row], theirs: list[Row], paired: bool) -> Interval:
    if not paired:
        return unpaired_change(_mean(ours, "passed"), _size(ours), _mean(theirs, "passed"), _size(theirs))
    base = {row["pair"]: row["passed"] for row in theirs}
    gaps = [row["passed"] - base[row["pair"]] for row in ours]
    return paired_change(fmean(gaps), fmean(gap * gap for gap in gaps), len(gaps))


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
        self._tasks: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)  # class and task → name → row

    def add(self, variant: str, pairing: Pairing, paired: bool) -> Quality | None:
        pairing.question.add_table("late_outcome", ["request_key", "passed"], self._outcomes)
        rows = pairing.question.rows(sql("analysis/baseline/solved"))
        if not rows:
            return None
        ours, theirs = [row for row in rows if not row["is_base"]], [row for row in rows if row["is_base"]]
        return Quality(
            baseline=self._enter(self._baseline, theirs),
            variant=self._enter(variant, ours),
            pass_rate_change=_change(ours, theirs, paired) if ours and theirs else None,
        )

    def _enter(self, name: str, rows: list[Row]) -> Score | None:
        if not rows:
            return None
        for row in rows:
            if row["task"] is not None:
                self._tasks[row["class"], row["task"]].setdefault(name, row | {"name": name, "weight": 1})
        self._own.setdefault(name, score := _score(rows))
        return score

    def _shared(self) -> list[dict[str, Row]]:
        return [task for task in self._tasks.values() if len(task) == len(self._own)]

    def frontier(self) -> list[Point]:
        """Cheapest first. With no task in common, each variant is scored on its own requests."""
        scores = self._own
        if shared := self._shared():
            scores = {name: _score([task[name] for task in shared]) for name in self._own}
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
        def rank(row: Row) -> tuple[float, bool, float, str]:
            return -round(row["passed"], 9), row["unpriced"], row["cost_usd"], row["name"]

        best = [min(task.values(), key=rank) for task in self._shared()]
        if len(self._own) < 2 or not best:
            return None
        picks = Counter(sorted(row["name"] for row in best))
        return Oracle(**dict(_score(best)), picks=dict(picks.most_common()))
