"""Pass rates, cost per solved task, the frontier and the oracle router."""

from collections.abc import Sequence
from typing import Any

from tollgraph.analysis.baseline.pairing import ratio
from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.intervals import Interval, paired_change, share_interval, unpaired_change
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile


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


_SCORE = """
    count(*) AS tasks, sum(weight * passed) / sum(weight) AS share, sum(weight) ** 2 / sum(weight ** 2) AS units,
    if(bool_or(unpriced), NULL, sum(weight * cost_usd) / sum(weight)) AS usd
"""


def _score(row: dict[str, Any]) -> Score:
    return Score(
        tasks=row["tasks"],
        pass_rate=share_interval(row["share"], row["units"]),
        cost_per_task_usd=row["usd"],
        cost_per_solved_usd=ratio(row["usd"], row["share"]),
    )


def quality(profile: Profile, paired: bool) -> Quality | None:
    """For the current pairing."""
    profile.connection.execute(sql("analysis/baseline/solved"))
    rows = {row["is_base"]: row for row in profile.rows(f"SELECT is_base, {_SCORE} FROM solved GROUP BY ALL")}
    if not rows:
        return None
    ours, theirs, change = rows.get(False), rows.get(True), None
    if ours and theirs and paired:
        gaps = profile.row("""
            SELECT avg(gap) AS mean, avg(gap * gap) AS mean_square, count(*) AS tasks
            FROM (SELECT sum(if(is_base, -passed, passed)) AS gap FROM solved GROUP BY pair)
        """)
        change = paired_change(**gaps)
    elif ours and theirs:
        change = unpaired_change(ours["share"], ours["units"], theirs["share"], theirs["units"])
    variant, baseline = (_score(row) if row else None for row in (ours, theirs))
    return Quality(variant=variant, baseline=baseline, pass_rate_change=change)


def _dominates(one: Score, other: Score) -> bool:
    if one.cost_per_task_usd is None or other.cost_per_task_usd is None:
        return False
    saving = other.cost_per_task_usd - one.cost_per_task_usd
    gain = (one.pass_rate.value or 0) - (other.pass_rate.value or 0)
    return min(saving, gain) >= 0 < max(saving, gain)


class Frontier:
    """Gathers each variant's solved tasks, so that all are set side by side on the same ones."""

    def __init__(self, profile: Profile, baseline: str) -> None:
        self._profile, self._baseline = profile, baseline
        self._own: dict[str, Score] = {}
        profile.connection.execute("""
            CREATE OR REPLACE TEMP TABLE entrant (
                name VARCHAR, class VARCHAR, task VARCHAR, passed DOUBLE, cost_usd DOUBLE, unpriced BOOLEAN
            )
        """)

    def add(self, variant: str, found: Quality | None) -> None:
        """Call this after `quality`, for the same pairing."""
        if found is None:
            return
        for name, score in ((self._baseline, found.baseline), (variant, found.variant)):
            if score:
                self._own.setdefault(name, score)
        self._profile.connection.execute(
            "INSERT INTO entrant SELECT if(is_base, ?, ?), class, task, passed, cost_usd, unpriced FROM solved "
            "WHERE task IS NOT NULL",
            [self._baseline, variant],
        )

    def _shared(self, select: str) -> list[dict[str, Any]]:
        return self._profile.rows(f"""
            WITH shared AS (
                SELECT *, 1::DOUBLE AS weight FROM (SELECT DISTINCT ON (name, class, task) * FROM entrant)
                QUALIFY count(*) OVER (PARTITION BY class, task) = {len(self._own)}
            ) {select}
        """)

    def points(self) -> list[Point]:
        """Cheapest first. With no task in common, each variant stands on its own requests."""
        rows = self._shared(f"SELECT name, {_SCORE} FROM shared GROUP BY name")
        scores = {row["name"]: _score(row) for row in rows} or self._own
        order: Sequence[str] = sorted(
            scores, key=lambda name: ((usd := scores[name].cost_per_task_usd) is None, usd, name)
        )
        return [
            Point(
                **dict(scores[name]),
                name=name,
                dominated_by=[other for other in order if _dominates(scores[other], scores[name])],
            )
            for name in order
        ]

    def oracle(self) -> Oracle | None:
        best = """(
            SELECT DISTINCT ON (class, task) * FROM shared
            ORDER BY class, task, round(passed, 9) DESC, unpriced, cost_usd, name
        )"""
        picks = self._shared(
            f"SELECT name, count(*) AS tasks FROM {best} GROUP BY name ORDER BY tasks DESC, name"
        )
        if len(self._own) < 2 or not picks:
            return None
        score = _score(self._shared(f"SELECT {_SCORE} FROM {best}")[0])
        return Oracle(**dict(score), picks={row["name"]: row["tasks"] for row in picks})
