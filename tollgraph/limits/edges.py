"""The edge by which each run arrived, as far as a live process can tell. Contracts and caps share it."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary, WeakSet

from tollgraph.model import conventions as names
from tollgraph.tracer.observers import Observer
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import Scope, current_scope, is_failure

_MAX_CODES = 16


def request_of(scope: Scope) -> Scope:
    """Where the app marks no request, its outermost agent or tool stands for one."""
    if scope.request:
        return scope.request
    while outer := current_scope(scope.parent):
        scope = outer
    return scope


def _runs_around(run: Run) -> Iterator[Run]:
    while (scope := current_scope(run.parent)) and scope.run:
        yield (run := scope.run)


@dataclass
class Arrival:
    callee: str
    rounds: dict[str, int]  # each caller → how often it has handed to this agent in the request
    codes: list[str] = field(default_factory=list)
    # A graph's node and the agent of the same name inside it are two runs, but one handoff.
    runs: int = 1
    shapes_unseen: bool = False
    stop: tuple[str, list[str]] | None = None  # the edge and codes of an enforced violation


@dataclass
class _History:
    rounds: Counter[tuple[str, str]] = field(default_factory=Counter)
    # Outermost runs that name no caller come from the stage that ended before them, as in a report.
    running: WeakSet[Run] = field(default_factory=WeakSet)
    stage: set[str] = field(default_factory=set)
    earlier_stage: set[str] = field(default_factory=lambda: {names.USER})
    lock: threading.RLock = field(default_factory=threading.RLock)


class Arrivals(Observer):
    def __init__(self) -> None:
        self.aliases: dict[str, str] = {}
        self._histories: WeakKeyDictionary[Scope, _History] = WeakKeyDictionary()
        self._by_run: WeakKeyDictionary[Run, Arrival] = WeakKeyDictionary()

    def of(self, run: Run | None) -> Arrival | None:
        return self._by_run.get(run) if run else None

    def record(self, run: Run, codes: Iterable[str]) -> None:
        """Add violations to a run's span."""
        if arrival := self.of(run):
            arrival.codes = list(dict.fromkeys([*arrival.codes, *codes]))[:_MAX_CODES]
            run.set({names.VIOLATIONS: arrival.codes})

    def record_stop(self, run: Run) -> None:
        """A node that is stopped before its first call would not count as an agent, and its violation be lost."""
        run.set({names.HANDOFF_KIND: None if run.is_agent else run.kind})

    def run_started(self, run: Run, payload: Any) -> None:
        around = list(_runs_around(run))
        history = self._histories.setdefault(request_of(run), _History())
        with history.lock:
            if not any(outer.is_agent for outer in around):
                if history.stage and not any(other.is_agent for other in history.running):
                    history.earlier_stage, history.stage = history.stage, set()
                history.running.add(run)
            is_wrapped = around and around[0].name == run.name != run.caller
            if is_wrapped and (shared := self.of(around[0])):
                shared.runs += 1
                self._by_run[run] = shared
                if shared.codes:
                    self.record(run, ())
                return
            callers = {source.name for source in run.sources} or (
                {run.caller} if run.caller else history.earlier_stage
            )
            callee = self.aliases.get(run.name, run.name)
            edges = sorted({(self.aliases.get(caller, caller), callee) for caller in callers})
            history.rounds.update(edges)
            self._by_run[run] = Arrival(callee, {edge[0]: history.rounds[edge] for edge in edges})

    def run_ended(self, run: Run, error: BaseException | None, result: Any) -> None:
        if history := self._histories.get(request_of(run)):
            with history.lock:
                if run in history.running and run.is_agent and not is_failure(error):
                    history.stage.difference_update(source.name for source in run.sources)
                    history.stage.update(source.name for source in run.exits)
                history.running.discard(run)


arrivals = Arrivals()
