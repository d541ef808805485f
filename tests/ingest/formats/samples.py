"""One small request, written in each format, and a way to see what an import stored."""

import csv
import io
import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from tollgraph.config.schema import Config
from tollgraph.ingest import reading
from tollgraph.ingest.files.inputs import find_inputs
from tollgraph.ingest.notes import Notes
from tollgraph.store.imports.files import import_paths
from tollgraph.store.store import Store

TRACE = "0af7651916cd43dd8448eb211c80319c"
AGENT, CALL = "00f067aa0ba902b7", "b7ad6b7169203331"
SECOND = 10**9
START = 1_774_965_900 * SECOND  # 2026-03-31T14:05:00Z
AGENT_ATTRIBUTES = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "triage"}
CALL_ATTRIBUTES = {
    "gen_ai.operation.name": "chat",
    "gen_ai.request.model": "gpt-4o",
    "gen_ai.usage.input_tokens": 120,
    "gen_ai.usage.output_tokens": 30,
}
# id, parent, start, end, attributes
SPANS = [
    (AGENT, None, START, START + 3 * SECOND, AGENT_ATTRIBUTES),
    (CALL, AGENT, START + SECOND, START + 2 * SECOND, CALL_ATTRIBUTES),
]
EXPECTED = [
    (TRACE, 0x00F067AA0BA902B7, None, START, START + 3 * SECOND, "agent", None, None),
    (TRACE, 0xB7AD6B7169203331, 0x00F067AA0BA902B7, START + SECOND, START + 2 * SECOND, "call", 120, 30),
]


def iso(time_ns):
    return datetime.fromtimestamp(time_ns // SECOND, UTC).isoformat()


def pairs(attributes):
    return [
        {"key": key, "value": {"stringValue": value} if isinstance(value, str) else {"intValue": str(value)}}
        for key, value in attributes.items()
    ]


def otlp_span(span_id, parent=None, start=START, end=START + SECOND, attributes=CALL_ATTRIBUTES):
    return {
        "traceId": TRACE,
        "spanId": span_id if isinstance(span_id, str) else f"{span_id:016x}",
        "parentSpanId": parent or "",
        "name": "work",
        "startTimeUnixNano": str(start),
        "endTimeUnixNano": str(end),
        "attributes": pairs(attributes),
    }


def otlp_request(spans=None):
    spans = [otlp_span(*span) for span in SPANS] if spans is None else spans
    resource = {"attributes": pairs({"service.name": "desk"})}
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "app"}, "spans": spans}]}]
    }


def otlp_lines(count):
    """Line n holds the call with id n."""
    return [json.dumps(otlp_request([otlp_span(number)])) + "\n" for number in range(1, count + 1)]


def write(content, name="input"):
    """Files have no suffix, since only their content may count."""
    if not isinstance(content, str | bytes):
        content = json.dumps(content, indent=2)
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def stored(store):
    rows = [row for file in store.files() for row in pq.read_table(store.path(file)).to_pylist()]
    return sorted(rows, key=lambda row: (row["start_ns"], row["span_id"]))


def imported(content, config=None, **options):
    store = Store(tempfile.mkdtemp(dir=".", prefix=".store"))
    summary = import_paths([write(content)], store, config or Config(), **options)
    return stored(store), summary


def essentials(content):
    rows, summary = imported(content)
    assert (summary.skipped, summary.warnings) == (0, [])
    fields = (
        "trace_id",
        "span_id",
        "parent_id",
        "start_ns",
        "end_ns",
        "role",
        "input_tokens",
        "output_tokens",
    )
    return [tuple(row[field] for field in fields) for row in rows]


def ids(rows):
    return [row["span_id"] for row in rows]


def raw_spans(content):
    (source,) = find_inputs([write(content)])
    batches = reading.read(reading.Piece(source), Notes("input"), (), lambda size: None)
    return [span for batch in batches for span in batch]


def phoenix_span(span_id=CALL, parent=None):
    counts = {"prompt": 120, "completion": 30}
    return {
        "id": "U3Bhbjox",
        "context": {"trace_id": TRACE, "span_id": span_id},
        "parent_id": parent,
        "span_kind": "LLM",
        "start_time": iso(START + SECOND),
        "end_time": iso(START + 2 * SECOND),
        "status_code": "OK",
        "attributes": {"llm": {"model_name": "gpt-4o", "token_count": counts}},
    }


def observation(span_id=CALL, parent=None):
    return {
        "id": span_id,
        "traceId": TRACE,
        "parentObservationId": parent,
        "type": "GENERATION",
        "startTime": iso(START + SECOND),
        "endTime": iso(START + 2 * SECOND),
        "model": "gpt-4o",
        "usageDetails": {"input": 120, "output": 30, "total": 150},
    }


def as_csv(rows, **options):
    text = io.StringIO()
    writer = csv.DictWriter(text, list({key: None for row in rows for key in row}), **options)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def as_parquet(rows):
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(rows), sink)
    return sink.getvalue()


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)
