"""Which requests a report is about."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta

from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import literal

Moment = str | datetime | date | None
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3_600, "d": 86_400, "w": 604_800}


def parse_moment(value: Moment) -> datetime | None:
    """An ISO date or time (UTC unless it says otherwise), or an age such as 7d."""
    if value is None:
        return None
    text = str(value).strip()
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

    def condition(self, start_ns: str) -> str:
        parts = [self.during(start_ns)]
        if self.request_class is not None:
            parts.append(f"class = {literal(self.request_class)}")
        if self.service is not None:
            parts.append(f"service = {literal(self.service)}")
        if self.release is not None:
            parts.append(f"release = {literal(self.release)}")
        if self.variant is not None:
            parts.append(f"variant IN ({literal(self.variant)}, 'baseline')")
        return " AND ".join(parts)
