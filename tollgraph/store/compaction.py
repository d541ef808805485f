"""Keeping a store's files few and their traces whole.

New files are written before the old ones are removed, and only files that were read are removed. So any
number of compactions may run, or die, at once: the worst that they leave is a span in two files.
"""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import duckdb
from pydantic import BaseModel

from tollgraph.config.schema import Config
from tollgraph.model.conventions import INCOMING_FOLDER
from tollgraph.model.errors import TollgraphError
from tollgraph.store.folder import sweep_drafts
from tollgraph.store.retention import changing, finish_prunes
from tollgraph.store.store import BUCKET_SPANS, SPANS_FOLDER, SpanFile, Store
from tollgraph.store.trace_index import StoredFile, index_traces, label_files, with_files

# Routine compaction waits for this many small files, and looks at only this many of the newest large ones.
ROUTINE_SMALL_FILES = 32
_ROUTINE_LARGE_FILES = 8
# A large file is rewritten only if other files hold this much of its traces.
_OVERLAP_SHARE = 0.1


class Compaction(BaseModel, defer_build=True):
    files_read: int = 0
    files_written: int = 0
    spans: int = 0
    repeated_spans: int = 0


def compact(store: Store, config: Config, *, routine: bool = False) -> Compaction:
    """`routine` does only what is overdue, at a cost that does not grow with the store."""
    with changing(store, "compact"):
        sweep_drafts(store.folder.home)
        sweep_drafts(store.folder.home / SPANS_FOLDER)
        sweep_drafts(store.folder.home / INCOMING_FOLDER, "dropped-*.tmp")
        finish_prunes(store, config)
        return with_files([store], lambda files: _compact(store, files, routine))


def tidy(store: Store, config: Config) -> None:
    """Routine compaction on the way to something else, which a read-only or full store must not stop."""
    with suppress(TollgraphError):
        compact(store, config, routine=True)


def safe_from_compaction(files: Sequence[StoredFile], scratch: Path) -> list[StoredFile]:
    """The same files, with copies in place of those that compaction is likely to take away."""
    copies = Store(scratch)
    (scratch / SPANS_FOLDER).mkdir(parents=True, exist_ok=True)
    for store, file in files:
        if not is_settled(file) and not (scratch / file.name).exists():
            shutil.copyfile(store.path(file), scratch / "draft").replace(scratch / file.name)
    return [(store if is_settled(file) else copies, file) for store, file in files]


def is_settled(file: SpanFile) -> bool:
    """Whether it is large enough for compaction to leave it as it is."""
    return file.spans >= BUCKET_SPANS // 2


def _compact(store: Store, listed: list[StoredFile], routine: bool) -> Compaction:
    files = [file for _, file in listed if not file.cutoff_s]
    small = [file for file in files if not is_settled(file)]
    large = [file for file in files if is_settled(file)]
    if routine:
        if len(small) < ROUTINE_SMALL_FILES:
            return Compaction()
        store.remove([])  # A store that is read-only says so now, before the work.
        small, large = _due(small), large[-_ROUTINE_LARGE_FILES:]
    chosen = sorted([*small, *_overlapping(store, large, small)])
    if len(chosen) < 2:
        return Compaction()
    return _rewrite(store, chosen)


def _rewrite(store: Store, chosen: list[SpanFile]) -> Compaction:
    import pyarrow as pa

    from tollgraph.store.merging import merged

    result = Compaction(files_read=len(chosen))
    for table in merged(store, chosen):
        if not result.files_written and not set(chosen) <= set(store.files()):
            raise FileNotFoundError("another compaction was quicker")
        store.after(chosen[0].listed_after).add(table)
        result.files_written += 1
        result.spans += len(table)
        del table  # before the next is read
    store.remove(chosen)
    pa.default_memory_pool().release_unused()  # A receiver or a report goes on in this process.
    result.repeated_spans = sum(file.spans for file in chosen) - result.spans
    return result


def _due(small: Sequence[SpanFile]) -> list[SpanFile]:
    """A file waits until the smaller ones match it, so a span is rewritten only when its file can double."""
    files = sorted(small, key=lambda file: file.spans)
    spans = sum(file.spans for file in files)
    while files and 2 * files[-1].spans > spans:
        spans -= files.pop().spans
    return files


def _overlapping(store: Store, large: Sequence[SpanFile], small: Sequence[SpanFile]) -> list[SpanFile]:
    """The large files that share much with the others to be rewritten, as after importing twice."""
    if not large or len(large) + len(small) < 2:
        return []
    with index_traces([(store, file) for file in (*large, *small)]) as connection:
        label_files(connection, "size", [file.spans for file in large])
        while _drop_settled(connection):
            pass
        left = connection.execute("SELECT file FROM label SEMI JOIN held USING (file)").fetchall()
    return [large[index] for (index,) in left]


def _drop_settled(connection: duckdb.DuckDBPyConnection) -> int:
    dropped: int = connection.execute(f"""
        DELETE FROM held WHERE file IN (
            SELECT file
            FROM held
            JOIN label USING (file)
            JOIN (SELECT trace_id, sum(spans) AS total FROM held GROUP BY trace_id) USING (trace_id)
            GROUP BY file, size
            HAVING sum(least(spans, total - spans)) <= {_OVERLAP_SHARE} * size
        )
    """).fetchall()[0][0]
    return dropped
