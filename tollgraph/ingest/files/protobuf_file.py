"""Files of binary OTLP: export requests end to end, or each after its length, as the Collector writes."""

import io
from collections.abc import Iterator
from typing import BinaryIO

from tollgraph.ingest.files import streams
from tollgraph.ingest.files.json_cursor import CUT_OFF
from tollgraph.ingest.formats import otlp_json
from tollgraph.ingest.model import RawSpan
from tollgraph.ingest.notes import Notes

_FIELD_1, _FIELD_2 = b"\x0a", b"\x12"
_LOST = "; the rest of the file is lost"
# A request holds resources, which hold scopes, which hold spans.
_LEVELS_ABOVE_SPANS = 2


def is_plain(head: bytes) -> bool:
    """Text can start with a newline too, but never holds the second field's tag."""
    return head.startswith(_FIELD_1) and _FIELD_2 in head[:1024]


def is_framed(head: bytes) -> bool:
    is_length = 0 < int.from_bytes(head[:4]) <= streams.MAX_RECORD_BYTES
    return is_length and (is_plain(head[4:1028]) or head.startswith((streams.ZSTD, b'{"'), 4))


def read_plain(file: BinaryIO, notes: Notes) -> Iterator[list[RawSpan]]:
    """Requests end to end are one long request, and each of its resources is a request too."""
    notes.unit, notes.recognised = "message", True
    while tag := file.read(1):
        notes.line += 1
        size = _read_varint(file)
        if tag != _FIELD_1:
            notes.skip(f"this is not OTLP protobuf{_LOST}")
            return
        if size > streams.MAX_RECORD_BYTES:
            notes.skip(streams.TOO_LARGE + _LOST)
            return
        body = file.read(size)
        yield from _decode(tag + _varint(size) + body, len(body) < size or not size, notes)


def read_framed(file: BinaryIO, notes: Notes) -> Iterator[list[RawSpan]]:
    notes.unit, notes.recognised = "message", True
    while prefix := file.read(4):
        notes.line += 1
        size = int.from_bytes(prefix)
        if size > streams.MAX_RECORD_BYTES:
            notes.skip(streams.TOO_LARGE + _LOST)
            return
        packed = file.read(size)
        body, _ = streams.peek(streams.decompressed(iter([packed]), notes), streams.MAX_RECORD_BYTES + 1)
        notes.broken = None
        if len(body) > streams.MAX_RECORD_BYTES:
            notes.skip(streams.TOO_LARGE)
        elif size and not body:
            notes.skip(CUT_OFF if len(packed) < size else "this message cannot be decompressed")
        else:
            yield from _decode(body, len(packed) < size or len(prefix) < 4, notes)


def _decode(body: bytes, cut_off: bool, notes: Notes) -> Iterator[list[RawSpan]]:
    from tollgraph.ingest.formats import otlp_protobuf  # slow to import, and most files are text

    if cut_off:
        notes.skip(CUT_OFF)
        body = _whole_fields(body, _LEVELS_ABOVE_SPANS)
    try:
        yield (otlp_json if body.startswith(b"{") else otlp_protobuf).decode(body, notes.skip)
    except ValueError as error:
        notes.skip(f"this message is unreadable: {error}")


def _whole_fields(message: bytes, levels: int) -> bytes:
    """A message that was cut off, closed after its last whole span."""
    file = io.BytesIO(message)
    while True:
        start = file.tell()
        tag, size = file.read(1), _read_varint(file)
        body = file.read(min(size, len(message)))
        if tag not in (_FIELD_1, _FIELD_2) or not body:
            if tag == _FIELD_1 and not size and file.tell() < len(message):
                continue  # an empty resource or scope
            return message[:start]
        if len(body) < size:
            kept = _whole_fields(body, levels - 1) if levels else b""
            return message[:start] + (tag + _varint(len(kept)) + kept if kept else b"")


def _read_varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 70, 7):
        byte = int.from_bytes(file.read(1))
        number |= (byte & 0x7F) << shift
        if byte < 0x80:
            break
    return number


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
