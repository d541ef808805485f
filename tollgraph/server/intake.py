"""Admission, for both transports: how much the receiver takes on, and when it pushes back."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tollgraph.config.schema import Config
from tollgraph.server.export import Export
from tollgraph.server.monitor import Monitor
from tollgraph.server.refusals import Reason, Refusal
from tollgraph.server.traffic import Traffic
from tollgraph.server.writer import Writer
from tollgraph.store.store import Store

MAX_REQUEST_BYTES = 64 << 20
UPLOAD_TIMEOUT_S = 30
# Half of an exporter's usual deadline. Work queued for longer would be done for a sender that has left.
MAX_DELAY_S = 5
_MIN_BUFFER_BYTES = 32 << 20
# Charged to each request on top of its body, so that the buffer bounds their number too.
_REQUEST_OVERHEAD_BYTES = 16 << 10

Reserve = Callable[[int], None]


class Intake:
    def __init__(self, store: Store, config: Config, max_request_bytes: int) -> None:
        self.max_request_bytes = max_request_bytes
        self.monitor = Monitor()
        self.traffic = Traffic(config, self.monitor)
        self.writer = Writer(store, config, self.monitor, self.traffic, max_request_bytes)
        self._buffer_bytes = max(2 * max_request_bytes, _MIN_BUFFER_BYTES)
        self._draining = False
        self._idle = asyncio.Event()
        self._idle.set()

    def trouble(self) -> str | None:
        """Why a load balancer should send elsewhere."""
        if self._draining:
            return "shutting down"
        return "cannot write to the store" if self.writer.failing else None

    @asynccontextmanager
    async def admit(self) -> AsyncIterator[Reserve]:
        """Hold a place for one request. Call the result with the size of each piece that is read."""
        if self._draining:
            raise Refusal(Reason.UNAVAILABLE, "The receiver is shutting down.")
        held = 0

        def reserve(size: int) -> None:
            nonlocal held
            if self.monitor.buffered_bytes + size > self._buffer_bytes or self.writer.delay_s > MAX_DELAY_S:
                raise Refusal(Reason.OVERLOADED, "The receiver is overloaded. Send the request again later.")
            held += size
            self.monitor.buffered_bytes += size

        reserve(_REQUEST_OVERHEAD_BYTES)
        self._idle.clear()
        try:
            yield reserve
        except TimeoutError:
            raise Refusal(Reason.UNAVAILABLE, f"The upload took over {UPLOAD_TIMEOUT_S} s.") from None
        finally:
            self.monitor.buffered_bytes -= held
            if not self.monitor.buffered_bytes:
                self._idle.set()

    async def store(self, export: Export) -> ExportTraceServiceResponse:
        """Return only when the spans are durable."""
        try:
            await asyncio.wrap_future(self.writer.submit(export))
        finally:
            export.body = b""  # if the sender gave up, the export stays queued with nothing reserved for it
        self.monitor.accepted += 1
        if export.rejected:
            self.monitor.spans_rejected += export.rejected
            self.monitor.warn(
                "spans", f"Left out {export.rejected} of a request's spans: {export.first_problem}."
            )
        return export.response()

    async def drain(self) -> None:
        """Refuse new requests, and wait for those already admitted."""
        self._draining = True
        await self._idle.wait()
