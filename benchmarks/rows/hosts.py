"""An app under real servers and workers while its collector is down, against the same app with no tollgraph."""

import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import tollgraph
from benchmarks.figures import Figure, require
from benchmarks.peers import python_of
from examples.hosts.launch import HOSTS, Host, hosted
from examples.model_server import ModelServer, Reply
from tollgraph.instrumentations.launch import ENDPOINT_VARIABLE

_MODEL_SECONDS = 0.1
_WARM_UP = 8
_UNTRACED = "untraced"
_FAULTS = ("refuses", "stalls")


class _Size(NamedTuple):
    rounds: int
    questions: int
    lifetime: int  # of a worker, in questions: each of the two is replaced once while the clock runs


@contextmanager
def _settings(condition: str) -> Iterator[dict[str, str]]:
    if condition == _UNTRACED:
        yield {"TRACING": "nobody"}
        return
    with socket.socket() as collector:
        collector.bind(("127.0.0.1", 0))
        if condition == "stalls":
            collector.listen(1_024)  # The system accepts each connection, and nobody reads it.
        yield {ENDPOINT_VARIABLE: f"http://127.0.0.1:{collector.getsockname()[1]}"}


def _seconds(host: Host, condition: str, size: _Size, folder: Path, python: str) -> float:
    folder.mkdir()
    with (
        ModelServer(lambda _prompt: Reply("Done.", delay=_MODEL_SECONDS)) as server,
        _settings(condition) as settings,
        hosted(host, folder, server.url, lifetime=size.lifetime, settings=settings, python=python) as app,
    ):
        app.ask(["Are you there?"] * _WARM_UP)
        started = time.perf_counter()
        answers = app.ask(["Why was I billed twice?"] * size.questions)
        seconds = time.perf_counter() - started
    require(f"Answers in {folder.name}", answers.count("Done."), size.questions)
    if condition != _UNTRACED:
        stored = tollgraph.load(folder / "store").report().totals.calls
        require(f"Calls in the local store in {folder.name}", stored, len(server.ledger))
    return seconds


def measure(scratch: Path, quick: bool) -> Iterator[Figure]:
    size = _Size(rounds=1, questions=8, lifetime=6) if quick else _Size(rounds=3, questions=80, lifetime=30)
    python, conditions = python_of("hosts"), [_UNTRACED, *_FAULTS]
    for name, host in HOSTS.items():
        times: dict[str, list[float]] = {condition: [] for condition in conditions}
        for turn in range(size.rounds):
            for condition in conditions[turn:] + conditions[:turn]:
                folder = scratch / f"{name}, {condition}, {turn}"
                times[condition].append(_seconds(host, condition, size, folder, python))
        for fault in _FAULTS:
            traced, untraced = median(times[fault]), median(times[_UNTRACED])
            yield Figure(
                f"{name}, the collector {fault}: time for the work ÷ untraced",
                traced / untraced,
                f"{traced:.2f} s and {untraced:.2f} s for {size.questions} requests",
                at_most=1.10,
            )
