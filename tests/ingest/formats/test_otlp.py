import base64
import json

import pytest
import zstandard
from google.protobuf.json_format import MessageToDict
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.trace import Link, SpanContext, StatusCode, TraceState

from tests.ingest.formats.samples import (
    EXPECTED,
    essentials,
    ids,
    imported,
    otlp_request,
    otlp_span,
    raw_spans,
)
from tollgraph.ingest.files import json_documents
from tollgraph.ingest.formats import otlp_json, otlp_protobuf

ATTRIBUTES = {"text": "é", "empty": "", "zero": 0, "count": 7, "real": 0.5, "no": False, "list": ["a", "b"]}


@pytest.fixture
def recorded():
    """A parent and a failed child with a link and an event, from the real SDK."""
    exporter, provider = InMemorySpanExporter(), TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    tracer = provider.get_tracer("app")
    with tracer.start_as_current_span("parent") as parent:
        links = [Link(parent.get_span_context()), Link(SpanContext(1, 2, True, trace_state=TraceState()))]
        with tracer.start_as_current_span("child", attributes=ATTRIBUTES, links=links) as child:
            child.add_event("note", {"n": 1})
            child.set_status(StatusCode.ERROR, "boom")
    return exporter.get_finished_spans()


def framed(body):
    return len(body).to_bytes(4) + body


ENCODINGS = {
    "protobuf": lambda spans: encode_spans(spans).SerializeToString(),
    "protobuf end to end": lambda spans: b"".join(encode_spans([s]).SerializeToString() for s in spans),
    "collector": lambda spans: b"".join(framed(encode_spans([s]).SerializeToString()) for s in spans),
    "collector zstd": lambda spans: framed(zstandard.compress(encode_spans(spans).SerializeToString())),
    "collector zstd json": lambda spans: framed(
        zstandard.compress(json.dumps(MessageToDict(encode_spans(spans))).encode())
    ),
    "base64 json": lambda spans: MessageToDict(encode_spans(spans)),
    "snake case json": lambda spans: MessageToDict(encode_spans(spans), preserving_proto_field_name=True),
    "console exporter": lambda spans: "".join(span.to_json() + "\n" for span in spans),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_the_sdks_spans_survive_each_encoding(recorded, encoding):
    child, parent = raw_spans(ENCODINGS[encoding](recorded))

    assert child.trace_id == f"{recorded[0].context.trace_id:032x}"
    assert (child.span_id, parent.span_id) == tuple(span.context.span_id for span in recorded)
    assert (child.parent_id, parent.parent_id) == (parent.span_id, None)
    assert abs(child.start_ns - recorded[0].start_time) <= (2000 if encoding == "console exporter" else 0)
    assert child.attributes == ATTRIBUTES | {"otel.status_description": "boom"}
    assert (child.failed, parent.failed) == (True, False)
    assert list(child.links) == [parent.span_id]
    assert [(event.name, event.attributes) for event in child.events] == [("note", {"n": 1})]
    assert child.resource["telemetry.sdk.language"] == "python"


@pytest.mark.parametrize("encoding", ["protobuf", "collector"])
def test_protobuf_that_is_cut_off_gives_its_whole_spans(recorded, encoding):
    rows, summary = imported(ENCODINGS[encoding](recorded)[:-10])

    assert ids(rows) == [recorded[0].context.span_id]
    assert summary.skipped == 1
    assert "cut off" in summary.warnings[0]


def test_a_protobuf_span_with_no_id_costs_only_itself(recorded):
    request, problems = encode_spans(recorded), []
    request.resource_spans[0].scope_spans[0].spans[0].span_id = bytes(8)

    assert [span.name for span in otlp_protobuf.decode(request.SerializeToString(), problems.append)] == [
        "parent"
    ]
    assert len(problems) == 1


def test_json_as_the_spec_has_it():
    assert essentials(otlp_request()) == EXPECTED


def test_tempo_has_older_names_and_either_kind_of_id():
    text = json.dumps(otlp_request()).replace("resourceSpans", "batches")
    text = text.replace("scopeSpans", "instrumentationLibrarySpans").replace(
        '"scope"', '"instrumentationLibrary"'
    )
    text = text.replace(EXPECTED[0][0], base64.b64encode(bytes.fromhex(EXPECTED[0][0])).decode())

    assert essentials(text) == EXPECTED
    assert essentials({"trace": json.loads(text)}) == EXPECTED
    assert raw_spans(text)[0].scope == "app"


@pytest.mark.parametrize(
    "damage",
    [{"traceId": "0" * 32}, {"spanId": ""}, {"attributes": 5}, {"startTimeUnixNano": "9" * 30}, {"name": []}],
)
def test_a_bad_span_costs_only_itself(damage):
    body, problems = json.dumps(otlp_request([otlp_span(1), otlp_span(2) | damage, otlp_span(3)])), []

    assert [span.span_id for span in otlp_json.decode(body.encode(), problems.append)] == [1, 3]
    assert len(problems) == 1


def test_a_span_that_ends_before_it_starts_has_no_length():
    (span,) = raw_spans(otlp_request([otlp_span(1, start=5 * 10**18, end=4 * 10**18)]))

    assert span.end_ns == span.start_ns == 5 * 10**18


@pytest.mark.parametrize(
    "body", [b"{", b"[]", b'{"resourceSpans": 3}', b"[" * 100_000, b"\xff\xfe\xfd"], ids=len
)
def test_a_body_that_is_no_request_is_a_value_error(body):
    with pytest.raises(ValueError):
        otlp_json.decode(body, pytest.fail)


def test_an_empty_request_is_valid():
    assert otlp_json.decode(b"{}", pytest.fail) == otlp_protobuf.decode(b"", pytest.fail) == []


@pytest.mark.parametrize("whole_chars", [1 << 24, 1 << 19], ids=["whole", "batch by batch"])
def test_a_bad_span_in_a_large_document_costs_only_itself(monkeypatch, whole_chars):
    monkeypatch.setattr(json_documents, "WHOLE_CHARS", whole_chars)
    spans = [otlp_span(number + 1, attributes={"text": "é東" * 2_000}) for number in range(400)]
    spans[250]["name"] = ["not text"]
    batches = [otlp_request(spans[at : at + 40])["resourceSpans"][0] for at in range(0, 400, 40)]

    rows, summary = imported(json.dumps({"resourceSpans": batches}, indent=1, ensure_ascii=False).encode())

    assert ids(rows) == [number for number in range(1, 401) if number != 251]
    assert {row["service"] for row in rows} == {"desk"}
    assert f"span {251:016x} is unreadable" in summary.warnings[0]
