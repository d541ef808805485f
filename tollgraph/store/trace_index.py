"""Finding out which traces are in which files, while other processes replace those files."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import duckdb

from tollgraph.model.errors import TollgraphError
from tollgraph.store.folder import LocalFolder
from tollgraph.store.store import SpanFile, Store

StoredFile = tuple[Store, SpanFile]
T = TypeVar("T")

_TRIES = 50
_FETCHES = 8
_SPANS_AT_ONCE = 1_000_000
# Each file's table costs tens of kilobytes however few its rows.
_FILES_AT_ONCE = 256


def list_files(stores: Sequence[Store]) -> list[StoredFile]:
    return [(store, file) for store in stores for file in store.files()]


def with_files(stores: Sequence[Store], work: Callable[[list[StoredFile]], T]) -> T:
    """Do work on the stores' files, and do it again if it fails after one of them was replaced."""
    for _ in range(_TRIES):
        files = list_files(stores)
        try:
            return work(files)
        except (OSError, duckdb.Error, TollgraphError):
            if set(files) <= set(list_files(stores)):
                raise
    raise TollgraphError("The store's files kept changing while they were read. Try again.")


@contextmanager
def naming_damage(files: Sequence[StoredFile]) -> Iterator[None]:
    """DuckDB's error for a damaged file does not always say which, or that a file is the cause."""
    try:
        yield
    except duckdb.Error:
        for store, file in files:
            store.read(file)
        raise


def read_columns(
    connection: duckdb.DuckDBPyConnection, files: Sequence[StoredFile], columns: Sequence[str]
) -> duckdb.DuckDBPyRelation:
    """These columns of each span, and its file's index. Of a remote file, only they are fetched."""
    if all(isinstance(store.folder, LocalFolder) for store, _ in files):
        paths = [str(store.path(file)) for store, file in files]
        return connection.read_parquet(paths, hive_partitioning=False).select(
            ", ".join(["file_index", *columns])
        )

    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa

    def fetch(index: int) -> pa.Table:
        store, file = files[index]
        table = store.read(file, columns)
        return table.append_column("file_index", pa.repeat(index, len(table)))

    with ThreadPoolExecutor(_FETCHES) as fetchers:
        return connection.from_arrow(pa.concat_tables(fetchers.map(fetch, range(len(files)))))


def batches(files: Sequence[SpanFile], most_spans: int) -> Iterator[slice]:
    """Cuts a list of files into parts that fit in memory."""
    first = spans = 0
    for index, file in enumerate(files):
        if spans and (spans + file.spans > most_spans or index - first >= _FILES_AT_ONCE):
            yield slice(first, index)
            first, spans = index, 0
        spans += file.spans
    if files:
        yield slice(first, len(files))


@contextmanager
def index_traces(files: Sequence[StoredFile]) -> Iterator[duckdb.DuckDBPyConnection]:
    """A database whose table `held` has a row for each file (by its index) and trace. It spills to disk."""
    with (
        tempfile.TemporaryDirectory(prefix="tollgraph-") as spill,
        duckdb.connect(config={"temp_directory": spill, "memory_limit": "512MB", "threads": 2}) as connection,
    ):
        connection.execute("SET enable_progress_bar = false")
        connection.execute(
            "CREATE TABLE held (file INT, trace_id VARCHAR, spans BIGINT, first_ns BIGINT, last_ns BIGINT)"
        )
        for batch in batches([file for _, file in files], _SPANS_AT_ONCE):
            sums = f"file_index + {batch.start}, trace_id, count(*), min(start_ns), max(start_ns)"
            with naming_damage(files[batch]):
                starts = read_columns(connection, files[batch], ["trace_id", "start_ns"])
                starts.aggregate(sums, "file_index, trace_id").insert_into("held")
        yield connection


def label_files(connection: duckdb.DuckDBPyConnection, column: str, values: Sequence[int]) -> None:
    """Make a table `label` that gives each indexed file a number."""
    connection.execute(
        f"CREATE OR REPLACE TABLE label AS SELECT unnest(range(len($1))) AS file, unnest($1::BIGINT[]) AS {column}",
        [list(values)],
    )
