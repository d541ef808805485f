"""Graphs and workflows whose steps pass control to each other. A step is plumbing unless it calls a model."""

from collections.abc import Hashable, Iterable
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import SpanlessScope, with_run
from tollgraph.tracer.places import Place
from tollgraph.tracer.run import Predecessor, Run
from tollgraph.tracer.scope import Scope

_MAX_SENDERS = 4_096


class Flow(SpanlessScope):
    """One run of a graph or workflow."""

    def __init__(self, request: list[Scope]) -> None:
        super().__init__(*request)
        self._entry = self.run.exits if self.run and not self.run.is_agent else []
        self._senders: dict[Hashable, Run] = {}
        self._latest: Run | None = None

    def note(self, key: Hashable, step: Run | None) -> None:
        """A step has finished as, or has sent, what the framework knows by this key."""
        if step and not self.ended:
            self._senders.pop(key, None)
            self._senders[key] = self._latest = step
            if len(self._senders) > _MAX_SENDERS:
                self._senders.pop(next(iter(self._senders)), None)

    def sources(self, keys: Iterable[Hashable] | None) -> list[Predecessor]:
        """Who passes control through these keys; for None, whoever had it last."""
        found = [self._latest] if keys is None else map(self._senders.get, keys)
        steps = [step for step in found if step]
        return list(dict.fromkeys(run for step in steps for run in step.exits)) if steps else self._entry

    def finish(self, error: BaseException | None, result: Any) -> None:
        self._senders, self._latest, self._entry = {}, None, []


class Step(SpanlessScope):
    def __init__(
        self, flow: Flow, name: str, after: Iterable[Hashable] | None, place: Place, **options: Any
    ) -> None:
        super().__init__(
            *with_run([], name, declared=False, sources=flow.sources(after), place=place, **options)
        )
        self.flow, self._name = flow, name

    def finish(self, error: BaseException | None, result: Any) -> None:
        self.flow.note(self._name, self.run)
        if result is not None and not self.flow.ended:
            self.flow.result = result
