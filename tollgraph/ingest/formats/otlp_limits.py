"""How much one export request may hold. Decoded, two bytes of it can take hundreds, so it is counted first."""

import functools
from collections import Counter
from typing import TYPE_CHECKING

from tollgraph.ingest.formats.values import TOO_DEEP

if TYPE_CHECKING:
    from google.protobuf.descriptor import Descriptor

RESOURCES, SCOPES, SPANS, EVENTS, FIELDS = "resources", "scopes", "spans", "events and links", "fields"
LIMITS = {RESOURCES: 100_000, SCOPES: 100_000, SPANS: 100_000, EVENTS: 500_000, FIELDS: 5_000_000}
NOT_PROTOBUF = "it is not valid OTLP protobuf"

_KINDS = {"ResourceSpans": RESOURCES, "ScopeSpans": SCOPES, "Span": SPANS, "Event": EVENTS, "Link": EVENTS}
_VARINT, _FIXED_64, _SIZED, _FIXED_32 = 0, 1, 2, 5
_SMALLEST_FIELD_BYTES = 2
# The last three start the escapes by which a JSON string can spell the first three.
_JSON_MARKS = (b",", b"[", b"{", rb"\u002", rb"\u005", rb"\u007")

# By a field's tag: the limit that its messages count towards, and their own layout.
_Layout = dict[int, tuple[str | None, "_Layout"]]


class TooMany(Exception):
    """Not a ValueError, which would cost only one span."""

    def __init__(self, kind: str) -> None:
        super().__init__(f"more than {LIMITS[kind]:,} {kind}")


def _layout(message: "Descriptor", known: dict[str, _Layout], leave_out: str = "") -> _Layout:
    if message.full_name not in known:
        layout = known[message.full_name] = {}
        for field in message.fields:
            if (inner := field.message_type) and inner.name != leave_out:
                layout[field.number << 3 | _SIZED] = _KINDS.get(inner.name), _layout(inner, known, leave_out)
    return known[message.full_name]


@functools.cache
def _request_layout(leave_out: str) -> _Layout:
    # Slow to import, and most files are text.
    from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

    return _layout(ExportTraceServiceRequest.DESCRIPTOR, {}, leave_out)


class Tally:
    """The counts of one request. Each method raises TooMany as soon as one passes its limit."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()

    def add(self, kind: str, count: int) -> None:
        self._counts[kind] += count
        if self._counts[kind] > LIMITS[kind]:
            raise TooMany(kind)

    def add_json_fields(self, body: bytes) -> None:
        """Each follows a bracket or a comma. Those in text count too, since JSON in an attribute is decoded."""
        if len(body) > LIMITS[FIELDS]:
            self.add(FIELDS, sum(map(body.count, _JSON_MARKS)))

    def add_protobuf(self, body: bytes) -> None:
        """Raises ValueError if it cannot be counted. What is too short to pass a limit is not looked into."""
        self.add_json_fields(body)
        most_fields = len(body) // _SMALLEST_FIELD_BYTES
        if most_fields <= min(LIMITS.values()):
            return
        layout = _request_layout(leave_out="" if most_fields > LIMITS[FIELDS] else "KeyValue")
        try:
            self._walk(body, 0, len(body), layout, LIMITS[FIELDS])
        except IndexError:
            raise ValueError(NOT_PROTOBUF) from None
        except RecursionError:
            raise ValueError(TOO_DEEP) from None

    def _walk(self, body: bytes, at: int, end: int, layout: _Layout, room: int) -> int:
        """Gives the room for fields that is left after this message."""
        while at < end:
            room -= 1
            if room < 0:
                raise TooMany(FIELDS)
            tag = body[at]
            at += 1
            if tag > 127:
                tag, at = _varint(body, at - 1)
            wire_type = tag & 7
            if wire_type == _SIZED:
                size = body[at]
                at += 1
                if size > 127:
                    size, at = _varint(body, at - 1)
                if tag in layout:
                    kind, inner = layout[tag]
                    if kind:
                        self.add(kind, 1)
                    if size:
                        room = self._walk(body, at, at + size, inner, room)
                at += size
            elif wire_type == _VARINT:
                at = at + 1 if body[at] < 128 else _varint(body, at)[1]
            elif wire_type == _FIXED_64:
                at += 8
            elif wire_type == _FIXED_32:
                at += 4
            else:
                raise ValueError(NOT_PROTOBUF)
        if at > end:
            raise ValueError(NOT_PROTOBUF)
        return room


def _varint(body: bytes, at: int) -> tuple[int, int]:
    """The number that starts here, and where it ends."""
    number = 0
    for shift in range(0, 70, 7):
        byte = body[at]
        at += 1
        number |= (byte & 127) << shift
        if byte < 128:
            return number, at
    raise ValueError(NOT_PROTOBUF)
