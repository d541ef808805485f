"""Telling which format a JSON value or a table's row is in, one record at a time."""

from collections.abc import Iterator
from typing import Any

from tollgraph.ingest.formats import (
    bedrock_log,
    call_columns,
    jaeger,
    langfuse,
    langsmith,
    mlflow,
    otlp_json,
    phoenix,
    span_list,
    values,
    zipkin,
)
from tollgraph.ingest.formats.gathering import Gathering
from tollgraph.ingest.model import RawSpan
from tollgraph.ingest.notes import Notes

# The first that matches reads the record.
FORMATS = (otlp_json, langsmith, langfuse, jaeger, phoenix, mlflow, span_list, zipkin)
# Keys under which APIs and scripts put their list of spans, traces or calls.
WRAPPERS = (
    "spans",
    "data",
    "trace",
    "traces",
    "result",
    "results",
    "items",
    "records",
    "rows",
    "calls",
    "runs",
)
MAX_WRAPPING = 16
_OTHER_SIGNALS = {"resourcemetrics": "metrics", "resourcelogs": "logs", "resourceprofiles": "profiles"}


def read(
    value: Any, notes: Notes, gathering: Gathering | None = None, depth: int = 0
) -> Iterator[list[RawSpan]]:
    """The spans in a value. Records that make spans only together go to `gathering`."""
    if depth > MAX_WRAPPING:
        notes.skip(values.TOO_DEEP)
    elif isinstance(value, list):
        for item in value:
            yield from read(item, notes, gathering, depth + 1)
    elif not isinstance(value, dict):
        notes.skip("this is a bare value, not a span")
    elif value and not (gathering and gathering.takes_line(value, notes)):
        yield from _read_object(value, notes, gathering, depth)


def _read_object(
    value: dict[str, Any], notes: Notes, gathering: Gathering | None, depth: int
) -> Iterator[list[RawSpan]]:
    record = values.folded(phoenix.gather_columns(value))
    for reader in FORMATS:
        if reader.matches(record):
            notes.recognised = True
            if gathering and reader is langsmith and langsmith.is_half(record):
                gathering.halves.add(record, notes)
                return
            try:
                spans = reader.read(record, notes.skip)
            except values.MALFORMED as error:
                notes.skip(values.bad_span(error))
                return
            notes.formats[reader.__name__] += len(spans)
            yield spans
            return
    wrapped = [inner for key in WRAPPERS if isinstance(inner := values.decoded(record.get(key)), list | dict)]
    if gathering and (entries := bedrock_log.entries(record)):
        notes.recognised = True
        for entry in entries:
            try:
                gathering.calls.add(*bedrock_log.row_of(entry))
            except values.MALFORMED as error:
                notes.skip(values.bad_span(error, entry.get("requestid")))
    elif gathering and call_columns.matches(record) and "spans" not in record:
        notes.recognised = True
        gathering.calls.add(record)
    elif record.keys() <= {"post", "patch"}:  # a batch from LangSmith's client
        yield from read([half for half in record.values() if half], notes, gathering, depth + 1)
    elif wrapped:
        yield from read(wrapped[0], notes, gathering, depth + 1)
    elif signal := values.first(_OTHER_SIGNALS, *record):
        notes.saw("OTLP", signal)
    else:
        for key in list(value)[:20]:
            notes.saw("the fields", key)
        notes.skip("this is not a span or a call in any known format")
