"""Importing trace files into a store."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import pyarrow as pa

from tollgraph.config.schema import Config
from tollgraph.ingest import reading
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.ingest.notes import Notes
from tollgraph.ingest.reading import Piece
from tollgraph.ingest.workers import Executor, Workers, collecting_rarely, cores
from tollgraph.store.imports.batching import Batcher, to_tables
from tollgraph.store.imports.summary import ImportSummary, Tally
from tollgraph.store.imports.unseen import Unseen
from tollgraph.store.store import Store

__all__ = ["ImportSummary", "import_paths"]

# Below this, the work is done before another process has started.
PARALLEL_FROM_BYTES = 24 << 20
# Pieces that a caller's executor, of unknown size, is given ahead.
_EXECUTOR_WINDOW = 64


def import_paths(
    paths: Sequence[str | os.PathLike[str]],
    store: Store,
    config: Config,
    *,
    strict: bool = False,
    growing: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
    executor: Executor | None = None,
) -> ImportSummary:
    """Import files, folders, globs and `-`. Raises TollgraphError if they hold no span at all.

    With `strict`, any damage is an error and nothing is stored. `growing` is for JSON Lines that an app is
    still writing, which may be empty or end mid-line. `progress` is given the bytes read and their total,
    if known. The workers of an `executor` must see the files at the same paths.
    """
    pieces = reading.plan(find_inputs(paths), growing)
    sizes = [piece.size for piece in pieces]
    meter = _Meter(progress, None if None in sizes else sum(size or 0 for size in sizes))
    tally = Tally(strict=strict, growing=growing)
    unseen = Unseen(store)
    with collecting_rarely(), ExitStack() as stack:
        batcher = stack.enter_context(Batcher(store, hold=strict))
        window = _EXECUTOR_WINDOW if executor else 4 * cores()
        shared_bytes = sum(piece.size or 0 for piece in pieces if _is_small(piece))
        if executor is None and cores() > 1 and shared_bytes >= PARALLEL_FROM_BYTES:
            count = min(cores(), 1 + shared_bytes // PARALLEL_FROM_BYTES)
            executor = stack.enter_context(Workers(count))
        started = _started(pieces, config, executor, window)
        for source, parts in itertools.groupby(started, key=lambda pair: pair[0].input):
            notes = Notes(source.name)
            for piece, future in parts:
                done_before = meter.done
                if future is None:
                    part = Notes(source.name)
                    tables: Iterable[pa.Table] = _tables(piece, config, part, meter.advance)
                else:
                    tables, part = future.result()
                for table in tables:
                    batcher.add(unseen.of(table))
                    tally.check(part if piece.range is None else notes)
                notes.extend(part)
                tally.check(notes)
                meter.advance(max(done_before + (piece.size or 0) - meter.done, 0))
            tally.add(notes, named=source.named)
            for companion in notes.companions:
                tally.add(companion, named=False)
        if not growing:
            tally.require_spans(", ".join(os.fspath(path) for path in paths))
        batcher.flush()
    summary = tally.summary()
    summary.spans -= unseen.spans
    summary.calls -= unseen.calls
    summary.already_stored = unseen.spans
    return summary


class _Meter:
    def __init__(self, progress: Callable[[int, int | None], None] | None, total: int | None) -> None:
        self._progress, self._total, self.done = progress, total, 0

    def advance(self, size: int) -> None:
        self.done += size
        if self._progress:
            self._progress(self.done, self._total)


def _is_small(piece: Piece) -> bool:
    """Whether its spans can come back from a worker all at once. The others are streamed here."""
    return piece.size is not None and piece.size <= reading.PIECE_BYTES


def _started(
    pieces: list[Piece], config: Config, executor: Executor | None, window: int
) -> Iterator[tuple[Piece, Any]]:
    """Each piece in order, with its future if it has one. At most `window` results wait in memory."""
    ahead: deque[tuple[Piece, Any]] = deque()
    for piece in pieces:
        ahead.append(
            (piece, executor.submit(read_piece, piece, config) if executor and _is_small(piece) else None)
        )
        if len(ahead) >= window:
            yield ahead.popleft()
    while ahead:
        yield ahead.popleft()


def _tables(piece: Piece, config: Config, notes: Notes, advance: Callable[[int], None]) -> Iterator[pa.Table]:
    return to_tables(reading.read(piece, notes, config.kept_attributes, advance), config, notes)


def read_piece(piece: Piece, config: Config) -> tuple[list[pa.Table], Notes]:
    """The unit of work that goes to another process or machine."""
    notes = Notes(piece.input.name)
    return list(_tables(piece, config, notes, lambda size: None)), notes
