"""What the OTLP specification asks of a receiver."""

import gzip
import json

import grpc
import pytest
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.server.harness import (
    JSON,
    PROTOBUF,
    Client,
    as_json,
    as_protobuf,
    conversation,
    eventually,
    ids,
    stored_ids,
)
from tollgraph.ingest.translate import Translator

GZIP = {"Content-Encoding": "gzip"}
MIB = 1 << 20
SPANS = conversation(0)


@pytest.mark.parametrize(
    "content_type, encode, answer", [(PROTOBUF, as_protobuf, b""), (JSON, as_json, b"{}")]
)
def test_spans_are_on_disk_when_the_answer_comes_in_the_same_type(
    listen, store, content_type, encode, answer
):
    response = listen().post(encode(SPANS), f"{content_type}; charset=utf-8")

    assert (response.status, response.headers["Content-Type"], response.body) == (200, content_type, answer)
    assert stored_ids(store) == ids(SPANS)


def test_an_empty_request_succeeds_and_writes_nothing(listen, store):
    client = listen()

    assert client.post(b"").status == 200
    assert client.post(b"{}", JSON).status == 200
    assert client.call(b"") == (grpc.StatusCode.OK, b"")
    assert not list(store.glob("spans/*"))


def test_a_bad_span_is_a_partial_success(listen, store):
    client, spans = listen(), [{**SPANS[0], "trace": "0" * 32}, *SPANS[1:]]

    in_json = json.loads(client.post(as_json(spans), JSON).body)["partialSuccess"]
    in_grpc = ExportTraceServiceResponse.FromString(client.call(as_protobuf(spans))[1]).partial_success

    assert (in_json["rejectedSpans"], in_grpc.rejected_spans) == ("1", 1)
    assert "trace id" in in_json["errorMessage"]
    assert stored_ids(store) == ids(SPANS[1:] * 2)
    assert client.metric("spans_rejected_total") == 2
    assert client.metric("spans_stored_total") == 6


def test_a_span_that_breaks_translation_or_fits_no_column_costs_only_itself(listen, store, monkeypatch):
    translate = Translator.translate

    def faulty(self, raw):
        span = translate(self, raw)
        if raw.span_id == 1:
            raise KeyError("a bug")
        if raw.span_id == 2:
            span.input_tokens = 2**70
        return span

    monkeypatch.setattr(Translator, "translate", faulty)

    assert json.loads(listen().post(as_json(SPANS), JSON).body)["partialSuccess"]["rejectedSpans"] == "2"
    assert stored_ids(store) == ids(SPANS[2:])


@pytest.mark.parametrize(
    "body, headers, status, cause",
    [
        (b"\xff\xff\xff", {}, 400, "protobuf"),
        (b"plain", GZIP, 400, "gzip"),
        (gzip.compress(as_protobuf(SPANS))[:-12], GZIP, 400, "ended before"),
        (bytes(MIB + 1), {}, 413, "--max-request-mib"),
        ([bytes(MIB // 2)] * 3, {}, 413, "over 1 MiB"),
        (gzip.compress(bytes(MIB + 1)), GZIP, 413, "over 1 MiB"),
        (b"x", {"Content-Encoding": "snappy"}, 415, "gzip or none"),
    ],
    ids=["garbage", "not gzip", "cut gzip", "large", "large in chunks", "large when inflated", "snappy"],
)
def test_a_refusal_is_a_status_that_names_the_cause(listen, store, body, headers, status, cause):
    client = listen(max_request_bytes=MIB)

    response = client.post(body, headers=headers)

    assert response.status == status
    assert cause in Status.FromString(response.body).message
    assert "Retry-After" not in response.headers
    assert client.metric("buffered_bytes") == 0
    assert client.post(as_protobuf(SPANS)).status == 200
    assert stored_ids(store) == ids(SPANS)


@pytest.mark.parametrize("body", [b"{", b"[]", b'{"resourceSpans": 3}', b"[" * 100_000], ids=range(4))
def test_bad_json_is_refused_in_json(listen, body):
    response = listen().post(body, JSON)

    assert (response.status, json.loads(response.body)["code"]) == (400, 3)


def test_a_wrong_path_method_or_type_says_what_is_right(listen):
    client = listen()

    responses = [
        client.post(b"{}", JSON, path="/traces"),
        client.ask("GET", "/v1/traces"),
        client.post(b"", "text/plain"),
    ]

    assert [response.status for response in responses] == [404, 405, 415]
    for response, hint in zip(responses, ["POST /v1/traces", "POST /v1/traces", PROTOBUF], strict=True):
        assert hint in json.loads(response.body)["message"]


def test_grpc_sent_to_the_http_port_is_explained_once(listen, caplog):
    port = listen().http_port

    assert [Client(port, port).call(b"")[0] for _ in range(2)] == [grpc.StatusCode.UNAVAILABLE] * 2
    eventually(lambda: "point it at the gRPC port" in caplog.text)
    assert len(caplog.records) == 1


def test_grpc_refuses_garbage_and_oversize(listen):
    client = listen(max_request_bytes=MIB)

    assert client.call(b"\xff\xff\xff")[0] == grpc.StatusCode.INVALID_ARGUMENT
    assert client.call(bytes(MIB + 1))[0] == grpc.StatusCode.RESOURCE_EXHAUSTED
    assert (
        client.call(bytes(MIB + 1), compression=grpc.Compression.Gzip)[0]
        == grpc.StatusCode.RESOURCE_EXHAUSTED
    )


def test_grpc_takes_more_than_its_default_4_mib(listen, store):
    span = {**SPANS[1], "attributes": {**SPANS[1]["attributes"], "gen_ai.input.messages": "words" * MIB}}

    assert listen().call(as_protobuf([span]))[0] == grpc.StatusCode.OK
    assert stored_ids(store) == ids([span])


def test_logs_and_metrics_are_acknowledged_counted_and_not_stored(listen, store, caplog):
    client = listen()
    logs = ExportLogsServiceRequest(resource_logs=[{"scope_logs": [{"log_records": [{"event_name": "e"}]}]}])

    assert client.post(logs.SerializeToString(), path="/v1/logs").status == 200
    assert client.post(b'{"resourceMetrics": []}', JSON, path="/v1/metrics").body == b"{}"
    assert client.call(logs.SerializeToString(), "logs.v1.LogsService") == (grpc.StatusCode.OK, b"")
    assert client.call(b"", "metrics.v1.MetricsService") == (grpc.StatusCode.OK, b"")

    assert client.metric('requests_ignored_total{signal="logs"}') == 2
    assert caplog.text.count("Discarding the logs") == 1
    assert stored_ids(store) == []
