"""Requests that are small on the wire and huge once decoded."""

import gzip
import json

import grpc
import pytest
from google.rpc.status_pb2 import Status

from tests.server.harness import JSON, as_json, as_protobuf, conversations, ids, stored_ids
from tollgraph.ingest.formats import otlp_limits

GZIP = {"Content-Encoding": "gzip"}
# For each list: the field numbers down to it in protobuf, the JSON around it, and the limit that it meets.
IN_SPAN = '{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}'
FLOODS = {
    "resources": ([1], '{"resourceSpans":[%s]}', "resources"),
    "scopes": ([1, 2], '{"resourceSpans":[{"scopeSpans":[%s]}]}', "scopes"),
    "spans": ([1, 2, 2], IN_SPAN, "spans"),
    "spans in snake case": ([1, 2, 2], '{"resource_spans":[{"scope_spans":[{"spans":[%s]}]}]}', "spans"),
    "events": ([1, 2, 2, 11], IN_SPAN % '{"events":[%s]}', "events and links"),
    "links": ([1, 2, 2, 13], IN_SPAN % '{"links":[%s]}', "events and links"),
    "attributes": ([1, 2, 2, 9], IN_SPAN % '{"attributes":[%s]}', "fields"),
    "resource attributes": ([1, 1, 1], '{"resourceSpans":[{"resource":{"attributes":[%s]}}]}', "fields"),
    "nested values": (
        [1, 2, 2, 9, 2, 5, 1],
        IN_SPAN % '{"attributes":[{"value":{"arrayValue":{"values":[%s]}}}]}',
        "fields",
    ),
    "unknown fields": ([15], '{"other":[%s]}', "fields"),
}


def flood(numbers, count):
    body = bytes([numbers[-1] << 3 | 2, 0]) * count
    for number in reversed(numbers[:-1]):
        size, prefix = len(body), [number << 3 | 2]
        while size > 127:
            prefix.append(size & 127 | 128)
            size >>= 7
        body = bytes([*prefix, size]) + body
    return body


@pytest.mark.parametrize("numbers, around, kind", FLOODS.values(), ids=FLOODS)
def test_a_flood_of_anything_is_refused_for_good_with_the_fix(listen, monkeypatch, numbers, around, kind):
    monkeypatch.setitem(otlp_limits.LIMITS, kind, 1000)
    client, body = listen(), flood(numbers, 1001)

    in_protobuf = client.post(gzip.compress(body), headers=GZIP)
    in_json = client.post((around % ",".join(["{}"] * 1001)).encode(), JSON)
    code, error = client.call(body, compression=grpc.Compression.Gzip)

    assert (in_protobuf.status, in_json.status, code) == (413, 413, grpc.StatusCode.RESOURCE_EXHAUSTED)
    status = Status.FromString(dict(error.trailing_metadata())["grpc-status-details-bin"])
    assert not status.details  # with a delay in it, an exporter would send the same request again
    assert (
        status.message == Status.FromString(in_protobuf.body).message == json.loads(in_json.body)["message"]
    )
    assert f"more than 1,000 {kind}. Send smaller batches" in status.message


def test_the_stated_limit_on_spans(listen):
    response = listen().post(gzip.compress(flood([1, 2, 2], 8 << 20)), headers=GZIP)

    assert response.status == 413
    assert "more than 100,000 spans" in Status.FromString(response.body).message


def test_a_batch_at_the_limit_is_stored_however_long_its_text(listen, store, monkeypatch):
    monkeypatch.setitem(otlp_limits.LIMITS, "spans", 8)
    monkeypatch.setitem(otlp_limits.LIMITS, "fields", 500)
    client, spans = listen(), conversations(2)
    spans[1]["attributes"]["note"] = "\x12\n" * 200_000

    assert client.post(as_protobuf(spans)).status == client.post(as_json(spans), JSON).status == 200
    assert stored_ids(store) == ids(spans * 2)
    assert client.post(as_protobuf(conversations(3)[:9])).status == 413


@pytest.mark.parametrize("comma", [b",", b"\\u002c"])
def test_a_flood_in_the_json_text_of_an_attribute_is_refused_too(listen, monkeypatch, comma):
    monkeypatch.setitem(otlp_limits.LIMITS, "fields", 1000)
    client, spans = listen(), conversations(1)
    spans[1]["attributes"]["gen_ai.input.messages"] = f"[{'0,' * 1000}0]"

    assert client.post(as_protobuf(spans)).status == 413
    assert client.post(as_json(spans).replace(b"0,0,", b"0%s0%s" % (comma, comma)), JSON).status == 413


@pytest.mark.parametrize("body", [b"\xff" * 300_000, flood([1, 2, 2, 9], 150_000)[:-1]], ids=["noise", "cut"])
def test_a_large_request_that_cannot_be_counted_is_unreadable(listen, body):
    assert listen().post(body).status == 400
