"""CPU added to an OpenAI call, export included, as a multiple of what a bare SDK span adds."""

import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from statistics import median

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import tollgraph
from benchmarks.figures import Figure, require
from benchmarks.peers import python_of
from benchmarks.probes.chat import OUTPUT_TOKENS
from benchmarks.probes.overhead import BARE_SCOPE, CASES, LONG_HISTORY
from benchmarks.processes import probe

_OURS = {"files": "span files", "otlp": "OTLP"}
_PEERS = {
    "official": "official",
    "openinference": "OpenInference",
    "openllmetry": "OpenLLMetry",
    "openlit": "OpenLIT",
    "logfire": "Logfire",
}
_OUTPUT_NAMES = ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion")

Readings = dict[str, dict[str, float]]  # by case


class _Collector(HTTPServer):
    """Counts the spans that arrive with the right usage."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Export)
        self.calls: Counter[str] = Counter()


class _Export(BaseHTTPRequestHandler):
    server: _Collector

    def do_POST(self) -> None:
        request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        for group in (group for batch in request.resource_spans for group in batch.scope_spans):
            self.server.calls["bare" if group.scope.name == BARE_SCOPE else "traced"] += sum(
                any(a.key in _OUTPUT_NAMES and a.value.int_value == OUTPUT_TOKENS for a in span.attributes)
                for span in group.spans
            )
        self.send_response_only(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


def _run(tracer: str, scratch: Path, rounds: int) -> Readings:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    python = sys.executable if tracer in _OURS else python_of(tracer)
    with _Collector() as collector:
        threading.Thread(target=collector.serve_forever, daemon=True).start()
        endpoint = f"http://127.0.0.1:{collector.server_port}/v1/traces"
        found = probe("overhead", tracer, endpoint, rounds, folder=folder, python=python)
        collector.shutdown()
    if tracer == "files":
        totals = tollgraph.load(folder / ".tollgraph").report().totals
        collector.calls["traced"] = totals.output_tokens // OUTPUT_TOKENS
    require(f"Calls from {tracer}", dict(collector.calls), dict.fromkeys(("bare", "traced"), found["calls"]))
    return found["cases"]


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    runs: dict[str, list[Readings]] = {tracer: [] for tracer in (_OURS if quick else _OURS | _PEERS)}
    for _ in range(1 if quick else 3):
        for tracer, done in runs.items():
            done.append(_run(tracer, scratch, rounds=300 if tracer in _OURS and not quick else 100))
    for case, (_, streamed) in CASES.items():
        ratios = {
            name: [run[case]["traced"] / run[case]["bare"] for run in done] for name, done in runs.items()
        }
        for tracer, label in _OURS.items():
            us = {
                arm: median(run[case][arm] for run in runs[tracer]) for arm in ("untraced", "bare", "traced")
            }
            yield Figure(
                f"{case}, to {label} ÷ bare span",
                median(ratios[tracer]),
                f"{min(ratios[tracer]):.2f}–{max(ratios[tracer]):.2f}; adds {us['traced']:.0f} µs to "
                f"{us['untraced']:,.0f}, a bare span {us['bare']:.0f}",
                at_most=2 if streamed else 1.5,
            )
        if peers := sorted((median(ratios[peer]), label) for peer, label in _PEERS.items() if peer in runs):
            yield Figure(
                f"{case}, to OTLP ÷ best peer",
                median(ratios["otlp"]) / peers[0][0],
                "÷ bare span: " + ", ".join(f"{label} {ratio:.1f}" for ratio, label in peers),
                at_most=1,
            )
    for tracer, label in _OURS.items():
        long = [run[LONG_HISTORY] for run in runs[tracer]]
        shares = [100 * us["traced"] / us["untraced"] for us in long]
        yield Figure(
            f"{LONG_HISTORY} of a tool loop, to {label} ÷ untraced call",
            median(shares),
            f"{min(shares):.1f}–{max(shares):.1f}%; adds {median(us['traced'] for us in long):.0f} µs to "
            f"{median(us['untraced'] for us in long):,.0f}",
            unit="%",
            at_most=8,
        )
