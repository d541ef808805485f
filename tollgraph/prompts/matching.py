"""Finding the passages of one text in another, whatever whitespace and escaping they met on the way."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

# About five words. Anything shorter is shared by chance, unless it is the whole text.
PASSAGE_CHARS = 24
WHOLE_CHARS = 8
_MAX_STEPS = 512
# What one search costs besides the characters that it passes, in the same unit.
_SEARCH_CHARS = 2_000
_CODE_POINT = re.compile(r"\\u([0-9a-fA-F]{4})")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_DROPPED = bytes(code for code in range(128) if chr(code).isspace() or chr(code) in "\"'")


class TooLarge(Exception):
    """Measuring would take more time or memory than is allowed."""


class Passage(NamedTuple):
    at: int  # in the text that was searched
    start: int  # in the source
    chars: int


def squeezed(text: str) -> str:
    """The text without whitespace, quotes and escapes. Every size and position is in this form."""
    if "\\" in text:
        text, code_points = _CODE_POINT.subn(lambda match: chr(int(match[1], 16)), text)
        text = _ESCAPED_SPACE.sub("", text).replace("\\", "")
        if code_points:  # JSON writes an emoji as two halves.
            text = text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    text = text.encode(errors="surrogatepass").translate(None, _DROPPED).decode(errors="surrogatepass")
    return text if text.isascii() else "".join(text.split())


def covered(passages: Iterable[Passage]) -> int:
    """How many of the source's characters are in at least one passage."""
    total = reached = 0
    for start, end in sorted((passage.start, passage.start + passage.chars) for passage in passages):
        total += max(end - max(start, reached), 0)
        reached = max(reached, end)
    return total


class Search:
    """Searches one text, and raises TooLarge once it has passed over `budget` characters."""

    def __init__(self, text: str, budget: int, earlier: "Search | None" = None) -> None:
        self._text = text
        self._budget = budget
        self.spent = 0
        # For each part, how far it is known not to be. A prompt often begins with the whole of the one before.
        self._passed: dict[object, int] = {}
        self._passed_earlier = earlier._passed if earlier and text.startswith(earlier._text) else {}

    def passages(self, source: str, probes: int) -> list[Passage]:
        """A source is passed over if none of so many evenly spaced probes is in the text."""
        if len(source) < WHOLE_CHARS:
            return []
        if whole := self._copies(source, 0):
            return whole
        last = len(source) - PASSAGE_CHARS
        if last <= 0:
            return []
        samples = [*range(0, last, max(last // probes, PASSAGE_CHARS // 2)), last]
        if self._lacks_all(tuple([source[start : start + PASSAGE_CHARS] for start in samples])):
            return []
        found, reached = [], 0
        for start in [*range(0, last, max(last // _MAX_STEPS, PASSAGE_CHARS // 2)), last]:
            if start + PASSAGE_CHARS // 2 <= reached:
                continue
            if (at := self._find(source[start : start + PASSAGE_CHARS])) >= 0:
                first, reached = self._widened(source, start, at)
                found += self._copies(source[first:reached], first)
        return found

    def _lacks_all(self, probes: tuple[str, ...]) -> bool:
        """Most sources end here, so their probes are first tried together."""
        if any(map(self._text[self._passed_earlier.get(probes, 0) :].__contains__, probes)):
            return all(self._find(probe) < 0 for probe in probes)
        self._passed[probes] = max(len(self._text) - PASSAGE_CHARS, 0)
        self._spend(len(probes) * (_SEARCH_CHARS + len(self._text)))
        return True

    def _widened(self, source: str, start: int, at: int) -> tuple[int, int]:
        text = self._text
        before = _longest(lambda n: text.startswith(source[start - n : start], at - n), min(start, at))
        after = _longest(lambda n: text.startswith(source[start : start + n], at), len(source) - start)
        self._spend(8 * (_SEARCH_CHARS + before + after))
        return start - before, start + after

    def _copies(self, part: str, start: int) -> list[Passage]:
        copies, at = [], self._find(part)
        while at >= 0:
            copies.append(Passage(at, start, len(part)))
            at = self._find(part, at + len(part))
        return copies

    def _find(self, part: str, since: int = 0) -> int:
        at = self._text.find(part, self._passed_earlier.get(key := (part, since), since))
        self._passed[key] = at if at >= 0 else max(len(self._text) - len(part), since)
        self._spend(_SEARCH_CHARS + (len(self._text) if at < 0 else at + len(part)) - since)
        return at

    def _spend(self, chars: int) -> None:
        self.spent += chars
        if self.spent > self._budget:
            raise TooLarge


def _longest(agrees: Callable[[int], bool], limit: int) -> int:
    """The largest length up to `limit` that agrees, by doubling and then halving the stride."""
    length, stride = 0, 1
    while length + stride <= limit and agrees(length + stride):
        length, stride = length + stride, stride * 2
    while stride := stride // 2:
        if length + stride <= limit and agrees(length + stride):
            length += stride
    return length
