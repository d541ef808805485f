"""A first report against G, the CPU time of a plain group-by, and a repeat after 1% new spans against the first."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.figures import Figure
from benchmarks.generate import fill
from benchmarks.reporting import Timing, checked_report


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    spans = 100_000 if quick else 1_000_000
    firsts, repeats = [], []
    for run in range(1 if quick else 3):
        store = scratch / str(run)
        ledger = fill(store, spans)
        firsts.append(checked_report(store, ledger))
        repeats.append(checked_report(store, fill(store, spans // 100, ledger=ledger), cached=True))
    first, repeat = (Timing(*map(median, zip(*runs, strict=True))) for runs in (firsts, repeats))
    readings = f"{first.cpu_s:.1f} s of CPU in {first.seconds:.1f} s; G {first.group_by_cpu_s * 1000:.0f} ms"
    yield Figure(
        f"a first report on {spans:,} spans", first.cpu_s / first.group_by_cpu_s, readings, " G", at_most=200
    )
    yield Figure("its peak memory", max(run.peak_mb for run in firsts), unit=" MB", at_most=500)
    readings = f"{repeat.cpu_s:.2f} s of CPU in {repeat.seconds:.2f} s"
    yield Figure("a repeat after 1% more ÷ the first", repeat.cpu_s / first.cpu_s, readings, at_most=0.1)
