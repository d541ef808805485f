"""Follows a run while it happens: what its calls cost, and what each agent last said."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.experiments.ledger import Bill
from tollgraph.limits.metering import Meter
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.request import Request


@dataclass
class Seen:
    costs_usd: list[float] = field(default_factory=list)
    loop: asyncio.AbstractEventLoop | None = None  # on which a call ended
    agents: set[str] = field(default_factory=set)
    outputs: dict[str, str] = field(default_factory=dict, repr=False)  # by agent, in the order written

    def bill(self, calls: int) -> Bill:
        return Bill(calls, sum(self.costs_usd), calls_without_usage=max(calls - len(self.costs_usd), 0))


class Watcher(Observer):
    def __init__(self, config: Config) -> None:
        self._meter = Meter(config)

    @contextmanager
    def watching(self) -> Iterator[None]:
        observers.append(self)
        try:
            yield
        finally:
            observers.remove(self)

    def follow(self, request: Request, *, outputs: bool = False) -> Seen:
        request.wants_text |= outputs
        request.notes[self] = seen = Seen()
        return seen

    def call_ended(self, call: ModelCall, output: Any) -> None:
        if not (call.request and (seen := call.request.notes.get(self))):
            return
        if (usd := self._meter.cost_usd(call)) is not None:
            seen.costs_usd.append(usd)
        with suppress(RuntimeError):
            seen.loop = asyncio.get_running_loop()
        if not call.agent:
            return
        seen.agents.add(call.agent)
        if isinstance(output, str) and output.strip():
            seen.outputs.pop(call.agent, None)
            seen.outputs[call.agent] = output
