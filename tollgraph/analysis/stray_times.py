"""Tells the stretch of time in which the traffic ran from the few requests that a wrong clock dated far from it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from tollgraph.profiles.profile import Profile, once_per_profile

_DAY_NS = 86_400 * 10**9
_NEAR_NS = 14 * _DAY_NS
_YEAR_NS = 365 * _DAY_NS
_EARLIEST_NS = 45 * _YEAR_NS  # about 2015, before any model API


@dataclass(frozen=True)
class Stretch:
    first_ns: int
    last_ns: int
    requests: int

    @property
    def condition(self) -> str:
        """In SQL, that a request is in it."""
        return f"start_ns BETWEEN {self.first_ns} AND {self.last_ns}"


def _without_strays(days: Sequence[Stretch]) -> Stretch:
    """Grows outwards from the median day, until what is left is both far away and little."""
    latest_ns = time.time_ns() + _DAY_NS
    # A time that cannot be true has no say, however many requests have it.
    votes = [day.requests if _EARLIEST_NS <= day.first_ns <= latest_ns else 0 for day in days]
    if not any(votes):
        votes = [day.requests if day.first_ns >= _EARLIEST_NS else 0 for day in days]
    if not any(votes):
        votes = [day.requests for day in days]
    total, low, before = sum(votes), 0, 0
    while 2 * (before + votes[low]) < total:
        before, low = before + votes[low], low + 1
    high, outside = low, total - votes[low]
    while True:
        first_ns, last_ns = days[low].first_ns, days[high].last_ns
        neighbours = [(first_ns - days[low - 1].last_ns, low - 1)] if low else []
        if high + 1 < len(days):
            neighbours.append((days[high + 1].first_ns - last_ns, high + 1))
        for gap_ns, index in sorted(neighbours):
            is_near = gap_ns <= max(_NEAR_NS, last_ns - first_ns)
            too_many = outside / total >= (0.2 if gap_ns <= _YEAR_NS else 0.5)
            if is_near or (votes[index] and too_many):
                low, high, outside = min(low, index), max(high, index), outside - votes[index]
                break
        else:
            return Stretch(first_ns, last_ns, sum(day.requests for day in days[low : high + 1]))


@once_per_profile
def traffic_of(profile: Profile) -> Stretch | None:
    """Of every class, service and variant, so that a part is scaled to a month as the whole is."""
    days = profile.rows(f"""
        SELECT min(start_ns) AS first_ns, max(start_ns) AS last_ns, count(*) AS requests
        FROM any_requests WHERE in_period AND in_bill(variant)
        GROUP BY start_ns // {_DAY_NS} ORDER BY first_ns
    """)
    return _without_strays([Stretch(**day) for day in days]) if days else None


def stray_requests(profile: Profile) -> int:
    traffic = traffic_of(profile)
    return profile.value(f"SELECT count(*) FROM requests WHERE NOT {traffic.condition}") if traffic else 0
