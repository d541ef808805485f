"""What the search of `optimize` saves, spends and gets wrong, on real scores of 81 designs."""

import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.agentopt import Replay, Table
from benchmarks.figures import Figure, require
from benchmarks.recordings import RECORDINGS
from tollgraph.experiments.search.bench import Goal
from tollgraph.experiments.search.cheapest import find_cheapest
from tollgraph.experiments.search.sizes import split

FOLDER = RECORDINGS / "agentopt"
MARGIN = 0.05
# Tasks → the least saving and the most spending, in percent.
_TARGETS = {1_000: (80, 2), 200: (60, 3.5)}
_START = ("kimi-k2.5", "kimi-k2.5")


class Outcome(NamedTuple):
    spent: float  # as a share of running every design on every task
    saved: float  # as a share of what the cheapest design that truly holds would save
    returned: bool
    is_false: bool


def _search(bench: Replay) -> Outcome:
    table, today, tasks, goal = bench.table, bench.today, len(bench.drawn), Goal(MARGIN)
    search = find_cheapest(bench, bench.options(), split(tasks, goal, pair_usd=0), goal)
    spent = search.spent_usd / (tasks * sum(table.cost.values()))
    if not search.winner:
        return Outcome(spent, 0, returned=False, is_false=False)
    found = bench.models(search.winner.design)
    is_false = fmean(run.score for run in bench.runs[found]) < table.score[today] - MARGIN
    saved = 0 if is_false else (table.cost[today] - table.cost[found]) / table.attainable_usd(today, MARGIN)
    return Outcome(spent, saved, returned=True, is_false=is_false)


def _percent(outcomes: list[Outcome]) -> list[float]:
    return [100 * fmean(column) for column in zip(*outcomes, strict=True)]


def _through_the_server(table: Table, scratch: Path, tasks: int) -> Iterator[Figure]:
    """The real command, on the recording's own app and server."""
    script, data = [sys.executable, FOLDER / "oracle_server.py"], FOLDER / "hotpotqa.csv"
    start = ["--first", _START[0], "--second", _START[1], "--tasks", str(tasks)]
    subprocess.run([*script, "init", data, scratch, *start], check=True)
    models = ",".join(sorted({model for pair in table.runs for model in pair}))
    command = "optimize tasks.jsonl --run app:answer --judge app:score --max-cost-usd 10 --format json"
    with subprocess.Popen(
        [*script, "serve", data, "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            done = subprocess.run(
                [sys.executable, "-m", "tollgraph", *command.split(), "--models", models],
                cwd=scratch,
                env=os.environ | {"OPENAI_BASE_URL": server.stdout.readline().strip()},
                stdout=subprocess.PIPE,
                check=True,
            )
        finally:
            server.terminate()
    result = json.loads(done.stdout)
    require("The verdict", result["quality"], "holds")
    found = tuple(result["changes"]["move"].get(*role) for role in zip(table.roles, _START, strict=True))
    require(f"{found} truly holds", found in table.holding(_START, MARGIN), True)
    saved = (table.cost[_START] - table.cost[found]) / table.attainable_usd(_START, MARGIN)
    ratios = (
        f"{result['cost_ratio']['value']:.3f}× measured, {table.cost[found] / table.cost[_START]:.3f}× true"
    )
    yield Figure("end to end: saving", 100 * saved, f"{' + '.join(found)}: {ratios}", "%")
    spent = result["spent_usd"] / (tasks * sum(table.cost.values()))
    yield Figure("end to end: spend", 100 * spent, f"${result['spent_usd']:.2f} on {tasks:,} tasks", "%")


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    if not FOLDER.is_dir():
        print("  left out: it needs the folder agentopt in RECORDINGS_DIR", file=sys.stderr)
        return
    table, seeds = Table(FOLDER), range(2 if quick else 40)
    halvable = [one for one in table.runs if table.attainable_usd(one, MARGIN) >= table.cost[one] / 2]
    lowered = {today: table.just_past(today, MARGIN) for today in halvable}
    best = max(halvable, key=lambda one: (round(table.score[one], 9), -table.cost[one]))
    for tasks, (least_saved, most_spent) in _TARGETS.items():
        cases = list(itertools.product(halvable, seeds))
        real = [_search(Replay.of(table, today, table.runs, tasks, seed)) for today, seed in cases]
        hard = [_search(Replay.of(table, today, lowered[today], tasks, seed)) for today, seed in cases]
        spent, saved, returned, false = _percent(real)
        name, count = f"{tasks:,} tasks", f"{len(halvable)} starting designs × {len(seeds)} seeds"
        yield Figure(
            f"{name}: saving", saved, f"{count}; {returned:.0f}% return one", "%", at_least=least_saved
        )
        yield Figure(f"{name}: spend", spent, unit="%", at_most=most_spent)
        yield Figure(f"{name}: false holds", false, unit="%", at_most=1)
        yield Figure(f"{name}: false holds, all rivals just past", _percent(hard)[3], unit="%", at_most=7)
        from_best = [
            _search(Replay.of(table, best, table.runs, tasks, seed)) for seed in range(5 * len(seeds))
        ]
        spent, saved, returned, false = _percent(from_best)
        readings = f"spend {spent:.1f}%, false holds {false:.1f}%; {returned:.0f}% return one"
        yield Figure(f"{name}: saving from the best-scoring design", saved, readings, "%")
    if not quick:
        yield from _through_the_server(table, scratch, 1_000)
