"""The server's prompt cache, written from the providers' guides. It shares nothing with tollgraph's simulator."""

import hashlib
import math
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

AUTOMATIC_STEP = 128
LOOK_BACK = 20
SECONDS = {"5m": 300, "1h": 3600, "in_memory": 600, "24h": 1800}
# Claude's minimum prefix, by the first of these that is in the model's name. Any other model has the server's.
MINIMUMS = {
    "opus-5": 512, "fable-5": 512, "mythos-5": 512, "opus-4-7": 2048, "3-5-haiku": 2048,
    "opus-4-5": 4096, "opus-4-6": 4096, "haiku-4-5": 4096,
}  # fmt: skip


class Clock:
    """The real time, plus what has been skipped."""

    def __init__(self) -> None:
        self._skipped_ns = 0

    def skip(self, seconds: float) -> None:
        self._skipped_ns += round(seconds * 1e9)

    def time_ns(self) -> int:
        return time.time_ns() + self._skipped_ns


@dataclass
class _Entry:
    readable_at: float
    last_used: float
    lifetime: float


class PromptCache:
    """Unless it is `strict`, entries are readable at once and for ever, from any distance."""

    def __init__(self, clock: Clock, *, strict: bool, min_tokens: int) -> None:
        self._clock = clock
        self._strict = strict
        self._min_tokens = min_tokens
        self._entries: dict[bytes, _Entry] = {}
        self._lock = threading.Lock()

    def at_marks(
        self, model: str, tokens: list[str], marks: dict[int, str], blocks: Sequence[int], delay: float
    ) -> tuple[int, int, int]:
        """Tokens read, written, and written for an hour. `marks` gives the lifetime asked for at each position."""
        least = self._minimum(model)
        marks = {end: ttl for end, ttl in marks.items() if end >= least}
        tried = set(marks)
        for mark in marks:
            before = sorted({end for end in blocks if end < mark})
            tried.update(before[1 - LOOK_BACK :] if self._strict else before)
        read = self._use(model, tokens, tried, marks, delay)
        last_1h = max((end for end, ttl in marks.items() if ttl == "1h"), default=0)
        return read, max(marks, default=0) - read, max(last_1h - read, 0)

    def automatically(self, model: str, tokens: list[str], retention: str, delay: float) -> int:
        """Tokens read."""
        steps = [end for end in range(0, len(tokens) + 1, AUTOMATIC_STEP) if end >= self._min_tokens]
        return self._use(model, tokens, steps, dict.fromkeys(steps, retention), delay)

    def _minimum(self, model: str) -> int:
        known = (least for name, least in MINIMUMS.items() if self._strict and name in model)
        return next(known, self._min_tokens)

    def _use(
        self, model: str, tokens: list[str], tried: Iterable[int], written: dict[int, str], delay: float
    ) -> int:
        """The length of the longest prefix that is found. What is written can be read once the answer begins."""
        keys, digest, start = {}, hashlib.blake2b(model.encode()), 0
        for end in sorted(tried):
            digest.update("".join(f"\0{token}" for token in tokens[start:end]).encode(errors="replace"))
            keys[end], start = digest.digest(), end
        with self._lock:
            now = self._clock.time_ns() / 1e9
            alive = {
                end: entry
                for end, key in keys.items()
                if (entry := self._entries.get(key)) and now <= entry.last_used + entry.lifetime
            }
            found = [end for end, entry in alive.items() if entry.readable_at <= now or not self._strict]
            read = max(found, default=0)
            for end in found:
                if end == read or end in written:
                    alive[end].last_used = now
            for end, ttl in written.items():
                if end in alive:
                    alive[end].readable_at = min(alive[end].readable_at, now + delay)
                else:
                    lifetime = SECONDS[ttl] if self._strict else math.inf
                    self._entries[keys[end]] = _Entry(now + delay, now, lifetime)
        return read
