"""Splits span files into buckets of whole traces, each small enough to profile in memory."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tollgraph.profiles.surveys import MOST_NAMES_ALIKE, Findings, read_surveys
from tollgraph.store.store import BUCKET_SPANS
from tollgraph.store.trace_index import StoredFile

# With a time filter, a trace's other spans are looked for this far outside it.
LONGEST_TRACE_S = 7 * 86_400

Pack = tuple[StoredFile, ...]


@dataclass(frozen=True)
class Slice:
    """Some files' spans: `only` those of the listed traces, or else all but those."""

    files: Pack
    traces: tuple[int, ...] = ()  # by their hashes
    only: bool = False


@dataclass(frozen=True)
class Bucket:
    slices: tuple[Slice, ...]
    part: int = 0
    parts: int = 1
    stems: tuple[str, ...] = ()  # of the agents' names to fold

    @property
    def files(self) -> list[StoredFile]:
        return [stored for part in self.slices for stored in part.files]

    @property
    def spans(self) -> int:
        """At most."""
        return sum(file.spans for _, file in self.files)

    @property
    def first_s(self) -> int:
        return min((file.first_s for _, file in self.files), default=0)

    @property
    def last_s(self) -> int:
        return max((file.last_s for _, file in self.files), default=0)

    def lies_within(self, since_s: float, until_s: float) -> bool:
        # A file's name gives 0 for any time before 1970.
        return since_s <= (self.first_s or -1e18) and self.last_s + 1 <= until_s

    def fingerprint(self, rules: str) -> str:
        """Files never change, so equal fingerprints mean equal profiles."""
        contents = [([file.name for _, file in s.files], s.traces, s.only) for s in self.slices]
        return hashlib.sha256(
            repr((rules, contents, self.part, self.parts, self.stems)).encode()
        ).hexdigest()[:32]


def _packs(files: Sequence[StoredFile]) -> list[Pack]:
    """Small files go together in order of time. A large one stands alone, so new data leaves it cached."""
    packs: list[Pack] = []
    small: list[StoredFile] = []
    size = 0
    for stored in sorted(files, key=lambda stored: stored[1]):
        spans = stored[1].spans
        if spans >= BUCKET_SPANS // 4:
            packs.append((stored,))
            continue
        if size + spans > BUCKET_SPANS:
            packs.append(tuple(small))
            small, size = [], 0
        small.append(stored)
        size += spans
    return [*packs, tuple(small)] if small else packs


def _overlaps(pack: Pack, since_s: float, until_s: float) -> bool:
    return any(file.last_s + 1 >= since_s and file.first_s <= until_s for _, file in pack)


def plan(
    files: Sequence[StoredFile], since_s: float, until_s: float, survey: Callable[[Pack], Path]
) -> list[Bucket]:
    """Buckets that between them hold, once and whole, every trace with a span in the period."""
    packs = [p for p in _packs(files) if _overlaps(p, since_s - LONGEST_TRACE_S, until_s + LONGEST_TRACE_S)]
    sizes = [sum(file.spans for _, file in pack) for pack in packs]
    is_trivial = len(packs) < 2 and sum(sizes) <= MOST_NAMES_ALIKE
    found = Findings([], []) if is_trivial else read_surveys([survey(pack) for pack in packs], sum(sizes))
    stems: dict[int, set[str]] = defaultdict(set)
    for index, stem in found.stems:
        stems[index].add(stem)
    leaving: dict[int, list[int]] = defaultdict(list)
    arriving: dict[int, list[Slice]] = defaultdict(list)
    for origin, home, traces, spans in found.strays:
        leaving[origin] += traces
        arriving[home].append(Slice(packs[origin], tuple(traces), only=True))
        stems[home] |= stems[origin]
        sizes[origin] -= spans
        sizes[home] += spans
    buckets = []
    for index, pack in enumerate(packs):
        slices = (Slice(pack, tuple(sorted(leaving[index]))), *arriving[index])
        if any(_overlaps(part.files, since_s, until_s) for part in slices):
            parts = math.ceil(sizes[index] / (1.2 * BUCKET_SPANS))
            buckets += [Bucket(slices, part, parts, tuple(sorted(stems[index]))) for part in range(parts)]
    return buckets
