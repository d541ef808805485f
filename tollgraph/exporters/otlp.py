"""Sends spans to a collector or to `tollgraph serve`."""

from collections.abc import Sequence

from opentelemetry.sdk.trace import ReadableSpan

from tollgraph.exporters.background import importing
from tollgraph.exporters.scrub import is_private_resource
from tollgraph.exporters.target import Target
from tollgraph.exporters.transport import Transport
from tollgraph.tracer.guard import warn_once


class Collector:
    def __init__(self, target: Target) -> None:
        self.name = target.host
        self._transport = Transport(target)
        self.is_stalled = self._transport.is_stalled
        self.forked = self._transport.forked

    def send(self, spans: Sequence[ReadableSpan]) -> None:
        with importing():
            from google.protobuf.message import DecodeError
            from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
            from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

        request = encode_spans(spans)
        for group in request.resource_spans:
            for attribute in [pair for pair in group.resource.attributes if is_private_resource(pair.key)]:
                group.resource.attributes.remove(attribute)
        answer = self._transport.send(request.SerializeToString())
        try:
            rejected = ExportTraceServiceResponse.FromString(answer).partial_success.rejected_spans
        except DecodeError:  # some collectors answer in JSON
            return
        if rejected:
            warn_once(self.name, f"{self.name} rejected {rejected:,} spans of a batch. Its log says why.")

    def send_losses(self, note: ReadableSpan) -> None:
        self.send([note])

    def close(self) -> None:
        pass
