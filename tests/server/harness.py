"""Spans to send, a client to send them with, and a look at what was stored."""

import http.client
import json
import re
import time
from dataclasses import dataclass
from types import SimpleNamespace

import grpc
import pyarrow.parquet as pq
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tollgraph.store.store import Store

PROTOBUF = "application/x-protobuf"
JSON = "application/json"
TRACE_SERVICE = "trace.v1.TraceService"
START_NS = 1_790_000_000 * 10**9


def conversation(number):
    """Four spans: triage makes a call of 100 + 10 tokens, and billing beneath it one of 300 + 30."""

    def span(own, parent, start_s, end_s, attributes):
        return {
            "trace": f"{number + 1:032x}",
            "id": f"{(number << 8) + own:016x}",
            "parent": parent and f"{(number << 8) + parent:016x}",
            "name": attributes["gen_ai.operation.name"],
            "start": START_NS + (number + start_s) * 10**9,
            "end": START_NS + (number + end_s) * 10**9,
            "attributes": attributes,
        }

    def agent(name):
        return {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}

    def call(input_tokens):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4o-mini",
            "gen_ai.request.temperature": 0.5,
            "gen_ai.request.stream": False,
            "gen_ai.response.id": f"answer-{number}-{input_tokens}",
            "gen_ai.usage.input_tokens": input_tokens,
            "gen_ai.usage.output_tokens": input_tokens // 10,
        }

    return [
        span(1, None, 0, 9, agent("triage")),
        span(2, 1, 1, 2, call(100)),
        span(3, 1, 3, 8, agent("billing é")),
        span(4, 3, 4, 7, call(300)),
    ]


def conversations(count, first=0):
    return [span for number in range(first, first + count) for span in conversation(number)]


def ids(spans):
    return sorted((span["trace"], int(span["id"], 16)) for span in spans)


def _request(spans, spell_id):
    kinds = {str: "stringValue", int: "intValue", float: "doubleValue", bool: "boolValue"}

    def typed(value):
        if isinstance(value, list):
            return {"arrayValue": {"values": [typed(item) for item in value]}}
        return {kinds[type(value)]: value}

    def pairs(attributes):
        return [{"key": key, "value": typed(value)} for key, value in attributes.items()]

    spans = [
        {
            "traceId": spell_id(span["trace"]),
            "spanId": spell_id(span["id"]),
            "parentSpanId": spell_id(span["parent"] or ""),
            "name": span["name"],
            "startTimeUnixNano": span["start"],
            "endTimeUnixNano": span["end"],
            "attributes": pairs(span["attributes"]),
        }
        for span in spans
    ]
    resource = {"attributes": pairs({"service.name": "desk"})}
    return {
        "resourceSpans": [{"resource": resource, "scopeSpans": [{"scope": {"name": "app"}, "spans": spans}]}]
    }


def as_json(spans):
    return json.dumps(_request(spans, str)).encode()


def as_protobuf(spans):
    def snake_case(value):
        if isinstance(value, dict):
            return {re.sub("([A-Z])", r"_\1", key).lower(): snake_case(item) for key, item in value.items()}
        return [snake_case(item) for item in value] if isinstance(value, list) else value

    return ExportTraceServiceRequest(**snake_case(_request(spans, bytes.fromhex))).SerializeToString()


def stored_ids(location):
    """Straight from the Parquet files, repeats included."""
    store = Store(location)
    tables = [pq.ParquetFile(store.path(file)).read(["trace_id", "span_id"]) for file in store.files()]
    return sorted((row["trace_id"], row["span_id"]) for table in tables for row in table.to_pylist())


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)
    return result


@dataclass
class Client:
    http_port: int
    grpc_port: int

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=60)

    def ask(self, method, path, body=None, headers=None):
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return SimpleNamespace(status=response.status, headers=response.headers, body=response.read())
        finally:
            connection.close()

    def post(self, body, content_type=PROTOBUF, headers=None, path="/v1/traces"):
        return self.ask("POST", path, body, {"Content-Type": content_type, **(headers or {})})

    def call(self, body, service=TRACE_SERVICE, timeout=60, **options):
        """Gives the gRPC code and the answer, or the error in its place."""
        settings = [("grpc.enable_http_proxy", 0)]
        with grpc.insecure_channel(f"127.0.0.1:{self.grpc_port}", settings) as channel:
            export = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/Export")
            try:
                return grpc.StatusCode.OK, export(body, timeout=timeout, **options)
            except grpc.RpcError as error:
                return error.code(), error

    def metric(self, name):
        lines = self.ask("GET", "/metrics").body.decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines)[f"tollgraph_receiver_{name}"])
