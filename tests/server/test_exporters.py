"""The real Python and Node.js exporters give the report that a file of the same spans gives."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from types import SimpleNamespace

import grpc
import pytest
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter as GrpcExporter
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter as HttpExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

import tollgraph
from tests.server.harness import as_json, conversations, ids, stored_ids
from tests.support.reused_profiles import reused_profiles  # noqa: F401
from tollgraph.server.access import Access
from tollgraph.store.store import Store

pytestmark = pytest.mark.usefixtures("reused_profiles")
NODE = Path(__file__).with_name("node")
SPANS = conversations(5)


@pytest.fixture(scope="module")
def from_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("file") / "spans.jsonl"
    path.write_bytes(as_json(SPANS) + b"\n")
    report = tollgraph.load(path).report()
    assert (report.totals.requests, report.totals.calls, report.totals.input_tokens) == (5, 10, 2000)
    return report


@pytest.fixture(scope="module")
def node_modules():
    if not (shutil.which("node") and shutil.which("npm")):
        pytest.skip("needs Node.js")
    manifest = (NODE / "package.json").read_bytes()
    folder = (
        Path(__file__).parents[2] / ".cache" / f"node-exporters-{hashlib.sha256(manifest).hexdigest()[:8]}"
    )
    if not (folder / "installed").exists():
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "package.json").write_bytes(manifest)
        install = "npm install --no-package-lock --no-audit --no-fund --no-update-notifier --ignore-scripts"
        subprocess.run(install.split(), cwd=folder, check=True, timeout=300)
        (folder / "installed").touch()
    return folder / "node_modules"


def url(client, transport):
    if transport == "grpc":
        return f"http://127.0.0.1:{client.grpc_port}"
    return f"http://127.0.0.1:{client.http_port}/v1/traces"


def export_from_python(exporter):
    generator = SimpleNamespace(
        generate_trace_id=lambda: int(span["trace"], 16),
        generate_span_id=lambda: int(span["id"], 16),
        is_trace_id_random=lambda: False,
    )
    provider = TracerProvider(resource=Resource({"service.name": "desk"}), id_generator=generator)
    provider.add_span_processor(BatchSpanProcessor(exporter, max_export_batch_size=7))
    for span in SPANS:
        parent = trace.SpanContext(
            int(span["trace"], 16), int(span["parent"] or "0", 16), False, trace.TraceFlags(1)
        )
        context = trace.set_span_in_context(trace.NonRecordingSpan(parent))
        started = provider.get_tracer("app").start_span(
            span["name"], context, attributes=span["attributes"], start_time=span["start"]
        )
        started.end(span["end"])
    provider.shutdown()


@pytest.mark.parametrize(
    "transport, exporter, compression",
    [
        ("http", HttpExporter, Compression.NoCompression),
        ("http", HttpExporter, Compression.Gzip),
        ("grpc", GrpcExporter, grpc.Compression.NoCompression),
        ("grpc", GrpcExporter, grpc.Compression.Gzip),
    ],
)
def test_python(listen, store, from_file, monkeypatch, transport, exporter, compression):
    client = listen(access=Access(token="s3cret"))
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "Authorization=Bearer%20s3cret")

    export_from_python(exporter(url(client, transport), compression=compression))

    assert tollgraph.load(store).report() == from_file


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("transport", ["http", "proto", "grpc"])
def test_node(listen, store, from_file, node_modules, transport, compression):
    client = listen(access=Access(token="s3cret"))
    settings = {"NODE_PATH": str(node_modules), "OTEL_EXPORTER_OTLP_HEADERS": "Authorization=Bearer%20s3cret"}

    subprocess.run(
        ["node", NODE / "send.js", transport, url(client, transport), compression],
        input=json.dumps(SPANS).encode(),
        env=os.environ | settings,
        check=True,
        timeout=120,
    )

    assert tollgraph.load(store).report() == from_file


@pytest.mark.parametrize("transport, exporter", [("http", HttpExporter), ("grpc", GrpcExporter)])
def test_an_exporter_resends_what_the_store_refused(listen, store, transport, exporter):
    failures = [OSError(28, "No space left on device")]

    class FullOnce(Store):
        def add(self, spans):
            if failures:
                raise failures.pop()
            return super().add(spans)

    export_from_python(exporter(url(listen(FullOnce(store)), transport), timeout=60))

    assert not failures
    assert stored_ids(store) == ids(SPANS)
