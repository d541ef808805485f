"""Spans as one line of OTLP/JSON. Built by hand, because the protobuf route takes five times as long."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

from opentelemetry.sdk.trace import ReadableSpan

from tollgraph.exporters.scrub import is_private_resource

_quote = json.encoder.encode_basestring_ascii
_MAX_CACHED = 4_096
_MAX_CACHED_CHARS = 100
# Most attributes repeat from span to span.
_cache: dict[tuple[str, str], str] = {}


def _value(value: Any) -> str:
    if isinstance(value, bool):
        return '{"boolValue":true}' if value else '{"boolValue":false}'
    if isinstance(value, int):
        return f'{{"intValue":"{value:d}"}}'
    if isinstance(value, float) and math.isfinite(value):
        return f'{{"doubleValue":{float(value)!r}}}'
    if isinstance(value, tuple | list):
        return f'{{"arrayValue":{{"values":[{",".join(map(_value, value))}]}}}}'
    return f'{{"stringValue":{_quote(value if isinstance(value, str) else str(value))}}}'


def _attributes(attributes: Any) -> str:
    parts = []
    text: str | None
    # The SDK's mapping runs Python code for each key, but its copy is a plain dict.
    for pair in attributes.copy().items() if attributes else ():
        key, value = pair
        if type(value) is int:
            text = f'{{"key":{_quote(key)},"value":{{"intValue":"{value}"}}}}'
        elif type(value) is not str or len(value) > _MAX_CACHED_CHARS:
            text = f'{{"key":{_quote(key)},"value":{_value(value)}}}'
        elif (text := _cache.get(pair)) is None:
            if len(_cache) >= _MAX_CACHED:
                _cache.clear()
            text = _cache[pair] = f'{{"key":{_quote(key)},"value":{{"stringValue":{_quote(value)}}}}}'
        parts.append(text)
    return f'"attributes":[{",".join(parts)}]'


def _span(span: ReadableSpan) -> str:
    context = span.context
    text = (
        f'{{"traceId":"{context.trace_id:032x}","spanId":"{context.span_id:016x}","name":{_quote(span.name)},'
        f'"kind":{span.kind.value + 1},"startTimeUnixNano":"{span.start_time}",'
        f'"endTimeUnixNano":"{span.end_time}",{_attributes(span.attributes)}'
    )
    if span.parent:
        text += f',"parentSpanId":"{span.parent.span_id:016x}"'
    if context.trace_state:
        text += f',"traceState":{_quote(context.trace_state.to_header())}'
    if not span.status.is_ok:
        text += ',"status":{"code":2}'
    if links := span.links:
        ids = (
            f'{{"traceId":"{k.context.trace_id:032x}","spanId":"{k.context.span_id:016x}"}}' for k in links
        )
        text += f',"links":[{",".join(ids)}]'
    if events := span.events:
        named = (
            f'{{"name":{_quote(e.name)},"timeUnixNano":"{e.timestamp}",{_attributes(e.attributes)}}}'
            for e in events
        )
        text += f',"events":[{",".join(named)}]'
    return text + "}"


def encode_line(spans: Sequence[ReadableSpan]) -> bytes:
    groups: dict[tuple[int, str], list[ReadableSpan]] = {}
    for span in spans:
        scope = span.instrumentation_scope
        groups.setdefault((id(span.resource), scope.name if scope else ""), []).append(span)
    resources = (
        f'{{"resource":{{{_attributes(_public(group[0].resource.attributes))}}},'
        f'"scopeSpans":[{{"scope":{{"name":{_quote(scope)}}},"spans":[{",".join(map(_span, group))}]}}]}}'
        for (_, scope), group in groups.items()
    )
    body = f'{{"resourceSpans":[{",".join(resources)}]'.encode()
    # OTLP/JSON readers ignore fields that they do not know. Ours checks this one for damage.
    return b'%b,"tollgraphCrc32":"%08x"}\n' % (body, zlib.crc32(body))


def _public(resource: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in resource.items() if not is_private_resource(key)}
