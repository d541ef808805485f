"""Recognising a file by its content, and reading its spans."""

import re
import sqlite3
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any, BinaryIO

from tollgraph.ingest.files import csv_file, json_lines, parquet_file, protobuf_file, sessions, streams
from tollgraph.ingest.files.inputs import Input, cannot_read
from tollgraph.ingest.files.json_documents import WHOLE_CHARS, documents
from tollgraph.ingest.files.streams import Chunks
from tollgraph.ingest.formats import call_columns, langsmith, records, values
from tollgraph.ingest.formats.gathering import Gathering
from tollgraph.ingest.model import RawSpan
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

Batches = Iterator[list[RawSpan]]

PIECE_BYTES = 8 << 20
# Small enough to stay in the processor's cache, and to need no fresh memory.
_RANGE_CHUNK_BYTES = 1 << 16
# A file that holds one of these is traces, however damaged.
_TRACE_KEYS = re.compile(rb'"(resourceSpans|traceI[dD]|span_id|instrumentationLibrarySpans)"\s*:')
_JSON_OBJECT = re.compile(rb'\{\s*"')
_NODE_CONSOLE = re.compile(rb"\n +traceId: '")


@dataclass(frozen=True)
class Piece:
    """A file, the lines that start within a range of its bytes, or the files of one session."""

    input: Input
    range: tuple[int, int] | None = None
    growing: bool = False
    companions: tuple[Input, ...] = ()

    @property
    def size(self) -> int | None:
        if self.companions:
            return sum(source.size or 0 for source in (self.input, *self.companions))
        return self.range[1] - self.range[0] if self.range else self.input.size


def plan(inputs: Sequence[Input], growing: bool = False) -> list[Piece]:
    """The pieces that can be read apart."""
    planned = []
    for first, *others in [[source] for source in inputs] if growing else sessions.sessions_of(inputs):
        planned += [Piece(first, companions=tuple(others))] if others else pieces(first, growing)
    return planned


def pieces(source: Input, growing: bool = False) -> list[Piece]:
    """Cut up a large file if its lines can be read apart."""
    size = source.size or 0
    if size > PIECE_BYTES:
        try:
            with source.open() as file:
                head, _ = _text_head(_chunks(file))
        except OSError as error:
            raise cannot_read(source.name, error) from error
        if head.startswith(b'{"') and (value := json_lines.first_value(head)):
            record = values.folded(value)
            needs_others = call_columns.matches(record) or langsmith.matches(record)
            if not needs_others and any(records.read(value, Notes(""))):
                starts = range(0, size, PIECE_BYTES)
                return [Piece(source, (at, min(at + PIECE_BYTES, size)), growing) for at in starts]
    return [Piece(source, None, growing)]


def read(piece: Piece, notes: Notes, keep: Collection[str], advance: Callable[[int], None]) -> Batches:
    """`keep` names the extra columns to take from a table. `advance` is told of each read's size."""
    try:
        with closing(Gathering(notes, keep, piece.input.changed_ns)) as gathering:
            yield from _read_file(piece, notes, gathering, advance)
            for source in piece.companions:
                notes.companions.append(Notes(source.name))
                yield from _read_file(Piece(source), notes.companions[-1], gathering, advance)
            lines_read = notes.line
            yield from gathering.spans()
            notes.line = lines_read
    except sqlite3.Error as error:
        raise TollgraphError(f"Cannot sort {notes.name}: {error}. Set TMPDIR to a disk with room.") from error


def _read_file(piece: Piece, notes: Notes, gathering: Gathering, advance: Callable[[int], None]) -> Batches:
    gathering.begin_file(sessions.about(piece.input))
    try:
        with piece.input.open() as file:
            if piece.range:
                lines = streams.as_file(_line_range(file, *piece.range))
                yield from _read_lines(lines, notes, gathering, piece.growing)
            elif piece.growing:
                yield from _read_lines(file, notes, gathering, growing=True)
            elif piece.input.size and file.read(4) == parquet_file.MAGIC:
                yield from _records(parquet_file.rows(file, notes), notes, gathering)
            else:
                if piece.input.size:
                    file.seek(0)
                yield from _read_bytes(streams.decompressed(_chunks(file, advance), notes), notes, gathering)
    except OSError as error:
        raise cannot_read(notes.name, error) from error


