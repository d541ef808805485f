"""JSON Lines: one value a line, in any format."""

import io
import itertools
import json
import re
from collections.abc import Iterator
from typing import BinaryIO

from tollgraph.ingest.files import streams
from tollgraph.ingest.files.json_cursor import CUT_OFF, NOT_JSON
from tollgraph.ingest.files.json_documents import documents
from tollgraph.ingest.formats import otlp_json, records, values
from tollgraph.ingest.formats.gathering import Gathering
from tollgraph.ingest.model import RawSpan
from tollgraph.ingest.notes import Notes

_OPENS_DOCUMENT = re.compile(rb"(?m)\n[{\[]\r?$")
# Few enough to be still in the processor's cache when they are translated.
_BATCH_SPANS = 32


def first_value(head: bytes) -> object:
    """One of the first lines, decoded, if this is JSON Lines. Otherwise None."""
    lines = [line for line in head.lstrip().split(b"\n", 20)[:20] if line.strip()]
    if (
        not lines
        or lines[0].rstrip().endswith((b"[", b"{", b","))
        or _OPENS_DOCUMENT.search(head, 0, 1 << 20)
    ):
        return None
    for line in lines:
        if line.startswith((b"{", b"[")) and line.rstrip().endswith((b"}", b"]")):
            try:
                return values.parse_json(line)
            except ValueError:
                continue
    return None


def read(
    file: BinaryIO, notes: Notes, gathering: Gathering, growing: bool = False
) -> Iterator[list[RawSpan]]:
    while line := file.readline(streams.MAX_RECORD_BYTES + 1):
        notes.line += 1
        if len(line) > streams.MAX_RECORD_BYTES:
            notes.skip(streams.TOO_LARGE)
            while line and not line.endswith(b"\n"):
                line = file.readline(streams.CHUNK_BYTES)
        elif (
            b"resourceSpans" in line[:32] and (spans := otlp_json.decode_clean(line, notes.skip)) is not None
        ):
            notes.recognised = True
            while batch := list(itertools.islice(spans, _BATCH_SPANS)):
                yield batch
        elif line.strip():
            try:
                value = parse_line(line)
            except ValueError as error:
                if line.endswith(b"\n"):
                    notes.skip(values.TOO_DEEP if str(error) == values.TOO_DEEP else NOT_JSON)
                elif not growing:
                    notes.skip(CUT_OFF)
            else:
                yield from records.read(value, notes, gathering)


def is_comment(line: str) -> bool:
    return line.startswith(("#", "//", "```"))


def parse_line(line: bytes) -> object:
    text = line.decode(errors=streams.WINDOWS_FALLBACK).strip("\ufeff\x1e\0, \t\r\n")
    try:
        return values.parse_json(text) if text and not is_comment(text) else []
    except json.JSONDecodeError:
        # A stray comma, or several values on a line after files were joined, loses nothing.
        if not (text.startswith("{") and text.endswith("}")):
            raise
        notes = Notes("")
        found = list(documents(io.StringIO(text), notes))
        if notes.skipped:
            raise
        return found
