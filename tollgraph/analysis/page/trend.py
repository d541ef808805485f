"""Cost per request by cause, over time."""

from datetime import datetime

from tollgraph.analysis.results import Causes, Number, Period, Result
from tollgraph.model.causes import CAUSES
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import to_moment

MOST_STEPS = 48
DAY_S = 86_400
_STEPS_S = (60, 600, 3_600, *(days * DAY_S for days in (1, 7, 28, 364, 7_280)))
# Steps of a week or more start on a Monday.
_ORIGIN_S = -3 * DAY_S


class TrendPoint(Result):
    """Amounts are per request, and unknown where there was none."""

    start: datetime
    requests: int
    cost_usd: Number | None
    is_floor: bool
    causes: Causes


class Trend(Result):
    step_s: int
    points: list[TrendPoint]


def trend(profile: Profile, period: Period) -> Trend:
    first_s, last_s = int(period.first.timestamp()), int(period.last.timestamp())
    length_s = last_s - first_s
    step_s = next((step for step in _STEPS_S if length_s / step < MOST_STEPS - 1), _STEPS_S[-1])
    found = profile.rows(f"""
        SELECT (start_ns // 1_000_000_000 - {_ORIGIN_S}) // {step_s} AS step, count(*) AS requests,
               {FIGURES}, {CAUSE_SUMS}
        FROM requests WHERE start_ns // 1_000_000_000 BETWEEN {first_s} AND {last_s} GROUP BY step
    """)
    rows = {row["step"]: row for row in found}
    points = []
    for step in range((first_s - _ORIGIN_S) // step_s, (last_s - _ORIGIN_S) // step_s + 1):
        row = rows.get(step, {})
        means = {
            key: None if row.get(key) is None else row[key] / row["requests"]
            for key in (f"{part}_usd" for part in ("cost", *CAUSES))
        }
        points.append(
            TrendPoint(
                start=to_moment((step * step_s + _ORIGIN_S) * 10**9),
                requests=row.get("requests", 0),
                cost_usd=means["cost_usd"],
                is_floor=any(map(row.get, ("unpriced_calls", "calls_without_usage", "calls_without_output"))),
                causes=Causes.of(means),
            )
        )
    return Trend(step_s=step_s, points=points)
