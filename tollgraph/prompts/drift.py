"""Where a system prompt varies, and what kind of thing is there. Only positions and kinds leave this module.

A new prompt is compared with the last few that this process saw. Threads share that memory without a lock, which a
fork could leave held: each step on it is atomic, and a lost update only loses one comparison.
"""

import re
import time
from itertools import islice
from typing import Literal, NamedTuple

import msgspec

from tollgraph.prompts.fingerprints import checksum, short

Kind = Literal["time", "date", "id", "number", "text"]

# No cache takes a shorter prompt by itself, but its first character can still break all that follows.
_MIN_CHARS = 16
_MAX_CHARS = 200_000
_MAX_RECENT = 32
_MAX_RECENT_CHARS = 1_000_000
_MAX_SEEN = 4_096
_PROBES, _PROBE_CHARS = 8, 24
_NEAR_CHARS = 64
_MAX_CLOCKS = 8
_DAY_S = 86_400

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AaPp][Mm]\b)?(?:Z|[+-]\d\d:?\d\d)?"
_DATE = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}|{_DAY} {_MONTH},? \d{{4}}"
    rf"|{_MONTH}  ?{_DAY},?(?: {_TIME})? \d{{4}})"
)
_MOMENT = re.compile(
    rf"(?<![A-Za-z0-9])(?:{_DATE}(?:(?:T|,? | at ){_TIME})?|{_TIME}|1\d{{9}}(?:\.\d+|\d{{3}})?\b)"
)
_IS_TIME = re.compile(r":|^\d{10}")
_SECONDS = re.compile(r":\d\d:\d\d")
_WORD = re.compile(r"\w+(?:[-.,]\w+)*", re.ASCII)
_NUMBER = re.compile(r"[\d.,]+")


class Drift(msgspec.Struct, frozen=True, gc=False):
    """How a system prompt differs from the most similar one before it."""

    like: int  # that one's fingerprint
    at: int  # how many characters come before the word, date or id that differs
    kind: Kind
    ending: int  # the length of their common ending
    same: int  # the characters that they share in all


class Clock(msgspec.Struct, frozen=True, gc=False):
    """The first place where a system prompt holds the day's date, or a time. It needs no other prompt."""

    at: int
    kind: Kind
    rest: int  # the fingerprint of the prompt without such places


class _Recent(NamedTuple):
    text: str
    fingerprint: int


_recent: tuple[_Recent, ...] = ()  # the latest first
_seen: dict[tuple[int, int], tuple[Drift | None, Clock | None]] = {}


def variation_of(system: str, its_checksum: int, sent_ns: int | None) -> tuple[Drift | None, Clock | None]:
    if not _MIN_CHARS <= len(system) <= _MAX_CHARS:
        return None, None
    key = (its_checksum, len(system))
    if (found := _seen.get(key)) is None:
        if len(_seen) >= _MAX_SEEN:
            _seen.clear()
        sent_s = time.time() if sent_ns is None else sent_ns / 1e9
        found = _seen[key] = (_compare_and_keep(_Recent(system, short(its_checksum))), _clock(system, sent_s))
    return found


def _compare_and_keep(new: _Recent) -> Drift | None:
    global _recent
    text, recent = new.text, _recent
    alike = [
        (_shared_ends(text, old.text), old) for old in recent if old.text != text and _is_like(text, old.text)
    ]
    drift = replaced = None
    if alike:
        (start, ending), old = max(alike, key=lambda pair: sum(pair[0]))
        at, kind = _what_is_at(text, start)
        same = start + ending
        if len(text) - same > _NEAR_CHARS:
            old_lines = set(old.text[start : len(old.text) - ending].splitlines())
            same += sum(
                len(line) for line in text[start : len(text) - ending].splitlines() if line in old_lines
            )
        elif kind != "text":  # One prompt with a clock must not push out all the others.
            replaced = old
        drift = Drift(old.fingerprint, at, kind, ending, same)
    kept = [new, *(old for old in recent if old is not replaced)][:_MAX_RECENT]
    while sum(len(old.text) for old in kept) > _MAX_RECENT_CHARS:
        kept.pop()
    _recent = tuple(kept)
    return drift


def _is_like(new: str, old: str) -> bool:
    """Whether at least half of a few evenly spaced samples are in the old prompt."""
    size, missing = min(_PROBE_CHARS, len(new) // _PROBES), 0
    for probe in range(_PROBES):
        start = len(new) * probe // _PROBES
        missing += new[start : start + size] not in old
        if missing > _PROBES // 2:
            return False
    return True


def _shared_ends(new: str, old: str) -> tuple[int, int]:
    """The lengths of the common start and, after it, the common ending. Halving leaves the comparing to C."""
    low, high = 0, min(len(new), len(old))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if new.startswith(old[low:middle], low) else (low, middle - 1)
    start, low, high = low, 0, min(len(new), len(old)) - low
    while low < high:
        middle = (low + high + 1) // 2
        is_same = new.endswith(old[len(old) - middle : len(old) - low], 0, len(new) - low)
        low, high = (middle, high) if is_same else (low, middle - 1)
    return start, low


def _around(pattern: re.Pattern[str], text: str, at: int) -> re.Match[str] | None:
    near = pattern.finditer(text, max(at - _NEAR_CHARS, 0), at + _NEAR_CHARS)
    return next((match for match in near if match.start() <= at < match.end()), None)


def _moment_kind(moment: re.Match[str]) -> Kind:
    return "time" if _IS_TIME.search(moment[0]) else "date"


def _what_is_at(text: str, at: int) -> tuple[int, Kind]:
    """Goes back to the start of the thing, so that the position is the same whichever of its digits changed."""
    if moment := _around(_MOMENT, text, at):
        return moment.start(), _moment_kind(moment)
    if not (word := _around(_WORD, text, at) or _around(_WORD, text, at - 1)):
        return at, "text"
    if _NUMBER.fullmatch(word[0]):
        return word.start(), "number"
    return word.start(), "id" if any(map(str.isdigit, word[0])) else "text"


def _clock(text: str, sent_s: float) -> Clock | None:
    # In some time zone, each of these days is today.
    days = [time.gmtime(sent_s + shift) for shift in (-_DAY_S / 2, 0, _DAY_S * 0.6)]
    years = {str(day.tm_year) for day in days}
    signs = [match.start() for year in years for match in islice(re.finditer(year, text), _MAX_CLOCKS)]
    signs += [match.start() for match in islice(_SECONDS.finditer(text), _MAX_CLOCKS)]
    moments = {
        moment.span(): moment
        for at in sorted(signs)
        if (moment := _around(_MOMENT, text, at)) and any(_falls_on(moment[0], day) for day in days)
    }
    if not moments:
        return None
    bounds = [0, *(bound for span in moments for bound in span), len(text)]
    rest = checksum(text[start:end] for start, end in zip(bounds[::2], bounds[1::2], strict=True))
    first = next(iter(moments.values()))
    return Clock(first.start(), _moment_kind(first), short(rest))


def _falls_on(moment: str, day: time.struct_time) -> bool:
    """A time without a date may be of any day."""
    numbers = {int(number) for number in re.findall(r"\d+", re.sub(_TIME, "", moment))}
    return not numbers or {day.tm_year, day.tm_mday} <= numbers <= {day.tm_year, day.tm_mon, day.tm_mday}
