"""Splits span files into buckets of whole traces, each small enough to profile in memory."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from tollgraph.store.store import BUCKET_SPANS
from tollgraph.store.trace_index import StoredFile, index_traces, label_files

# With a time filter, a trace's other spans are looked for this far outside it.
LONGEST_TRACE_S = 7 * 86_400

Pack = tuple[StoredFile, ...]


@dataclass(frozen=True)
class Slice:
    """Some files' spans: `only` those of the listed traces, or else all but those."""

    files: Pack
    traces: tuple[str, ...] = ()
    only: bool = False


@dataclass(frozen=True)
class Bucket:
    slices: tuple[Slice, ...]
    part: int = 0
    parts: int = 1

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

    def fingerprint(self, rules: str) -> str:
        """Files never change, so equal fingerprints mean equal profiles."""
        contents = [([file.name for _, file in s.files], s.traces, s.only) for s in self.slices]
        return hashlib.sha256(repr((rules, contents, self.part, self.parts)).encode()).hexdigest()[:32]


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


def _strays(packs: list[Pack]) -> list[tuple[int, int, list[str], int]]:
    """(from pack, to pack, traces, spans): a trace that is in several packs goes to the last of them."""
    if len(packs) < 2:
        return []
    with index_traces([stored for pack in packs for stored in pack]) as connection:
        label_files(connection, "pack", [index for index, pack in enumerate(packs) for _ in pack])
        return connection.execute(
            """
            WITH packed AS (FROM held JOIN label USING (file)), split AS (
                SELECT trace_id, max(pack) AS home FROM packed GROUP BY trace_id HAVING min(pack) < home
            )
            SELECT pack, home, list(DISTINCT trace_id ORDER BY trace_id), sum(spans)
            FROM packed
            JOIN split USING (trace_id)
            WHERE pack <> home
            GROUP BY pack, home
            ORDER BY pack, home
            """
        ).fetchall()


def plan(files: Sequence[StoredFile], since_s: float, until_s: float) -> list[Bucket]:
    """Buckets that between them hold, once and whole, every trace with a span in the period."""
    packs = [p for p in _packs(files) if _overlaps(p, since_s - LONGEST_TRACE_S, until_s + LONGEST_TRACE_S)]
    sizes = [sum(file.spans for _, file in pack) for pack in packs]
    leaving: dict[int, list[str]] = defaultdict(list)
    arriving: dict[int, list[Slice]] = defaultdict(list)
    for origin, home, traces, spans in _strays(packs):
        leaving[origin] += traces
        arriving[home].append(Slice(packs[origin], tuple(traces), only=True))
        sizes[origin] -= spans
        sizes[home] += spans
    buckets = []
    for index, pack in enumerate(packs):
        slices = (Slice(pack, tuple(sorted(leaving[index]))), *arriving[index])
        if any(_overlaps(part.files, since_s, until_s) for part in slices):
            parts = math.ceil(sizes[index] / (1.2 * BUCKET_SPANS))
            buckets += [Bucket(slices, part, parts) for part in range(parts)]
    return buckets
