"""Each command on small data against the floor F: starting Python, importing DuckDB and running one query."""

import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import wire
from benchmarks.figures import Figure, require
from benchmarks.generate import Ledger
from benchmarks.processes import running


class Command(NamedTuple):
    what: str
    arguments: str
    at_most: float
    answer: str  # words that only a real answer has


_FLOOR = ["-c", "import duckdb; print(duckdb.connect().execute('SELECT 6 * 7').fetchall())"]
_COMMANDS = [
    Command("`--help`", "--help", 0.5, "Rank what to fix"),
    Command("`report` on a 25-span file", "report small.jsonl", 7, " · 1 request · $"),
    Command("`report` on the demo", "report --store demo", 5, " · 150 requests · $"),
    Command("`advise`", "advise --store demo", 8, "a month can be saved"),
    Command("`request`", "request --store demo", 3.5, "request cost $"),
    Command("`check`", "check --store demo --config drafted.toml", 3.5, "Passed: "),
    Command("`breakeven`", "breakeven --store demo", 3.5, "The graph is dearer"),
    Command("the demo's page", "report --store demo --format html", 20, "supervisor → billing"),
]


def _cpu_s(arguments: Sequence[str], answer: str, folder: Path) -> float:
    """From the start of a new process to its exit."""
    with running([sys.executable, *arguments], folder, env={"COLUMNS": "80"}) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    require(f"The exit status and answer of {' '.join(arguments)}", (status, answer in output), (0, True))
    return usage.ru_utime + usage.ru_stime


def _tollgraph(arguments: str, answer: str, folder: Path) -> float:
    return _cpu_s(["-m", "tollgraph", *arguments.split()], answer, folder)


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    (rows,) = wire.batches(25, Ledger())
    (scratch / "small.jsonl").write_bytes(wire.as_json(rows))
    _tollgraph("demo --store demo", "150 requests", scratch)
    _tollgraph("draft --store demo --output drafted.toml", "", scratch)
    for command in _COMMANDS:  # These runs cache the bytecode and the demo's profile.
        _tollgraph(command.arguments, command.answer, scratch)
    pairs: dict[Command, list[tuple[float, float]]] = {command: [] for command in _COMMANDS}
    for _ in range(1 if quick else 15):
        for command in _COMMANDS:
            floor_s = _cpu_s(_FLOOR, "42", scratch)
            pairs[command].append((_tollgraph(command.arguments, command.answer, scratch), floor_s))
    for command, times in pairs.items():
        ours_s, floor_s = map(median, zip(*times, strict=True))
        ratio = median(ours / floor for ours, floor in times)
        yield Figure(command.what, ratio, f"{ours_s:.2f} s; F {floor_s:.2f} s", " F", at_most=command.at_most)
