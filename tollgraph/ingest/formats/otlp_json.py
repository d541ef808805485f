"""OTLP/JSON export requests, with hex or base64 ids, and Tempo's older names for the same thing."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec

from tollgraph.ingest.formats import times, values
from tollgraph.ingest.formats.otlp_limits import EVENTS, RESOURCES, SCOPES, SPANS, Tally
from tollgraph.ingest.formats.values import Record, Skip
from tollgraph.ingest.model import Attributes, RawEvent, RawSpan

S = TypeVar("S")
_OPENS_REQUEST = re.compile(rb'\{\s*"resourceSpans"').match
_OPENS_BATCH = re.compile(rb'\{\s*"(resource|scopeSpans)"').match
_ERROR = (2, "2", "STATUS_CODE_ERROR")


class _Message(msgspec.Struct, gc=False, rename="camel"):
    pass


class _Value(_Message):
    # Any, so that one odd value costs only itself and not its span.
    string_value: Any = None
    int_value: Any = None
    double_value: Any = None
    bool_value: Any = None
    array_value: "_Array | None" = None
    kvlist_value: "_Map | None" = None


class _Pair(_Message):
    key: str = ""
    value: _Value | None = None


class _Array(_Message):
    values: list[_Value] | None = None


class _Map(_Message):
    values: list[_Pair] | None = None


class _Named(_Message):
    """A resource, a scope or an event."""

    name: str | None = None
    attributes: list[_Pair] | None = None


class _Link(_Message):
    trace_id: str | None = None
    span_id: str | None = None


class _Status(_Message):
    code: int | str | None = None
    message: str | None = None


class _Span(_Message):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    trace_state: str | None = None
    name: str | None = None
    start_time_unix_nano: int | float | str | None = None
    end_time_unix_nano: int | float | str | None = None
    attributes: list[_Pair] | None = None
    events: list[_Named] | None = None
    links: list[_Link] | None = None
    status: _Status | None = None


class _ScopeSpans(_Message, Generic[S]):
    scope: _Named | None = None
    instrumentation_library: _Named | None = None
    spans: list[S] | None = None


class _ResourceSpans(_Message, Generic[S]):
    resource: _Named | None = None
    scope_spans: list[_ScopeSpans[S]] | None = None
    instrumentation_library_spans: list[_ScopeSpans[S]] | None = None


class _Request(_Message, Generic[S]):
    resource_spans: list[_ResourceSpans[S]] | None = None


# Spans are decoded one by one: a whole request's objects do not fit in the processor's cache.
_OUTLINE = msgspec.json.Decoder(_Request[msgspec.Raw])
_SPAN = msgspec.json.Decoder(_Span)
_BATCH_OUTLINE = msgspec.json.Decoder(_ResourceSpans[msgspec.Raw])


def decode(body: bytes, skip: Skip, tally: Tally | None = None) -> list[RawSpan]:
    """The spans of one export request. Raises ValueError if it is not one. A tally limits its size."""
    if tally:
        tally.add_json_fields(body)
    spans = decode_clean(body, skip, tally)
    if spans is not None:
        return list(spans)
    request = values.parse_json(body)
    if not isinstance(request, dict):
        raise ValueError("an export request is a JSON object")
    return read(values.folded(request), skip, tally)


def decode_clean(body: bytes, skip: Skip, tally: Tally | None = None) -> Iterator[RawSpan] | None:
    """The fast path, which builds no dictionaries. None unless the request is as the spec has it."""
    try:
        request = _OUTLINE.decode(body)
    except (ValueError, RecursionError):
        return None
    return _spans(request, skip, tally) if request.resource_spans else None


def outlined(data: bytes) -> dict[str, Any] | None:
    """A request or one of its batches as `read` takes it, with its spans still undecoded. None for other JSON."""
    with suppress(ValueError, RecursionError):
        if _OPENS_REQUEST(data):
            batches = _OUTLINE.decode(data).resource_spans
            if batches and all(batch.scope_spans for batch in batches):
                return {"resourceSpans": batches}
        elif _OPENS_BATCH(data) and (batch := _BATCH_OUTLINE.decode(data)).scope_spans:
            return {"resource": batch.resource, "scopeSpans": batch.scope_spans}
    return None


def matches(record: Record) -> bool:
    batches = values.objects(record.get("batches"))
    return "resourcespans" in record or any(key.endswith("Spans") for batch in batches for key in batch)


def read(record: Record, skip: Skip, tally: Tally | None = None) -> list[RawSpan]:
    batches = values.first(record, "resourcespans", "batches")
    try:
        if isinstance(batches, list) and any("scope_spans" in batch for batch in values.objects(batches)):
            batches = _camel_case(batches)
        return list(_spans(msgspec.convert({"resourceSpans": batches}, _Request[Any]), skip, tally))
    except msgspec.ValidationError as error:
        raise ValueError(str(error)) from None
    except RecursionError:
        raise ValueError(values.TOO_DEEP) from None


def _camel_case(value: Any) -> Any:
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if isinstance(value, dict):
        return {key[:1] + key.title().replace("_", "")[1:]: _camel_case(item) for key, item in value.items()}
    return value


def _count_outline(request: _Request[Any], tally: Tally) -> None:
    tally.add(RESOURCES, len(request.resource_spans or ()))
    for batch in request.resource_spans or ():
        groups = batch.scope_spans or batch.instrumentation_library_spans or ()
        tally.add(SCOPES, len(groups))
        tally.add(SPANS, sum(len(group.spans or ()) for group in groups))


def _spans(request: _Request[Any], skip: Skip, tally: Tally | None) -> Iterator[RawSpan]:
    if tally:
        _count_outline(request, tally)
    for batch in request.resource_spans or ():
        resource = _attributes(batch.resource.attributes) if batch.resource else {}
        for group in batch.scope_spans or batch.instrumentation_library_spans or ():
            scope = group.scope or group.instrumentation_library
            scope_name = (scope and scope.name) or ""
            for span in group.spans or ():
                try:
                    typed = _typed(span)
                    if tally and (typed.events or typed.links):
                        tally.add(EVENTS, len(typed.events or ()) + len(typed.links or ()))
                    yield _span(typed, resource, scope_name)
                except values.MALFORMED as error:
                    skip(values.bad_span(error, values.mapping(_untyped(span)).get("spanId")))


def _typed(span: Any) -> _Span:
    if type(span) is msgspec.Raw:
        try:
            return _SPAN.decode(span)
        except ValueError:
            span = values.parse_json(bytes(span))
    return msgspec.convert(span, _Span)


def _untyped(span: Any) -> Any:
    if type(span) is msgspec.Raw:
        return bytes(span).decode(errors="replace")
    return span if isinstance(span, dict) else None


def _span(span: _Span, resource: Attributes, scope: str) -> RawSpan:
    start_ns, end_ns = values.period(_time(span.start_time_unix_nano), _time(span.end_time_unix_nano))
    raw = RawSpan(
        values.trace_id(span.trace_id),
        values.span_id(span.span_id),
        values.parent_id(span.parent_span_id),
        span.name or "",
        start_ns,
        end_ns,
        _attributes(span.attributes),
        resource,
        scope,
        False,
        span.trace_state or "",
    )
    if span.status and span.status.code in _ERROR:
        values.mark_failed(raw, span.status.message)
    if span.events:
        raw.events = [RawEvent(event.name or "", _attributes(event.attributes)) for event in span.events]
    if span.links:
        raw.links = values.links_within(raw, ((link.trace_id, link.span_id) for link in span.links))
    return raw


def _time(value: int | float | str | None) -> int:
    try:
        return int(value or 0)
    except ValueError:
        return times.to_ns(value)


def _attributes(pairs: list[_Pair] | None) -> Attributes:
    attributes = {}
    for pair in pairs or ():
        if (value := pair.value) is not None:
            text = value.string_value
            attributes[pair.key] = _other(value) if text is None else text
    return attributes


def _other(value: _Value) -> Any:
    if (number := value.int_value) is not None:
        try:
            return int(number) if type(number) is str else number
        except ValueError:
            return number
    if value.double_value is not None:
        return value.double_value
    if value.array_value is not None:
        items = value.array_value.values or ()
        return [_other(item) if item.string_value is None else item.string_value for item in items]
    if value.kvlist_value is not None:
        return _attributes(value.kvlist_value.values)
    return value.bool_value
