"""Removing old traces.

A prune takes effect in one step, when its cutoff is written. From then on readers leave its traces out of
the files that still hold them, and whoever comes next may finish the deleting. A trace goes only if all of
its spans started before the cutoff, which stays true however much of it has been deleted.
"""

import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from pydantic import BaseModel

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.store.incoming import copy_unread, take_in
from tollgraph.store.store import Prune, Store
from tollgraph.store.trace_index import StoredFile, index_traces, label_files, with_files

if TYPE_CHECKING:
    import pyarrow as pa


class Pruning(BaseModel, defer_build=True):
    cutoff: datetime
    dry_run: bool
    traces: int
    spans: int  # as stored, so one that was imported twice may count twice
    traces_kept: int


def _failures() -> tuple[type[Exception], ...]:
    arrow = sys.modules.get("pyarrow")  # It cannot have failed unless it was imported.
    return OSError, duckdb.Error, *([arrow.ArrowException] if arrow else [])


@contextmanager
def changing(store: Store, verb: str) -> Iterator[None]:
    store.check_format()  # A newer version may have taken the store over since it was opened.
    try:
        yield
    except _failures() as error:
        raise TollgraphError(
            f"Cannot {verb} the store {store.location}: {getattr(error, 'strerror', None) or error}.\n"
            "Fix that and run it again. No span was lost or will count twice."
        ) from error


def prune(store: Store, cutoff: datetime, config: Config, *, dry_run: bool = False) -> Pruning:
    cutoff_s = max(int(cutoff.timestamp()), 0)
    with changing(store, "prune"):
        if not dry_run:
            take_in(store, config)
        with _with_unread(store, config) as stores:
            traces, spans, kept = with_files(stores, lambda files: _count(files, cutoff_s))
        if not dry_run:
            if traces:
                _announce(store, cutoff_s)
            finish_prunes(store, config)
    moment = datetime.fromtimestamp(cutoff_s, UTC)
    return Pruning(cutoff=moment, dry_run=dry_run, traces=traces, spans=spans, traces_kept=kept)


@contextmanager
def _with_unread(store: Store, config: Config) -> Iterator[list[Store]]:
    """The end of a trace may be in a file that an app is still writing."""
    with tempfile.TemporaryDirectory(prefix="tollgraph-") as scratch:
        yield [store, copy_unread(store, Path(scratch), config)[0]]


def _count(files: Sequence[StoredFile], cutoff_s: int) -> tuple[int, int, int]:
    with index_traces(files) as connection:
        return connection.execute(f"""
            SELECT count(*) FILTER (is_old), coalesce(sum(spans) FILTER (is_old), 0), count(*) FILTER (NOT is_old)
            FROM (
                SELECT max(last_ns) // 1_000_000_000 < {cutoff_s} AS is_old, sum(spans) AS spans
                FROM held GROUP BY trace_id
            )
        """).fetchall()[0]


def _announce(store: Store, cutoff_s: int) -> None:
    before = prunes = store.prunes()
    # Files name only the last prune, so one that was overtaken while it was written is written again.
    while prunes[-1:] == before[-1:] or prunes[-1].cutoff_s < cutoff_s:
        number = max([time.time_ns(), *(earlier.number + 1 for earlier in prunes)])
        store.folder.write(Prune(number, cutoff_s).name, b"")
        prunes = store.prunes()
    for earlier in prunes[:-1]:
        if earlier.cutoff_s <= prunes[-1].cutoff_s:
            store.folder.delete(earlier.name)


def survivors(files: Sequence[StoredFile]) -> Iterator[tuple[StoredFile, "pa.Table | None"]]:
    """Each file that a prune has yet to reach, with the spans that stay. Those with none come first."""
    waiting = [index for index, (_, file) in enumerate(files) if file.cutoff_s]
    if not waiting:
        return
    import pyarrow.compute as pc

    for index in waiting:  # A damaged file is never deleted, nor trusted to say which traces are old.
        store, file = files[index]
        store.check(file)
    with index_traces(files) as connection:
        label_files(connection, "cutoff_s", [file.cutoff_s for _, file in files])
        connection.execute("""
            CREATE TABLE staying AS
            SELECT file, trace_id
            FROM held
            JOIN label USING (file)
            JOIN (SELECT trace_id, max(last_ns) AS latest_ns FROM held GROUP BY trace_id) USING (trace_id)
            WHERE cutoff_s > 0 AND latest_ns // 1_000_000_000 >= cutoff_s
        """)
        mixed = {index for (index,) in connection.execute("SELECT DISTINCT file FROM staying").fetchall()}
        yield from ((files[index], None) for index in waiting if index not in mixed)
        for index in sorted(mixed):
            store, file = files[index]
            traces = connection.sql(f"SELECT trace_id FROM staying WHERE file = {index}").to_arrow_table()
            table = store.read(file)
            yield files[index], table.filter(pc.is_in(table["trace_id"], traces["trace_id"].combine_chunks()))


def finish_prunes(store: Store, config: Config) -> None:
    """Delete what readers already leave out."""

    def delete(files: list[StoredFile]) -> None:
        for (holder, file), table in survivors(files):
            if holder is not store:
                continue
            if table is None:
                store.folder.delete(file.name)  # It needs no room, and makes some.
            else:
                store.after(file.listed_after).add(table)
                store.remove([file])

    if store.prunes() and any(file.cutoff_s for file in store.files()):
        with _with_unread(store, config) as stores:
            with_files(stores, delete)


def without_pruned(files: Sequence[StoredFile], scratch: Store) -> list[StoredFile]:
    """The files as they will be once every prune has finished. What that changes is written to `scratch`."""
    rewritten = [scratch.add(table) for _, table in survivors(files) if table is not None]
    return [stored for stored in files if not stored[1].cutoff_s] + [(scratch, f) for f in rewritten if f]
