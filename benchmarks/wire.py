"""Generated traffic as OTLP export requests, in JSON and in protobuf."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from benchmarks.generate import Ledger, traffic
from benchmarks.prompt_text import Dialect, Talk
from tollgraph.model import conventions as names

Row = dict[str, Any]

_BATCH_SPANS = 512
_SCOPE = "support.tracing"
_RESOURCE = {"service.name": "support", "service.version": "1.4.0", "telemetry.sdk.language": "python"}
_FIELDS = {
    "provider": names.PROVIDER,
    "request_model": names.REQUEST_MODEL,
    "response_model": names.RESPONSE_MODEL,
    "input_tokens": names.INPUT_TOKENS,
    "output_tokens": names.OUTPUT_TOKENS,
    "cache_read_tokens": names.CACHE_READ_TOKENS,
    "request_id": names.REQUEST_ID,
    "request_class": names.REQUEST_CLASS,
    "caller": names.CALLER,
    "handoff_kind": names.HANDOFF_KIND,
}
_OF_EVERY_CALL = {
    names.OPERATION: "chat",
    names.SERVER_ADDRESS: "llm.example.com",
    names.SERVER_PORT: 443,
    names.FINISH_REASONS: ["stop"],
    "gen_ai.request.max_tokens": 1024,
    "gen_ai.request.temperature": 0.2,
    "gen_ai.output.type": "text",
}


def batches(spans: int, ledger: Ledger) -> Iterator[list[Row]]:
    for table in traffic(spans):
        ledger.enter(table)
        used = [
            "trace_id",
            "span_id",
            "parent_id",
            "start_ns",
            "end_ns",
            "role",
            "name",
            "response_key",
            *_FIELDS,
        ]
        for batch in table.select(used).to_batches(_BATCH_SPANS):
            yield batch.to_pylist()


def with_text(batches: Iterable[list[Row]], dialect: Dialect) -> Iterator[list[Row]]:
    """The same batches, with prompts, answers and tools' results."""
    talk = Talk()

    def rows() -> Iterator[Row]:
        spans = itertools.chain.from_iterable(batches)
        for _, grouped in itertools.groupby(spans, lambda row: row["trace_id"]):
            said = talk.of_trace(trace := list(grouped))
            for row in trace:
                name, attributes = _described(row)
                yield row | {
                    "described": (name, dialect(row, attributes, said.get(row["span_id"]), talk.tools))
                }

    remaining = rows()
    return iter(lambda: list(itertools.islice(remaining, _BATCH_SPANS)), [])


def _described(row: Row) -> tuple[str, Row]:
    """A span's name and attributes. A call without text has 15."""
    if "described" in row:
        return row["described"]  # type: ignore[no-any-return]
    attributes = {name: row[field] for field, name in _FIELDS.items() if row[field] is not None}
    attributes[names.CONVERSATION_ID] = row["trace_id"][:12]
    if row["role"] == "call":
        attributes |= _OF_EVERY_CALL | {names.RESPONSE_ID: f"chatcmpl-{row['response_key']:024x}"}
        return f"chat {row['request_model']}", attributes
    if row["role"] is None:
        return "request", attributes
    operation, key = (
        ("invoke_agent", names.AGENT_NAME) if row["role"] == "agent" else ("execute_tool", names.TOOL_NAME)
    )
    return f"{operation} {row['name']}", attributes | {names.OPERATION: operation, key: row["name"]}


def _json_value(value: Any) -> Row:
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(_json_value, value))}}
    if isinstance(value, int):
        return {"intValue": str(value)}
    return {"stringValue" if isinstance(value, str) else "doubleValue": value}


def _json_pairs(attributes: Row) -> list[Row]:
    return [{"key": key, "value": _json_value(value)} for key, value in attributes.items()]


def as_json(rows: list[Row]) -> bytes:
    spans = [
        {
            "traceId": row["trace_id"],
            "spanId": f"{row['span_id']:016x}",
            "parentSpanId": f"{row['parent_id']:016x}" if row["parent_id"] else "",
            "name": name,
            "kind": 1,
            "startTimeUnixNano": str(row["start_ns"]),
            "endTimeUnixNano": str(row["end_ns"]),
            "attributes": _json_pairs(attributes),
            "status": {},
        }
        for row, (name, attributes) in zip(rows, map(_described, rows), strict=True)
    ]
    group = {"scope": {"name": _SCOPE}, "spans": spans}
    batch = {"resource": {"attributes": _json_pairs(_RESOURCE)}, "scopeSpans": [group]}
    return msgspec.json.encode({"resourceSpans": [batch]})


def _protobuf_value(value: Any) -> Row:
    if isinstance(value, list):
        return {"array_value": {"values": list(map(_protobuf_value, value))}}
    return {{str: "string_value", int: "int_value", float: "double_value"}[type(value)]: value}


def _protobuf_pairs(attributes: Row) -> list[Row]:
    return [{"key": key, "value": _protobuf_value(value)} for key, value in attributes.items()]


def as_protobuf(rows: list[Row]) -> bytes:
    spans = [
        {
            "trace_id": bytes.fromhex(row["trace_id"]),
            "span_id": row["span_id"].to_bytes(8),
            "parent_span_id": row["parent_id"].to_bytes(8) if row["parent_id"] else b"",
            "name": name,
            "kind": 1,
            "start_time_unix_nano": row["start_ns"],
            "end_time_unix_nano": row["end_ns"],
            "attributes": _protobuf_pairs(attributes),
        }
        for row, (name, attributes) in zip(rows, map(_described, rows), strict=True)
    ]
    group = {"scope": {"name": _SCOPE}, "spans": spans}
    batch = {"resource": {"attributes": _protobuf_pairs(_RESOURCE)}, "scope_spans": [group]}
    return bytes(ExportTraceServiceRequest(resource_spans=[batch]).SerializeToString())
