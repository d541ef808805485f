"""The CPU that one tracer adds to a call: overhead TRACER ENDPOINT ROUNDS.

A call varies by more than a tracer adds to it. So each round makes an untraced call, one in a bare span and
a traced one, in random order, and takes their differences. Export is timed apart, as one batch.
"""

import functools
import json
import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from benchmarks.probes import tracers
from benchmarks.probes.chat import INPUT_TOKENS, MODEL, OUTPUT_TOKENS, Chat

BARE_SCOPE = "bare"
CASES = {
    "2 messages": (2, False),
    "50 messages": (50, False),
    "2 messages, streamed": (2, True),
    "50 messages, streamed": (50, True),
}
LONG_HISTORY = "200 messages"
_SHAPES: dict[str, tuple[Any, ...]] = {**CASES, LONG_HISTORY: (200, False, True)}
_WARM_UP_ROUNDS = 10
_ASKED = {
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "openai",
    "gen_ai.request.model": MODEL,
    "gen_ai.output.type": "text",
    "server.address": "127.0.0.1",
    "server.port": 443,
}
_HEARD = {
    "gen_ai.response.id": "chatcmpl-1",
    "gen_ai.response.model": MODEL,
    "gen_ai.usage.input_tokens": INPUT_TOKENS,
    "gen_ai.usage.output_tokens": OUTPUT_TOKENS,
    "gen_ai.usage.cache_read.input_tokens": 1_024,
    "gen_ai.usage.reasoning.output_tokens": 0,
}


def _cpu_us(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return (time.process_time() - started) * 1e6


def _middle_mean(values: Iterable[float]) -> float:
    """Steadier than a median, and as deaf to pauses."""
    ordered = sorted(values)
    quarter = len(ordered) // 4
    return statistics.fmean(ordered[quarter : len(ordered) - quarter])


def _measure(
    plain: Chat, traced: Chat, flush: tracers.Flush, bare: TracerProvider, rounds: int
) -> dict[str, float]:
    tracer = bare.get_tracer(BARE_SCOPE)

    def in_bare_span() -> None:
        with tracer.start_as_current_span(f"chat {MODEL}", attributes=_ASKED) as span:
            plain()
            span.set_attributes(_HEARD)

    arms = {"untraced": plain, "bare": in_bare_span, "traced": traced}
    times: dict[str, list[float]] = {arm: [] for arm in arms}
    for _ in range(rounds):
        for arm in random.sample(list(arms), len(arms)):
            times[arm].append(_cpu_us(arms[arm]))
    readings = {"untraced": _middle_mean(times["untraced"])}
    for arm, export in (("bare", bare.force_flush), ("traced", flush)):
        added = _middle_mean(us - base for us, base in zip(times[arm], times["untraced"], strict=True))
        readings[arm] = added + _cpu_us(export) / rounds
    return readings


def main(tracer: str, endpoint: str, rounds: int) -> None:
    # Nothing is exported until it is timed.
    os.environ.update(OTEL_BSP_SCHEDULE_DELAY="3600000", OTEL_BSP_MAX_EXPORT_BATCH_SIZE="2048")
    plain = {case: Chat(*shape) for case, shape in _SHAPES.items()}
    bare = TracerProvider()
    bare.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
    flush = getattr(tracers, tracer)(BatchSpanProcessor(OTLPSpanExporter(endpoint)))
    cases = {}
    for case, shape in _SHAPES.items():
        measure = functools.partial(_measure, plain[case], Chat(*shape), flush, bare)
        measure(_WARM_UP_ROUNDS)
        cases[case] = measure(rounds)
    print(json.dumps({"cases": cases, "calls": len(_SHAPES) * (_WARM_UP_ROUNDS + rounds)}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
