"""Against a real Phoenix. Opt in by naming a Python that has arize-phoenix in PHOENIX_TEST_PYTHON."""

import json
import os
import socket
import subprocess
import time
import urllib.request
from contextlib import suppress

import pytest
from click.testing import CliRunner
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.ingest.formats.samples import CALL_ATTRIBUTES, SECOND, START, iso, stored
from tollgraph.cli.main import main
from tollgraph.store.store import Store

PYTHON = os.environ.get("PHOENIX_TEST_PYTHON")
pytestmark = pytest.mark.skipif(not PYTHON, reason="PHOENIX_TEST_PYTHON is not set")

# Phoenix's gRPC listener ignores PHOENIX_HOST.
SERVE = """
import sys
from grpc.aio._server import Server
listen = Server.add_insecure_port
Server.add_insecure_port = lambda self, address: listen(self, "127.0.0.1:0")
from phoenix.server.main import main
sys.argv = ["phoenix", "serve"]
main()
"""
EXPORT = """
import json, sys
from phoenix.client import Client
spans = Client(base_url=sys.argv[1]).spans
frame = spans.get_spans_dataframe(project_identifier="desk")
frame.to_csv("frame.csv", index=False)
frame.to_parquet("frame.parquet", index=False)
frame.to_json("frame.jsonl", orient="records", lines=True)
json.dump(spans.get_spans(project_identifier="desk", limit=1000), open("spans.json", "w"))
"""
QUIET = {
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
}
OPENINFERENCE = {
    "openinference.span.kind": "LLM",
    "llm.model_name": "gpt-4o",
    "llm.token_count.prompt": 120,
    "llm.token_count.completion": 30,
    "llm.token_count.prompt_details.cache_read": 100,
}
CALLS = 1100


def wait_for(url, count=1):
    deadline = time.monotonic() + 400
    while time.monotonic() < deadline:
        with suppress(OSError), urllib.request.urlopen(url, timeout=30) as response:
            if len(json.load(response)["data"]) >= count:
                return
        time.sleep(1)
    pytest.fail(f"no data at {url}")


@pytest.fixture
def phoenix(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    environment = os.environ | QUIET | {"PHOENIX_PORT": str(port), "PHOENIX_WORKING_DIR": str(tmp_path)}
    with subprocess.Popen([PYTHON, "-c", SERVE], env=environment) as server:
        try:
            wait_for(f"http://127.0.0.1:{port}/v1/projects")
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()


def send_a_call_a_second(url):
    resource = Resource({"openinference.project.name": "desk"})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(f"{url}/v1/traces", timeout=120)))
    for second in range(CALLS):
        start, attributes = START + second * SECOND, OPENINFERENCE if second % 2 else CALL_ATTRIBUTES
        provider.get_tracer("app").start_span("chat", start_time=start, attributes=attributes).end(
            start + 1000
        )
    provider.shutdown()
    # Phoenix stores spans later, and in no fixed order.
    middle = iso(START + CALLS // 2 * SECOND).replace("+00:00", "Z")
    for bound in ("start_time", "end_time"):
        wait_for(f"{url}/v1/projects/desk/spans?limit=1000&{bound}={middle}", CALLS // 2)


def run(store, *arguments):
    result = CliRunner().invoke(main, ["import", "--store", store, *arguments])
    assert result.exit_code == 0, result.output
    rows = [row for row in stored(Store(store)) if row["role"] == "call"]
    fields = ("input_tokens", "output_tokens", "cache_read_tokens")
    return (len(rows), *(sum(row[field] or 0 for row in rows) for field in fields)), result.stderr


def test_pulls_and_exports(phoenix):
    send_a_call_a_second(phoenix)

    assert run("all", "--from", "phoenix", phoenix) == ((CALLS, CALLS * 120, CALLS * 30, CALLS * 50), "")
    period = ["--since", iso(START + 10 * SECOND), "--until", iso(START + 20 * SECOND), "--project", "desk"]
    assert run("period", "--from", "phoenix", phoenix, *period) == ((10, 1200, 300, 500), "")

    subprocess.run([PYTHON, "-c", EXPORT, phoenix], env=os.environ | QUIET, check=True, timeout=300)
    for name in ("frame.csv", "frame.parquet", "frame.jsonl", "spans.json"):
        totals, warnings = run(f"store-{name}", name)
        assert totals == (1000, 120_000, 30_000, 50_000), name
        assert "exactly 1,000 Phoenix spans" in warnings