def _chunks(file: BinaryIO, advance: Callable[[int], None] | None = None) -> Chunks:
    while chunk := file.read(streams.CHUNK_BYTES):
        if advance:
            advance(len(chunk))
        yield chunk


def _line_range(file: BinaryIO, start: int, end: int) -> Chunks:
    if start:
        file.seek(start - 1)
        line = b""
        while file.tell() < end and not line.endswith(b"\n") and (line := file.readline(streams.CHUNK_BYTES)):
            pass
    chunk = b"\n"
    while (left := end - file.tell()) > 0 and (chunk := file.read(min(left, _RANGE_CHUNK_BYTES))):
        yield chunk
    while not chunk.endswith(b"\n") and (chunk := file.readline(streams.CHUNK_BYTES)):
        yield chunk


def _read_bytes(chunks: Chunks, notes: Notes, gathering: Gathering) -> Batches:
    head, chunks = streams.peek(chunks, 2048)
    if head.startswith(parquet_file.MAGIC):
        with tempfile.TemporaryFile() as file:  # Parquet is read from its end.
            file.writelines(chunks)
            yield from _records(parquet_file.rows(file, notes), notes, gathering)
    elif protobuf_file.is_plain(head):
        yield from protobuf_file.read_plain(streams.as_file(chunks), notes)
    elif protobuf_file.is_framed(head):
        yield from protobuf_file.read_framed(streams.as_file(chunks), notes)
    else:
        yield from _read_text(streams.as_utf8(chunks), notes, gathering)


def _text_head(chunks: Chunks) -> tuple[bytes, Chunks]:
    """Enough to hold two lines, unless the first is a whole large document."""
    head, chunks = streams.peek(chunks, streams.CHUNK_BYTES)
    size = streams.CHUNK_BYTES
    while size <= len(head) < WHOLE_CHARS and head.lstrip().count(b"\n") < 2:
        size = 2 * len(head)
        head, chunks = streams.peek(chunks, size)
    return head, chunks


def _read_text(chunks: Chunks, notes: Notes, gathering: Gathering) -> Batches:
    head, chunks = _text_head(chunks)
    if not head.strip():
        notes.instead = "is empty"
    elif head[:512].count(0) > 4 and not head.lstrip().startswith(b"{"):
        notes.instead = "is a binary file. Unpack an archive first, and save a spreadsheet as CSV"
    elif header := csv_file.find_header(head, notes):
        notes.recognised, gathering.calls.numbers.usual_mark = True, "," if header.separator == ";" else "."
        yield from _records(csv_file.rows(streams.as_text(chunks), header, notes), notes, gathering)
    elif _NODE_CONSOLE.search(head, 0, streams.CHUNK_BYTES):
        notes.instead = "is Node.js console output, which is not JSON. Export OTLP to `tollgraph serve`"
    elif head.lstrip().startswith((b"{", b"[")) or _JSON_OBJECT.search(head):
        notes.contents.clear()
        notes.recognised = bool(_TRACE_KEYS.search(head, 0, streams.CHUNK_BYTES))
        if json_lines.first_value(head) is None:
            yield from _records(documents(streams.as_text(chunks), notes), notes, gathering)
        else:
            yield from _read_lines(streams.as_file(chunks), notes, gathering)


def _read_lines(file: BinaryIO, notes: Notes, gathering: Gathering, growing: bool = False) -> Batches:
    return json_lines.read(streams.checked_lines(file, notes), notes, gathering, growing)


def _records(found: Iterable[Any], notes: Notes, gathering: Gathering) -> Batches:
    for value in found:
        yield from records.read(value, notes, gathering)
