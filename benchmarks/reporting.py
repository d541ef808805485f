"""A timed report, checked against what was generated."""

import shutil
from pathlib import Path
from typing import NamedTuple

from benchmarks.figures import require
from benchmarks.generate import Ledger
from benchmarks.processes import probe
from tollgraph.profiles.cache import CACHE_FOLDER


class Timing(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    group_by_cpu_s: float


def checked_report(store: Path, ledger: Ledger, *, cached: bool = False, after: str = "") -> Timing:
    """`after` is `compact` or `compare`, which then runs first and is timed too."""
    if not cached:
        shutil.rmtree(store / CACHE_FOLDER, ignore_errors=True)
    readings = probe("report", store, after, folder=store)
    totals = readings.pop("totals")
    for name in ("requests", "calls", "input_tokens", "output_tokens"):
        require(f"The report's {name}", totals[name], getattr(ledger, name))
    return Timing(**readings)
