"""A stand-in for the Datadog agent on loopback, so that ddtrace reaches nothing else."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

_SWITCHED_OFF = (
    "DD_CRASHTRACKING_ENABLED",
    "DD_INSTRUMENTATION_TELEMETRY_ENABLED",
    "DD_LLMOBS_ENABLED",
    "DD_LOGS_OTEL_ENABLED",
    "DD_METRICS_OTEL_ENABLED",
    "DD_PROFILING_ENABLED",
    "DD_REMOTE_CONFIGURATION_ENABLED",
    "DD_RUNTIME_METRICS_ENABLED",
    "DD_TRACE_STATS_COMPUTATION_ENABLED",
)


class Agent(NamedTuple):
    environment: dict[str, str]
    payloads: list[bytes]  # each a list of traces, in MessagePack


@contextmanager
def datadog_agent() -> Iterator[Agent]:
    payloads = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            if self.path == "/v0.4/traces":
                payloads.append(body)
            self.send_response(200)
            self.send_header("content-length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

        do_GET = do_PUT = do_POST

        def log_message(self, *_: object) -> None:
            pass

    with (
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
        socket.socket(type=socket.SOCK_DGRAM) as statsd,
    ):
        statsd.bind(("127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        environment = dict.fromkeys(_SWITCHED_OFF, "false") | {
            "DD_DOGSTATSD_URL": f"udp://127.0.0.1:{statsd.getsockname()[1]}",
            "DD_TRACE_AGENT_URL": f"http://127.0.0.1:{server.server_port}",
            "DD_TRACE_API_VERSION": "v0.4",
            "DD_TRACE_OTEL_ENABLED": "true",
        }
        try:
            yield Agent(environment, payloads)
        finally:
            server.shutdown()
