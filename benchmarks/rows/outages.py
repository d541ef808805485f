"""A traced app while its collector is down, its disk is full or its store is read-only."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from subprocess import PIPE
from typing import NamedTuple

import tollgraph
from benchmarks import faults
from benchmarks.figures import Figure, require
from benchmarks.processes import running

_FAULTS = {
    "collector down": faults.collector_down,
    "disk full": faults.disk_full,
    "read-only": faults.read_only,
}
_SHORT_CALLS = 2_000
_LOGGED_COUNT = re.compile(r"([\d,]+) spans")


class _Run(NamedTuple):
    mean_s: float
    longest_s: float
    memory_mb: list[float]  # after each fifth of the calls
    stored: int
    dropped: int  # as a report says if the fault was mended, else as the app's log says


def _run(
    cause: Callable[[Path], AbstractContextManager[faults.Fault]],
    store: Path,
    calls: int,
    mended: bool = True,
) -> _Run:
    with cause(store) as fault:
        command = [sys.executable, "-m", "benchmarks.probes.outage", calls, fault.destination]
        with running(command, store.parent, stdin=PIPE, stderr=PIPE, preexec_fn=fault.in_app) as app:
            readings = app.stdout.readline() if app.stdout else ""
            if mended:
                fault.mend(app.pid)
            log = app.communicate("\n" if mended else "")[1]
        require(f"The exit code of the app, which logged {log!r}", app.returncode, 0)
        stored, dropped = _counts(store)
    if not mended:
        dropped = sum(int(count.replace(",", "")) for count in _LOGGED_COUNT.findall(log))
    return _Run(**json.loads(readings), stored=stored, dropped=dropped)


def _counts(store: Path) -> tuple[int, int]:
    if not any(file.is_file() for file in store.rglob("*")):
        return 0, 0
    query = "SELECT coalesce(sum(call_spans), 0) AS stored, coalesce(sum(spans_dropped), 0) AS dropped FROM span_counts"
    (counts,) = tollgraph.load(store).sql(query)
    return counts["stored"], counts["dropped"]


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    calls = 50_000 if quick else 1_000_000
    for name, cause in _FAULTS.items():
        well = _run(faults.none, scratch / f"before {name}", calls // 20)
        require("Spans stored with no fault", well.stored, calls // 20)
        run = _run(cause, scratch / name, calls)
        require(f"Spans were dropped with the {name}", run.dropped > 0, True)
        yield Figure(
            f"{name}: time a call ÷ with no fault",
            run.mean_s / well.mean_s,
            f"{run.mean_s * 1e6:.0f} µs; longest call {run.longest_s * 1e3:.0f} ms, "
            f"with no fault {well.longest_s * 1e3:.0f}",
            at_most=1.25,
        )
        early_mb, late_mb = run.memory_mb[0], run.memory_mb[-1]
        what = f"{name}: memory after {calls:,} calls ÷ after {calls // 5:,}"
        yield Figure(
            what, late_mb / early_mb, ", ".join(f"{mb:.0f}" for mb in run.memory_mb) + " MB", at_most=1.05
        )
        yield _unaccounted(f"{name}, then mended: spans that the report misses", run, calls)
        short = _run(cause, scratch / f"{name} to the end", _SHORT_CALLS, mended=False)
        yield _unaccounted(f"{name} until exit: spans that the log misses", short, _SHORT_CALLS)


def _unaccounted(what: str, run: _Run, calls: int) -> Figure:
    readings = f"of {calls:,}: {run.stored:,} stored, {run.dropped:,} counted as dropped"
    return Figure(what, abs(calls - run.stored - run.dropped), readings, unit="", at_most=0)
