"""The stretch of time that each row of an invoice is for."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from tollgraph.analysis.invoices.lines import Stretch
from tollgraph.ingest.formats.times import shows_day_first, to_ns
from tollgraph.model.errors import TollgraphError, shown

DAY = timedelta(days=1)
_OFFSET = re.compile(r"\d:\d\d(?:[.,]\d+)?\s*(?:[AP]M)?\s*(?:UTC|GMT)?\s*([+-]\d\d:?\d\d)$", re.IGNORECASE)
_IS_UTC = re.compile(r".*(Z|UTC|GMT)|\d{9,13}(\.\d+)?|\d{15,}", re.IGNORECASE).fullmatch
_MONTH = re.compile(r"\d{4}[-/]\d\d?|[a-z]{3,9}\.? \d{4}", re.IGNORECASE).fullmatch
_YEARS = range(2015, 2200)


def zone_named(name: str | None) -> tzinfo:
    try:
        if name is None or name.upper() == "UTC":
            return UTC
        return (
            timezone(datetime.strptime(name, "%z").utcoffset() or timedelta())
            if name[0] in "+-"
            else ZoneInfo(name)
        )
    except (LookupError, ValueError, OSError):
        raise TollgraphError(
            f"{shown(name)} is not a time zone. Give one such as America/Los_Angeles, or an offset such as -08:00."
        ) from None


def _moment(text: str, zone: tzinfo | None, day_first: bool | None) -> datetime:
    """In the zone that the text names, else in `zone`. With no `zone`, always in UTC."""
    whole = (f"{text}-01" if text[0].isdigit() else f"1 {text}") if _MONTH(text) else text
    moment = datetime.fromtimestamp(to_ns(whole, day_first) // 10**9, UTC)
    if moment.year not in _YEARS:
        raise ValueError(f"{shown(text)} is not a date of an invoice; write it as 2026-03-31")
    if zone is None:
        return moment
    if offset := _OFFSET.search(text):
        return moment.astimezone(zone_named(offset[1]))
    return moment.astimezone(zone) if _IS_UTC(text) else moment.replace(tzinfo=zone)


class Dates:
    """Reads the dates of one table, which tell together whether the day or the month comes first."""

    def __init__(self, starts: Sequence[str], ends: Sequence[str], zone: tzinfo | None) -> None:
        orders = set(map(shows_day_first, {*starts, *ends})) - {None}
        self._day_first = orders.pop() if len(orders) == 1 else None
        self._starts, self._zone = set(starts), zone

    def stretch(self, start_text: str, end_text: str | None) -> Stretch:
        """Raises ValueError. With no end, it is the day or the month of the start."""
        try:
            start = _moment(start_text, self._zone, self._day_first)
            end = _moment(end_text, self._zone, self._day_first) if end_text else None
        except (OverflowError, OSError):
            raise ValueError(f"{shown(start_text)} is not a date; write it as 2026-03-31") from None
        if end is None or end == start:
            start = start.replace(hour=0, minute=0, second=0)
            return Stretch(start, (start + 32 * DAY).replace(day=1) if _MONTH(start_text) else start + DAY)
        if end < start:
            raise ValueError("its period ends before it starts")
        if end.second == 59 or (end.hour, end.minute) == (23, 59):
            return Stretch(start, end.replace(second=0) + timedelta(minutes=1))
        # People write "1 June to 30 June", and programs "1 June to 1 July".
        is_left_out = end - start <= DAY or end.day == start.day or end_text in self._starts
        has_clock = ":" in str(end_text) or _IS_UTC(str(end_text))
        return Stretch(start, end if is_left_out or has_clock else end + DAY)
