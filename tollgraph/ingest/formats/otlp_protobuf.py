"""OTLP export requests in protobuf."""

from collections.abc import Iterable
from typing import Any

from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tollgraph.ingest.formats import values
from tollgraph.ingest.formats.otlp_limits import NOT_PROTOBUF, Tally
from tollgraph.ingest.formats.values import Skip
from tollgraph.ingest.model import Attributes, RawEvent, RawSpan

_STATUS_ERROR = 2


def decode(body: bytes, skip: Skip, tally: Tally | None = None) -> list[RawSpan]:
    """The spans of one export request. Raises ValueError if it is not one. A tally limits its size."""
    if tally:
        tally.add_protobuf(body)
    try:
        request = ExportTraceServiceRequest.FromString(body)
    except (DecodeError, UnicodeDecodeError):
        raise ValueError(NOT_PROTOBUF) from None
    spans = []
    for batch in request.resource_spans:
        resource = _attributes(batch.resource.attributes)
        for group in batch.scope_spans:
            scope = group.scope.name
            for span in group.spans:
                try:
                    spans.append(_span(span, resource, scope))
                except ValueError as error:
                    skip(values.bad_span(error, span.span_id.hex()))
    return spans


def _span(span: Any, resource: Attributes, scope: str) -> RawSpan:
    trace, own, parent = span.trace_id, span.span_id, span.parent_span_id
    if len(trace) != 16 or not any(trace):
        raise ValueError("it has no 16-byte trace id")
    if len(own) != 8 or not any(own) or len(parent) > 8:
        raise ValueError("it has no 8-byte span id")
    start_ns, end_ns = values.period(span.start_time_unix_nano, span.end_time_unix_nano)
    raw = RawSpan(
        trace.hex(),
        int.from_bytes(own),
        int.from_bytes(parent) or None,
        span.name,
        start_ns,
        end_ns,
        _attributes(span.attributes),
        resource,
        scope,
        False,
        span.trace_state,
    )
    if span.status.code == _STATUS_ERROR:
        values.mark_failed(raw, span.status.message)
    if span.events:
        raw.events = [RawEvent(event.name, _attributes(event.attributes)) for event in span.events]
    if span.links:
        raw.links = values.links_within(raw, ((k.trace_id.hex(), k.span_id.hex()) for k in span.links))
    return raw


def _attributes(pairs: Iterable[Any]) -> Attributes:
    # Asking which field is set is slow, and most values are text or a count above 0.
    return {
        pair.key: (value := pair.value).string_value or value.int_value or _value(value) for pair in pairs
    }


def _value(value: Any) -> Any:
    match value.WhichOneof("value"):
        case "array_value":
            return [_value(item) for item in value.array_value.values]
        case "kvlist_value":
            return _attributes(value.kvlist_value.values)
        case "string_value" | "int_value" | "double_value" | "bool_value" as field:
            return getattr(value, field)
    return None
