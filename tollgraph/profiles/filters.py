"""Which requests a report is about."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import literal

Moment = str | datetime | date | None
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def parse_moment(value: Moment) -> datetime | None:
    """An ISO date or time (UTC unless it says otherwise), an age such as 7d, or `now`."""
    if value is None:
        return None
    text = str(value).strip()
    if text.lower() == "now":
        return datetime.now(UTC)
    try:
        if age := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([smhdw])", text.lower()):
            return datetime.now(UTC) - timedelta(seconds=float(age[1]) * _UNIT_SECONDS[age[2]])
        moment = datetime.fromisoformat(text.upper().replace("/", "-"))
    except (ValueError, OverflowError):
        raise TollgraphError(
            f"Cannot read {text!r} as a time. Give an age (90m, 24h, 7d, 2w) or a date (2026-06-08, "
            "2026-06-08T14:30)."
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


@dataclass(frozen=True)
class Filters:
    """A request is in if it started at `since` or later, and before `until`."""

    since: datetime | None = None
    until: datetime | None = None
    request_class: str | None = None
    service: str | None = None
    variant: str | None = None
    release: str | None = None

    def __post_init__(self) -> None:
        if self.since and self.until and self.since >= self.until:
            raise TollgraphError("--since must be earlier than --until.")

    @property
    def period_s(self) -> tuple[float, float]:
        return self.since.timestamp() if self.since else -1e18, self.until.timestamp() if self.until else 1e18

    def during(self, start_ns: str, end_ns: str | None = None) -> str:
        """The SQL condition that a moment, or a stretch of time, falls in the period."""
        since, until = (round(seconds * 1e6) * 1_000 for seconds in self.period_s)
        late_enough = f"{end_ns or start_ns} >= {since}" if self.since else "true"
        return f"{late_enough} AND {start_ns} < {until}" if self.until else late_enough

    def conditions(self, start_ns: str | None) -> dict[str, str]:
        """In SQL. A request is in view if it is `in_scope`, which implies `in_period`, and `in_class`.

        A release counts as a period, since releases follow one another. With no `start_ns`, times are not tested.
        """
        in_period = f"{self.during(start_ns) if start_ns else 'true'} AND {_is('release', self.release)}"
        in_scope = f"{in_period} AND {_is('service', self.service)}"
        if self.variant is not None:
            in_scope += f" AND ({_is('variant', self.variant)} OR {_is('variant', BASELINE_VARIANT)})"
        return {"in_period": in_period, "in_scope": in_scope, "in_class": _is("class", self.request_class)}


def _is(column: str, wanted: str | None) -> str:
    return "true" if wanted is None else f"{column} = {literal(wanted)}"
