"""Rewriting files as files of whole traces in order of time, with each span once."""

import math
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import feather

from tollgraph.store.best_copy import BEST_COPY_FIRST
from tollgraph.store.schema import SCHEMA
from tollgraph.store.store import BUCKET_SPANS, SpanFile, Store
from tollgraph.store.trace_index import batches, index_traces

_BEST_COPIES = f"""
    SELECT row FROM copies
    QUALIFY row_number() OVER (PARTITION BY trace_id, span_id ORDER BY {", ".join(BEST_COPY_FIRST.values())}) = 1
"""


def merged(store: Store, files: Sequence[SpanFile]) -> Iterator[pa.Table]:
    """The new files' contents. Every old file has been read before the first comes."""
    pending: list[pa.Table] = []
    for table in map(_without_repeats, _by_period(store, files)):
        if sum(map(len, pending)) + len(table) > BUCKET_SPANS and pending:
            yield _widened(pending)
        pending.append(table)
        del table
        if sum(map(len, pending)) >= BUCKET_SPANS // 2:
            yield _widened(pending)
    if pending:
        yield _widened(pending)


def _joined(tables: Iterable[pa.Table]) -> pa.Table:
    """Files of other versions may have fewer columns, or more."""
    return pa.concat_tables(tables, promote_options="permissive")


def _narrowed(table: pa.Table) -> pa.Table:
    """Most columns are empty in any one app's spans, and would take as much memory as the rest."""
    known = set(SCHEMA.names)
    return table.drop_columns(
        [n for n in table.column_names if n in known and table[n].null_count == len(table)]
    )


def _widened(tables: list[pa.Table]) -> pa.Table:
    """Empties the list, so that the spans are in memory once."""
    table = _joined([SCHEMA.empty_table(), *tables])
    tables.clear()
    return table


def _without_repeats(table: pa.Table) -> pa.Table:
    if len(table.group_by(["trace_id", "span_id"]).aggregate([])) == len(table):
        return table
    keys = _widened([table]).select(["trace_id", "span_id", "start_ns", *BEST_COPY_FIRST])
    with duckdb.connect() as connection:
        connection.register("copies", keys.append_column("row", pa.array(range(len(table)))))
        return table.take(connection.sql(_BEST_COPIES).to_arrow_table()["row"])


def _read(store: Store, files: Sequence[SpanFile]) -> pa.Table:
    parts = (
        [_narrowed(store.read(file)) for file in files[batch]] for batch in batches(files, BUCKET_SPANS // 4)
    )
    return _joined([_joined(part).combine_chunks() for part in parts])


def _by_period(store: Store, files: Sequence[SpanFile]) -> Iterator[pa.Table]:
    """Equal shares of whole traces. They are dealt out on disk, so each file is read once however shuffled."""
    spans = sum(file.spans for file in files)
    if spans <= BUCKET_SPANS:
        yield _read(store, files)
        return
    size = math.ceil(spans / math.ceil(spans / BUCKET_SPANS))
    with tempfile.TemporaryDirectory(prefix="tollgraph-") as scratch:
        pieces: dict[int, list[Path]] = {}
        with index_traces([(store, file) for file in files]) as connection:
            connection.execute(f"""
                CREATE TABLE home AS
                SELECT trace_id, (sum(spans) OVER (ORDER BY first_ns, trace_id) - spans)::BIGINT // {size} AS share
                FROM (SELECT trace_id, sum(spans) AS spans, min(first_ns) AS first_ns FROM held GROUP BY ALL)
            """)
            for load in batches(files, BUCKET_SPANS // 2):
                held = f"FROM held WHERE file >= {load.start} AND file < {load.stop}"
                homes = connection.sql(f"FROM home SEMI JOIN ({held}) USING (trace_id)").to_arrow_table()
                for share, path in _deal(_read(store, files[load]), homes, Path(scratch, str(load.start))):
                    pieces.setdefault(share, []).append(path)
        for share in sorted(pieces):
            yield _joined([feather.read_table(path, use_threads=False) for path in pieces[share]])


def _deal(table: pa.Table, homes: pa.Table, stem: Path) -> Iterator[tuple[int, Path]]:
    shares = homes["share"].take(pc.index_in(table["trace_id"], homes["trace_id"].combine_chunks()))
    for share in pc.unique(shares).to_pylist():
        path = stem.with_suffix(f".{share}")
        feather.write_feather(table.filter(pc.equal(shares, share)), path, compression="lz4")
        yield share, path
