"""Shapes of traffic that could make the work grow faster than the data."""

import random
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.generate import START_NS, Ledger
from benchmarks.reporting import checked_report
from tollgraph.ingest.model import Span
from tollgraph.store.schema import to_table
from tollgraph.store.store import BUCKET_SPANS, Store

_SECOND = 10**9


def _call(trace: str, number: int, parent: int | None, start_ns: int, tokens: int = 900) -> Span:
    call = Span(
        trace, number, parent, start_ns, start_ns + _SECOND, "call", operation="chat", provider="openai"
    )
    call.request_model, call.input_tokens, call.output_tokens = "gpt-4o", tokens, 100
    return call


def _stages(index: int, names: Iterable[Iterable[str]]) -> Iterator[Span]:
    """One request whose agents run in stages, with no caller stated."""
    trace, start_ns, number = f"{index + 1:032x}", START_NS + index * 60 * _SECOND, 1
    yield Span(trace, 1, None, start_ns, start_ns + 59 * _SECOND, request_id=trace, request_class="any")
    for stage, agents in enumerate(names):
        began_ns = start_ns + 2 * stage * _SECOND
        for name in agents:
            number += 2
            yield Span(trace, number, 1, began_ns, began_ns + _SECOND, "agent", name)
            yield _call(trace, number + 1, number, began_ns)


def _named(requests: int, names: int) -> Iterator[Span]:
    chance = random.Random(names)
    for index in range(requests):
        yield from _stages(index, [["lead"], [f"worker-{chance.randrange(names)}" for _ in range(3)]])


def _paired(requests: int) -> Iterator[Span]:
    """Tasks that ran once in each of two variants, as one call."""
    for index in range(requests):
        call = _call(f"{index + 1:032x}", 1, None, START_NS + index * _SECOND, 500 + index * 7 % 997)
        call.request_id, call.task, call.variant = (
            call.trace_id,
            f"task-{index // 2}",
            ("baseline", "graph")[index % 2],
        )
        call.passed = index % 7 > 0
        yield call


def _filled(folder: Path, spans: Iterator[Span]) -> Ledger:
    store, ledger = Store(folder), Ledger()
    while some := list(islice(spans, BUCKET_SPANS)):
        store.add(some)
        ledger.enter(to_table([span for span in some if span.variant != "baseline"]))
    return ledger


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    widths = (50, 100) if quick else (1_500, 15_000)
    narrow, wide = (
        checked_report(scratch / str(n), _filled(scratch / str(n), _stages(0, [["map"] * n, ["check"] * n])))
        for n in widths
    )
    readings = (
        f"{wide.cpu_s:.1f} s and {narrow.cpu_s:.1f} s of CPU; {wide.peak_mb:.0f} and {narrow.peak_mb:.0f} MB"
    )
    yield Figure(
        f"two stages of {widths[1]:,} ÷ of {widths[0]:,}", wide.cpu_s / narrow.cpu_s, readings, at_most=10
    )

    few, many = (
        checked_report(scratch / f"n{n}", _filled(scratch / f"n{n}", _named(500 if quick else 20_000, n)))
        for n in (5, 30_000)
    )
    readings = f"{many.cpu_s:.1f} s and {few.cpu_s:.1f} s of CPU"
    yield Figure("30,000 ids in agents' names ÷ 5", many.cpu_s / few.cpu_s, readings, at_most=1.5)

    requests = 1_000 if quick else 1_000_000
    ledger = _filled(scratch / "paired", _paired(requests))
    compared = checked_report(scratch / "paired", ledger, after="compare")
    what = f"peak memory of `compare` and a report on {requests:,} requests"
    yield Figure(what, compared.peak_mb, f"{compared.cpu_s:.0f} s of CPU", " MB", at_most=500)
