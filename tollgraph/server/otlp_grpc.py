"""The gRPC side of OTLP."""

import asyncio
from functools import partial
from typing import Any

import grpc

from tollgraph.ingest.formats import otlp_protobuf
from tollgraph.server import connections
from tollgraph.server.access import Access
from tollgraph.server.export import Export
from tollgraph.server.intake import UPLOAD_TIMEOUT_S, Intake, Reserve
from tollgraph.server.refusals import Reason, Refusal

_SERVICES = {
    "traces": "opentelemetry.proto.collector.trace.v1.TraceService",
    "logs": "opentelemetry.proto.collector.logs.v1.LogsService",
    "metrics": "opentelemetry.proto.collector.metrics.v1.MetricsService",
}
_CODES = {code.value[0]: code for code in grpc.StatusCode}
# gRPC tells a message's size only once all of it is in memory, so the number being read is what we can bound.
_CONCURRENT_READS = 8


class GrpcServices:
    def __init__(self, intake: Intake, access: Access) -> None:
        self._intake = intake
        self._access = access
        self._reads = asyncio.Semaphore(_CONCURRENT_READS)

    def server(self) -> Any:
        # Export is unary, but on the wire that is a stream of one. As a stream it is not read until we ask,
        # which is after the token and the load have been checked.
        handlers = [
            grpc.method_handlers_generic_handler(
                service, {"Export": grpc.stream_unary_rpc_method_handler(partial(self._export, signal))}
            )
            for signal, service in _SERVICES.items()
        ]
        idle_ms = round(connections.IDLE_TIMEOUT_S * 1000)
        options = [
            ("grpc.max_receive_message_length", self._intake.max_request_bytes),
            # By default gRPC shares a busy port, and the two servers each get some of the traffic.
            ("grpc.so_reuseport", 0),
            ("grpc.max_allowed_incoming_connections", connections.most_per_port()),
            ("grpc.server_handshake_timeout_ms", idle_ms),
            ("grpc.max_connection_idle_ms", idle_ms),
            # An idle peer is only asked to leave. One that has stalled is found by a ping that it does not answer.
            ("grpc.keepalive_permit_without_calls", 1),
            ("grpc.keepalive_time_ms", idle_ms // 2),
            ("grpc.keepalive_timeout_ms", idle_ms // 2),
            ("grpc.http2.ping_timeout_ms", idle_ms),
        ]
        return grpc.aio.server(handlers=handlers, options=options)

    async def _export(self, signal: str, _messages: Any, context: Any) -> bytes:
        try:
            self._access.check(dict(context.invocation_metadata()).get("authorization", ""))
            async with self._intake.admit() as reserve:
                export = Export(await self._body(context, reserve), otlp_protobuf.decode)
                if signal == "traces":
                    return bytes((await self._intake.store(export)).SerializeToString())
            self._intake.monitor.count_ignored(signal)
        except Refusal as refusal:
            self._intake.monitor.count_refusal(refusal)
            await context.abort(_CODES[refusal.reason.grpc_code], str(refusal), _trailers(refusal))
        return b""

    async def _body(self, context: Any, reserve: Reserve) -> bytes:
        async with asyncio.timeout(UPLOAD_TIMEOUT_S), self._reads:
            body = await context.read()
        if not isinstance(body, bytes):
            # gRPC has itself answered a message that is over the limit, and does not tell us why it has none.
            raise Refusal(Reason.MALFORMED, "The gRPC message was cut off, or is over --max-request-mib.")
        reserve(len(body))
        return body


def _trailers(refusal: Refusal) -> tuple[tuple[str, bytes], ...]:
    """Python's exporter looks for the retry delay under a key of its own."""
    status = refusal.status()
    retry = [("google.rpc.retryinfo-bin", detail.value) for detail in status.details]
    return (("grpc-status-details-bin", status.SerializeToString()), *retry)
