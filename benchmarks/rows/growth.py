"""How profiling, and a report on what is profiled, grow with ten times the spans."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure
from benchmarks.generate import fill
from benchmarks.reporting import checked_report


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    spans = 25_000 if quick else 1_000_000
    few, many = fill(scratch / "few", spans), fill(scratch / "many", 10 * spans)
    stores = {scratch / "few": few, scratch / "many": many}
    small, large = (checked_report(store, ledger, after="compact") for store, ledger in stores.items())
    readings = f"{large.cpu_s:.0f} s and {small.cpu_s:.1f} s of CPU; {large.seconds:.0f} s by the clock"
    sizes = f"{many.spans:,} spans ÷ {few.spans:,}"
    yield Figure(f"`compact` and a report: {sizes}", large.cpu_s / small.cpu_s, readings, at_most=12)
    yield Figure(f"their peak memory, {many.spans:,} spans", large.peak_mb, unit=" MB", at_most=500)
    pairs = [
        [checked_report(store, ledger, cached=True) for store, ledger in stores.items()]
        for _ in range(1 if quick else 5)
    ]
    small_s, large_s = (median(run.cpu_s for run in runs) for runs in zip(*pairs, strict=True))
    readings = f"{large_s:.2f} s and {small_s:.2f} s of CPU; peak {pairs[0][1].peak_mb:.0f} MB"
    yield Figure(f"a report after that: {sizes}", large_s / small_s, readings, at_most=2.5)
