"""Turning a stream of raw spans into store files of the right size."""

import functools
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, Self

import pyarrow as pa

from tollgraph.config.schema import Config
from tollgraph.ingest.formats import values
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.ingest.notes import Notes
from tollgraph.ingest.prompt_origins import OriginMeasurer
from tollgraph.ingest.translate import Translator
from tollgraph.model.errors import TollgraphError
from tollgraph.store.schema import SCHEMA, to_table
from tollgraph.store.store import BUCKET_SPANS, Store

_TABLE_SPANS = 20_000
# Each table costs tens of kilobytes however few its rows.
_MAX_TABLES = 256
# Layouts take the most memory, here and in a profile. A file with this much of them is full at a quarter of the
# spans, from which size it is profiled alone.
_MAX_LAYOUT_BYTES = 10 << 20


def to_tables(batches: Iterable[list[RawSpan]], config: Config, notes: Notes) -> Iterator[pa.Table]:
    spans_of = Translator(config).spans_of
    origins = OriginMeasurer()
    spans: list[Span] = []
    for batch in batches:
        for raw in batch:
            try:
                found = spans_of(raw)
            except values.MALFORMED as error:
                notes.skip(values.bad_span(error, f"{raw.span_id:016x}"))
                continue
            spans += found
            origins.see(raw, found[0])
            for span in found:
                notes.calls += span.role == "call"
            if not notes.calls:
                _describe(raw, found[0], notes)
        if len(spans) >= _TABLE_SPANS:
            final, spans = origins.split(spans)
            notes.spans += len(final)
            yield to_table(final)
    origins.finish()
    if spans:
        notes.spans += len(spans)
        yield to_table(spans)


def _describe(raw: RawSpan, span: Span, notes: Notes) -> None:
    notes.has_usage |= span.input_tokens is not None
    if notes.described < 1000:
        notes.described += 1
        notes.saw("spans named", raw.name)
        notes.saw("the services", span.service)
        notes.saw("the instrumentations", span.scope)


def _sharing_nulls(table: pa.Table) -> pa.Table:
    """Most columns are empty, and Arrow gives each of them the memory of a full one."""
    nulls = functools.cache(lambda kind: pa.nulls(len(table), kind))
    columns = [nulls(column.type) if column.null_count == len(table) else column for column in table.columns]
    return pa.Table.from_arrays(columns, schema=table.schema)


class Batcher:
    """Writes full files as they fill, and the rest on `flush`. With `hold`, nothing is stored before then."""

    def __init__(self, store: Store, *, hold: bool = False) -> None:
        self._store, self._hold = store, hold
        self._tables: list[pa.Table] = []
        self._held: BinaryIO | None = None
        self._files = ExitStack()
        self.waiting = self._layout_bytes = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._files.close()

    def add(self, table: pa.Table) -> None:
        self._tables.append(_sharing_nulls(table))
        self.waiting += table.num_rows
        if len(self._tables) > _MAX_TABLES:
            self._tables = [pa.concat_tables(self._tables).combine_chunks()]
        self._layout_bytes += table["layout"].nbytes
        while self.waiting >= (BUCKET_SPANS // 4 if self._layout_bytes > _MAX_LAYOUT_BYTES else BUCKET_SPANS):
            whole = pa.concat_tables(self._tables)
            rest = whole.slice(BUCKET_SPANS) if len(whole) > BUCKET_SPANS else SCHEMA.empty_table()
            self._tables, self.waiting, self._layout_bytes = [rest], len(rest), rest["layout"].nbytes
            with self.writing():
                (self._set_aside if self._hold else self._store.add)(whole.slice(0, BUCKET_SPANS))
            del whole
            pa.default_memory_pool().release_unused()

    def flush(self) -> None:
        with self.writing():
            if self._held:
                end = self._held.tell()
                self._held.seek(0)
                while self._held.tell() < end:
                    self._store.add(pa.ipc.open_stream(self._held).read_all())
                self._held = None
            if self.waiting:
                self._store.add(pa.concat_tables(self._tables))
        self._tables, self.waiting, self._layout_bytes = [], 0, 0
        pa.default_memory_pool().release_unused()  # A report may go on in this process.

    def _set_aside(self, table: pa.Table) -> None:
        self._held = self._held or self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        with pa.ipc.new_stream(self._held, SCHEMA, options=pa.ipc.IpcWriteOptions(compression="zstd")) as out:
            out.write_table(table)

    @contextmanager
    def writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise TollgraphError(
                f"Cannot write to the store {self._store.location}: {error.strerror or error}.\n"
                "Fix that and import again. No span will count twice."
            ) from error
