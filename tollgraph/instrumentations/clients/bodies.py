"""Reads an httpx response as its bytes pass to the app, so it does not matter how the app reads them."""

import base64
import copy
import struct
from typing import Any

import msgspec

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.streams import WatchedAsyncStream, WatchedStream
from tollgraph.providers.tool_calls import NAME_MARKER
from tollgraph.tracer.guard import contained

# A longer event goes unread, and its usage stays unknown.
_MAX_EVENT_BYTES = 32 << 20
_NEWLINE = ord("\n")


def parsed(data: str | bytes | bytearray) -> Any:
    try:
        return msgspec.json.decode(data)
    except (ValueError, RecursionError):
        return None


class _Document:
    """One JSON value."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._pending = bytearray()

    def feed(self, data: bytes) -> None:
        if len(self._pending) < _MAX_EVENT_BYTES:
            self._pending += data

    def finish(self) -> None:
        self._exchange.see(parsed(self._pending))
        self._pending.clear()


class _Lines:
    """Server-sent events or JSON Lines. Most of a stream is passed over, since only usage and tool calls are needed."""

    __slots__ = ("_exchange", "_marker", "_may_call", "_passed_over", "_pending", "_skimming")

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._marker = exchange.api.usage_marker
        self._may_call = exchange.tool_calls is not None
        self._pending = bytearray()
        self._passed_over = b""
        self._skimming = False

    def feed(self, data: bytes) -> None:
        if (
            self._skimming
            and data
            and data[-1] == _NEWLINE
            and data.find(self._marker) < 0
            and not (self._may_call and data.find(NAME_MARKER) >= 0)
        ):
            self._passed_over = data
            return
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            self._read(bytes(self._pending) + whole)
            self._pending.clear()
        if len(self._pending) < _MAX_EVENT_BYTES:
            self._pending += rest
        self._skimming = not (self._pending or self._exchange.wants_every_event)

    def _read(self, lines: bytes) -> None:
        exchange = self._exchange
        for line in lines.split(b"\n"):
            if line.find(b"{") >= 0 and (
                exchange.wants_every_event
                or self._marker in line
                or b'"error"' in line
                or (self._may_call and NAME_MARKER in line)
            ):
                exchange.see(parsed(line.removeprefix(b"data:")))

    def finish(self) -> None:
        # Clients stop reading at an error, so one that was passed over is in the last piece.
        self._read(self._passed_over + self._pending)
        self._pending.clear()


class _AwsFrames:
    """Amazon's event stream: two lengths and a checksum, headers, a JSON payload, and another checksum."""

    def __init__(self, exchange: Exchange) -> None:
        self._exchange = exchange
        self._pending = bytearray()

    def feed(self, data: bytes) -> None:
        pending = self._pending
        pending += data
        while len(pending) >= 16:
            length, headers_length = struct.unpack_from(">II", pending)
            if not 16 <= length <= _MAX_EVENT_BYTES:
                pending.clear()
            elif len(pending) < length:
                return
            else:
                self._see(
                    pending[12 : 12 + headers_length], parsed(pending[12 + headers_length : length - 4])
                )
                del pending[:length]

    def _see(self, headers: bytearray, event: Any) -> None:
        with contained("reading an event"):
            if b":exception-type" in headers:
                event = {"error": True}
            elif isinstance(event, dict) and "bytes" in event:
                event = parsed(base64.b64decode(event["bytes"]))
            self._exchange.see(event)

    def finish(self) -> None:
        self._pending.clear()


_Reader = _Document | _Lines | _AwsFrames


def _reader_for(exchange: Exchange, content_type: str) -> _Reader:
    if "amazon.eventstream" in content_type:
        return _AwsFrames(exchange)
    return _Lines(exchange) if exchange.streamed else _Document(exchange)


class _Compressed:
    def __init__(self, response: Any, reader: _Reader) -> None:
        # A copy has a decoder of its own.
        self._decoder = copy.copy(response)._get_content_decoder()
        self._reader = reader
        self.finish = reader.finish

    def feed(self, data: bytes) -> None:
        decoded = self._decoder.decode(data)
        for piece in [decoded] if isinstance(decoded, bytes) else decoded:
            self._reader.feed(piece)


def watch_response(exchange: Exchange, response: Any, *, is_async: bool) -> None:
    exchange.responded = True
    headers = dict(response.headers.items())  # in lower case. httpx would search them all for each name
    exchange.see_headers(headers)
    content, content_type = getattr(response, "_content", None), headers.get("content-type", "")
    if content_type.startswith("audio/"):  # holds no usage
        exchange.answered = True
        return
    exchange.streamed |= content_type.startswith("text/event-stream")
    if content is not None and not exchange.streamed:
        exchange.see(parsed(content))
        exchange.answered = True
        return
    reader = _reader_for(exchange, content_type)
    if content is not None:
        reader.feed(content)
        reader.finish()
        return
    outer = _Compressed(response, reader) if "content-encoding" in headers else reader
    watched = WatchedAsyncStream if is_async else WatchedStream
    response.stream = watched(response.stream, exchange, outer.feed, outer.finish)
