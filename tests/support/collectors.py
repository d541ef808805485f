"""Tiny OTLP collectors on loopback. Each yields its endpoint and the spans that it has received."""

import gzip
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as services


def _spans(request):
    return [span for group in request.resource_spans for scope in group.scope_spans for span in scope.spans]


@contextmanager
def over_http(status=200, requests=None):
    """`status` may be a list, which is used up in turn. `requests` gains each one's path and headers."""
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            if self.headers["content-encoding"] == "gzip":
                body = gzip.decompress(body)
            if requests is not None:
                requests.append((self.path, self.headers))
            answer = (status.pop(0) if status else 200) if isinstance(status, list) else status
            if self.path == "/v1/traces" and answer == 200:
                received.extend(_spans(messages.ExportTraceServiceRequest.FromString(body)))
            self.send_response(answer)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", received
        finally:
            server.shutdown()


@contextmanager
def over_grpc(requests=None):
    received = []

    class Service(services.TraceServiceServicer):
        def Export(self, request, context):
            received.extend(_spans(request))
            if requests is not None:
                requests.append(dict(context.invocation_metadata()))
            return messages.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    services.add_TraceServiceServicer_to_server(Service(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    try:
        yield f"http://127.0.0.1:{port}", received
    finally:
        server.stop(None).wait()
