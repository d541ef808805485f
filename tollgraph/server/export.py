"""One export request: from the bytes that arrived to the spans to store."""

import gzip
import io
import zlib
from collections.abc import Callable
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tollgraph.ingest.formats.otlp_limits import Tally, TooMany
from tollgraph.ingest.formats.values import MALFORMED, Skip, bad_span
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.ingest.translate import Translator
from tollgraph.server.refusals import Reason, Refusal, too_large

Decode = Callable[[bytes, Skip, Tally], list[RawSpan]]


@dataclass
class Export:
    body: bytes
    decode: Decode
    gzipped: bool = False
    rejected: int = 0
    first_problem: str = ""

    def reject_span(self, problem: str) -> None:
        self.rejected += 1
        self.first_problem = self.first_problem or _brief(problem)

    def read(self, translator: Translator, limit_bytes: int) -> list[Span]:
        """Raises Refusal if the whole request is unreadable. A bad span costs only itself."""
        body, self.body = self.body, b""
        try:
            if self.gzipped:
                body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(limit_bytes + 1)
            if len(body) > limit_bytes:
                raise too_large(limit_bytes)
            raws = self.decode(body, self.reject_span, Tally()) if body else []
        except TooMany as excess:
            raise Refusal(
                Reason.TOO_LARGE,
                f"The request has {excess}. Send smaller batches: lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE, "
                "or send_batch_max_size in a Collector.",
            ) from None
        except (ValueError, OSError, EOFError, zlib.error) as error:
            raise Refusal(Reason.MALFORMED, f"The request is unreadable: {_brief(str(error))}.") from None
        spans = []
        for raw in raws:
            try:
                spans.extend(translator.spans_of(raw))
            except MALFORMED as error:
                self.reject_span(bad_span(error, f"{raw.span_id:016x}"))
        return spans

    def response(self) -> ExportTraceServiceResponse:
        response = ExportTraceServiceResponse()
        if self.rejected:
            response.partial_success.rejected_spans = self.rejected
            response.partial_success.error_message = self.first_problem
        return response


def _brief(problem: str) -> str:
    """It may quote the request, and it must fit in a gRPC trailer."""
    return problem[:200].encode(errors="replace").decode()
