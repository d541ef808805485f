"""What a team, a tenant or any other group has spent in the latest calendar period, and where that is heading."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from pydantic import Field

from tollgraph.analysis.gaps import Gap, gap_of
from tollgraph.analysis.keys import NONE, add_request_parts
from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.stray_times import traffic_of
from tollgraph.config.budgets import EVERY_REQUEST, key_and_value
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.pricing.rates import midnight
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row
from tollgraph.profiles.rates import to_moment

_DAYS = {"day": 1, "week": 7}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_GAPS = ("dropped", "incomplete", "unpriced", "no_usage")
# Less of a period than this shows no pace, and is no late start.
_LEAST_SHARE = 1 / 32
# Of a budget for each value of a key, these many are listed even if they are kept.
_DEAREST = 5


class Pace(Result):
    first_day: date = Field(description="of the period, in UTC")
    elapsed: Number = Field(description="the share of it that had gone at the last request")
    projected_usd: Number | None = Field(description="its total at the pace so far")
    reaches_limit: date | None = Field(description="the day on which that pace passes the limit")
    traced_from: datetime | None = Field(description="set if the traces begin late in the period")
    is_scaled: bool = Field(description="whether the total is estimated from sampled traces")


@dataclass(frozen=True)
class Total:
    scope: str
    period: str
    limit: float
    gaps: list[Gap] = field(default_factory=list)
    usd: float | None = None
    requests: int = 0
    costliest_request: str | None = None
    pace: Pace | None = None


def _bounds(period: str, day: date) -> tuple[datetime, datetime]:
    if period in _DAYS:
        start = midnight(day - timedelta(day.weekday() % _DAYS[period]))
        return start, start + timedelta(_DAYS[period])
    month = day.year * 12 + day.month - 1
    month -= month % _MONTHS[period]
    start, end = (datetime(n // 12, n % 12 + 1, 1, tzinfo=UTC) for n in (month, month + _MONTHS[period]))
    return start, end


@dataclass(frozen=True)
class _Window:
    """A period, and the first and last request of the traces."""

    period: str
    start: datetime
    end: datetime
    first: datetime
    last: datetime

    def pace(self, usd: float | None, limit: float, is_scaled: bool) -> Pace:
        length = self.end - self.start
        is_late = self.first - self.start > length * _LEAST_SHARE
        watched = self.last - (self.first if is_late else self.start)
        projected = reaches = None
        if usd is not None and watched >= length * _LEAST_SHARE:
            projected = usd + usd * ((self.end - self.last) / watched)
            if usd <= limit < projected:
                reaches = (self.last + watched * (limit / usd - 1)).date()
        return Pace(
            first_day=self.start.date(),
            elapsed=(self.last - self.start) / length,
            projected_usd=projected,
            reaches_limit=reaches,
            traced_from=self.first if is_late else None,
            is_scaled=is_scaled,
        )

    def total(self, scope: str, limit: float, rows: list[Row]) -> Total:
        """Of the groups in `rows` together."""
        known = [row["usd"] for row in rows if row["usd"] is not None]
        usd = float(sum(known)) if known or not rows else None
        counts = {
            kind: sum(row[kind] or 0 for row in rows[: 1 if kind == "dropped" else None]) for kind in _GAPS
        }
        return Total(
            scope,
            self.period,
            limit,
            [gap_of(kind, count) for kind, count in counts.items() if count],
            usd,
            sum(row["requests"] for row in rows),
            rows[0]["request"] if rows else None,
            self.pace(usd, limit, any(row["is_scaled"] for row in rows)),
        )


def _no_request(problem: str, fix: str) -> list[Gap]:
    return [Gap(kind="no_requests", count=0, problem=problem, fix=fix)]


def _of_each(profile: Profile, window: _Window, key: str, limit: float, rows: list[Row]) -> Iterator[Total]:
    """For `key=*`. A value with its own limit for the period is left to that."""
    budgets = profile.config.budgets
    own = {key_and_value(scope) for scope, budget in budgets.items() if window.period in budget.totals()}
    others = (row for row in rows if row["name"] != NONE and (key, row["name"]) not in own)
    for rank, row in enumerate(others):
        total = window.total(f"{key}={row['name']}", limit, [row])
        has_own_gap = any(gap.kind != "dropped" for gap in total.gaps)
        if (
            rank < _DEAREST
            or has_own_gap
            or (total.usd or 0) > limit
            or (total.pace and total.pace.reaches_limit)
        ):
            yield total


def _totals(profile: Profile, window: _Window, scope: str, limit: float) -> list[Total]:
    key, value = key_and_value(scope) or ("class", scope)
    try:
        with profile.question() as question:
            add_request_parts(profile, question, [key])
            start_ns, last_ns = (int(at.timestamp()) * 10**9 for at in (window.start, window.end))
            rows = question.rows(sql("analysis/budgets/totals"), start_ns=start_ns, last_ns=last_ns - 1)
    except TollgraphError:
        fix = f'Check its spelling. To keep an attribute, set keep_attributes = ["{key}"] before you record.'
        return [Total(scope, window.period, limit, _no_request(f"No request has a {key}.", fix))]
    if scope == EVERY_REQUEST:
        return [window.total(scope, limit, rows)]
    seen = [row["name"] for row in rows if row["name"] != NONE]
    if value == EVERY_REQUEST and seen:
        return list(_of_each(profile, window, key, limit, rows))
    if value in seen:
        return [window.total(scope, limit, [row for row in rows if row["name"] == value])]
    # A misspelt name would keep its budget for ever.
    fix = did_you_mean(value, seen).strip() or f"`tollgraph report --by {key}` lists those that there are."
    return [Total(scope, window.period, limit, _no_request(f"No request is in {scope}.", fix))]


def period_totals(profile: Profile) -> list[Total]:
    """For the periods that hold the last request. Of the filters only `until` applies, so that a total is whole."""
    budgets = profile.config.budgets
    limits = [(scope, *limit) for scope, budget in budgets.items() for limit in budget.totals().items()]
    if not limits:
        return []
    if (traffic := traffic_of(profile)) is None:
        return [Total(*limit, [gap_of("no_requests")]) for limit in limits]
    last = to_moment(traffic.last_ns)
    bounds = {period: _bounds(period, last.date()) for _, period, _ in limits}
    since = profile.filters.since and min(profile.filters.since, *(start for start, _ in bounds.values()))
    whole = profile.narrowed(since=since, request_class=None, service=None, variant=None)
    first = to_moment((traffic_of(whole) or traffic).first_ns)
    return [
        total
        for scope, period, limit in limits
        for total in _totals(whole, _Window(period, *bounds[period], first, last), scope, limit)
    ]
