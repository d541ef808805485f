"""Bytes a span after compacting the small files that a receiver writes."""

from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.generate import Ledger, traffic
from benchmarks.reporting import checked_report
from tollgraph.config.schema import Config
from tollgraph.store.compaction import compact
from tollgraph.store.store import Store

_FILE_SPANS = 2_000


def _bytes(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    store, ledger = Store(scratch), Ledger()
    for table in traffic(50_000 if quick else 1_000_000, file_spans=_FILE_SPANS):
        ledger.enter(table)
        store.add(table)
    loose = _bytes(scratch) / ledger.spans
    compact(store, Config())
    compacted = _bytes(scratch) / ledger.spans
    checked_report(scratch, ledger)
    cache = _bytes(scratch) / ledger.spans - compacted
    readings = f"{loose:.0f} in files of {_FILE_SPANS:,} spans"
    yield Figure("a span, compacted", compacted, readings, unit=" bytes", at_most=64)
    yield Figure("the cache ÷ the spans", cache / compacted, f"{cache:.1f} bytes a span", at_most=0.75)
