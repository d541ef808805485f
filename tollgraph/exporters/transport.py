"""One OTLP request to a collector, over HTTP or gRPC.

OpenTelemetry's own exporters add the environment's headers to every endpoint, so they would hand a vendor's
key to another host. They also sleep between retries, which an exit cannot cut short.
"""

import functools
import mmap
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from tollgraph.config.environment import setting
from tollgraph.exporters.background import importing
from tollgraph.exporters.target import TOKEN_VARIABLE, Target

# After this long without an answer, an exit no longer waits for the collector.
STALLED_SECONDS = 1
_BUSY_STATUSES = (429, 502, 503, 504)
_MAX_ANSWER_BYTES = 1 << 16
_GRPC_METHODS = {
    "traces": "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
    "metrics": "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export",
}
_NEEDS_CREDENTIALS = f"the collector wants other credentials. For `tollgraph serve`, set {TOKEN_VARIABLE}."


class Unreachable(OSError):
    """There was no answer. The collector may be back soon."""


class Busy(OSError):
    """The collector asks for the request again later."""


class _Silence:
    """Since when the collector has not answered. Forked workers share it, so each need not find out anew."""

    def __init__(self) -> None:
        self._memory = mmap.mmap(-1, 8)

    @property
    def since(self) -> float:
        started: float = struct.unpack_from("d", self._memory)[0]
        return started

    def begin(self) -> None:
        if not self.since:
            struct.pack_into("d", self._memory, 0, time.monotonic())

    def end(self) -> None:
        struct.pack_into("d", self._memory, 0, 0)


@functools.lru_cache(maxsize=8)
def _silence_of(host: str) -> _Silence:
    """Spans and metrics share it too."""
    return _Silence()


class Transport:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._silence = _silence_of(target.host)
        if target.uses_grpc:
            # grpc needs this module, which refuses to load once the interpreter has begun to exit.
            import concurrent.futures.thread  # noqa: F401
        self.forked()

    def forked(self) -> None:
        self._post: Callable[[bytes], bytes] | None = None
        self._is_waiting = False

    def is_stalled(self) -> bool:
        since = self._silence.since
        return self._is_waiting and since > 0 and time.monotonic() - since > STALLED_SECONDS

    def send(self, body: bytes) -> bytes:
        """The collector's answer. Raises OSError if it did not take the request."""
        if self._post is None:
            # Here and not at start-up, which is quicker, and lets gevent patch `ssl` before it is imported.
            with importing():
                self._post = _over_grpc(self._target) if self._target.uses_grpc else _over_http(self._target)
        self._is_waiting = True
        self._silence.begin()
        try:
            answer = self._post(body)
        except Unreachable:
            raise
        except OSError:
            self._silence.end()
            raise
        finally:
            self._is_waiting = False
        self._silence.end()
        return answer


def _unreachable(used: str, other: str) -> Unreachable:
    return Unreachable(
        f"the collector did not answer over {used}. Check that it is up, "
        f"or set OTEL_EXPORTER_OTLP_PROTOCOL={other}."
    )


def _over_http(target: Target) -> Callable[[bytes], bytes]:
    import encodings.idna  # noqa: F401 (the first connection would import it)
    import gzip
    import http.client
    import ssl
    import urllib.request
    import zlib

    # With no handler for redirects, credentials cannot follow one to another host.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.ProxyHandler())
    opener.add_handler(urllib.request.HTTPHandler())
    opener.add_handler(urllib.request.UnknownHandler())
    if target.url.startswith("https:"):
        tls = ssl.create_default_context(cafile=target.certificate or setting("REQUESTS_CA_BUNDLE"))
        if target.client_certificate:
            tls.load_cert_chain(target.client_certificate, target.client_key)
        opener.add_handler(urllib.request.HTTPSHandler(context=tls))
    headers = {"content-type": "application/x-protobuf", "user-agent": "tollgraph", **dict(target.headers)}
    compressors: dict[str | None, Callable[[bytes], bytes]] = {
        "gzip": gzip.compress,
        "deflate": zlib.compress,
    }
    if compress := compressors.get(target.compression):
        headers["content-encoding"] = str(target.compression)

    def post(body: bytes) -> bytes:
        request = urllib.request.Request(target.url, compress(body) if compress else body, headers)
        try:
            with opener.open(request, timeout=target.timeout_s) as response:
                status: int = response.status
                answer: bytes = response.read(_MAX_ANSWER_BYTES)
        except ValueError:  # its message would quote the header
            raise OSError("a header or the address has a character that HTTP does not allow.") from None
        except (OSError, http.client.HTTPException) as error:
            if isinstance(reason := getattr(error, "reason", None), ssl.SSLCertVerificationError):
                raise OSError(
                    f"its certificate is not trusted ({reason.verify_message}). "
                    "Set OTEL_EXPORTER_OTLP_CERTIFICATE."
                ) from None
            raise _unreachable("HTTP", "grpc") from None
        if status in _BUSY_STATUSES:
            raise Busy(f"the collector stayed busy (HTTP {status}).")
        if status in (401, 403):
            raise OSError(_NEEDS_CREDENTIALS)
        if status >= 300:
            raise OSError(f"the collector refused them (HTTP {status}). Check the address and the protocol.")
        return answer

    return post


def _over_grpc(target: Target) -> Callable[[bytes], bytes]:
    try:
        import grpc
    except ImportError:
        raise OSError("gRPC is not installed. Run `pip install grpcio`, or send over HTTP.") from None

    compression = {"gzip": grpc.Compression.Gzip, "deflate": grpc.Compression.Deflate}.get(
        target.compression or ""
    )
    files = (target.certificate, target.client_key, target.client_certificate)
    keys = [Path(file).read_bytes() if file else None for file in files]

    def open_channel() -> Any:
        if target.url.startswith("https:"):
            return grpc.secure_channel(target.host, grpc.ssl_channel_credentials(*keys))
        return grpc.insecure_channel(target.host)

    def post(body: bytes) -> bytes:
        try:
            # A channel for each request: one that stayed open would be in the way of the app's forks.
            with open_channel() as channel:
                export = channel.unary_unary(_GRPC_METHODS[target.signal])
                answer: bytes = export(body, target.timeout_s, target.headers, compression=compression)
        except ValueError:
            raise OSError("a header has a character that gRPC does not allow.") from None
        except grpc.RpcError as error:
            raise _grpc_fault(error) from None
        return answer

    return post


def _grpc_fault(error: Any) -> OSError:
    code = error.code().name
    asks_for_a_retry = any(name == "grpc-status-details-bin" for name, _ in error.trailing_metadata() or ())
    if code in ("UNAVAILABLE", "RESOURCE_EXHAUSTED") and asks_for_a_retry:
        return Busy(f"the collector stayed busy ({code}).")
    if code in ("UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "ABORTED"):
        return _unreachable("gRPC", "http/protobuf")
    if code in ("UNAUTHENTICATED", "PERMISSION_DENIED"):
        return OSError(_NEEDS_CREDENTIALS)
    return OSError(f"the collector refused them ({code}).")
