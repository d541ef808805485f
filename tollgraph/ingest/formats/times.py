"""Times, as programs and spreadsheets write them. One with no zone is UTC."""

import re
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from typing import Any

from tollgraph.model.errors import shown

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NUMBER = re.compile(r"\d{1,20}([.,]\d{1,20})?(e\+?\d\d?)?", re.IGNORECASE)
_CLOCK = re.compile(
    r"[T\s,:]*(?<!\d)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))?\s*([ap]m)?\s*(?:Z|UTC|GMT)?\s*([+-]\d\d:?\d\d)?$",
    re.IGNORECASE,
)
_YEAR_LAST = re.compile(r"(\d\d?)[/-](\d\d?)[/-](?:\d{4}|\d\d)\b")
# Spreadsheets count days, and reach 1970 at this number.
_SPREADSHEET_EPOCH = 25_569


class AmbiguousDate(ValueError):
    pass


def to_ns(value: Any, day_first: bool | None = None) -> int:
    """Nanoseconds since 1970, or 0 for no value. Raises ValueError."""
    if not value or value != value:
        return 0
    if isinstance(value, list):  # JavaScript's [seconds, nanoseconds]
        return int(value[0]) * 10**9 + int(value[1])
    text = str(value).strip()
    try:
        if _NUMBER.fullmatch(text) and not re.fullmatch(r"20\d{6}(\d{6})?", text):
            return _from_number(Decimal(text.replace(",", ".")))
        try:
            moment = datetime.fromisoformat(re.sub(r"^(\d{8})(\d{6})$", r"\1T\2", text))
        except ValueError:
            moment = _from_words(text[:100], day_first)
        return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    except AmbiguousDate:
        raise
    except (ValueError, OverflowError):
        raise ValueError(f"{shown(text)} is not a time; write it as 2026-03-31T14:05:00Z") from None


def shows_day_first(value: Any) -> bool | None:
    """True for 31/03/2026 and False for 03/31/2026. None for a time that does not tell."""
    match = _YEAR_LAST.match(value.strip()) if isinstance(value, str) else None
    if match and (int(match[1]) > 12) != (int(match[2]) > 12):
        return int(match[1]) > 12
    return None


def _from_number(number: Decimal) -> int:
    """The unit is the one that gives a date after 1973."""
    if _SPREADSHEET_EPOCH < number < 100_000:
        return round((number - _SPREADSHEET_EPOCH) * 86_400_000) * 10**6
    for unit_ns in (1, 10**3, 10**6, 10**9):
        if number * unit_ns >= 10**17:
            return int(number * unit_ns)
    raise ValueError


def _from_words(text: str, day_first: bool | None) -> datetime:
    clock = _CLOCK.search(text)
    day = _date(text[: clock.start()] if clock else text, day_first)
    hour, minute, seconds, half, zone = clock.groups() if clock else ("0", "00", None, None, None)
    hours = int(hour) % 12 + 12 * (half.lower() == "pm") if half else int(hour)
    moment = datetime.fromisoformat(f"{day}T{hours:02}:{minute}{zone or ''}")
    return moment + timedelta(seconds=float((seconds or "0").replace(",", ".")))


def _date(text: str, day_first: bool | None) -> date:
    numbers = re.findall(r"\d+", text)
    months = [word[:3] for word in re.findall("[a-z]+", text.lower()) if word[:3] in _MONTHS]
    if months:
        day, year = sorted(numbers, key=len)
        month = str(_MONTHS.index(months[0]) + 1)
    elif numbers and len(numbers[0]) == 4:
        year, month, day = numbers
    else:
        day, month, year = numbers
        # Only countries that put the day first write dates with dots.
        order = True if "." in text else shows_day_first(text)
        if order is None and day_first is None and int(day) != int(month) and int(day) <= 12:
            raise AmbiguousDate(f"{shown(text)} could have the day or the month first")
        if not (day_first if order is None else order):
            day, month = month, day
    return date(int(year) + 2000 * (len(year) <= 2), int(month), int(day))
