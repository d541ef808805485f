"""Stores of hand-made requests, priced so that the sums can be done by eye."""

import itertools
from dataclasses import dataclass

from tollgraph.config.schema import Config
from tollgraph.ingest.model import Span
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.profile import Profile
from tollgraph.store.store import Store

# USD per million tokens. `strong` and `cheap` are the published study's.
PRICES = {"strong": (4, 20), "cheap": (0.1, 0.5), "large": (10, 20), "small": (1, 2), "local": (0, 0)}
CONFIG = Config.model_validate(
    {"models": {name: {"input": i, "output": o} for name, (i, o) in PRICES.items()}}
)
_START_NS = 1_780_000_000 * 10**9


@dataclass
class Call:
    model: str
    input: int | None
    output: int | None
    seconds: float = 1
    at: float | None = None  # seconds into its run; by default, when the step before it ends
    offered: list[str] | None = None


@dataclass
class Tool:
    name: str
    seconds: float = 0.001


class Run:
    def __init__(self, name, *steps, idle=0, purpose=None):
        self.name, self.steps, self.idle, self.purpose = name, steps, idle, purpose


class Traces:
    def __init__(self):
        self.spans, self._ids = [], itertools.count(1)

    def request(self, request_class, variant, task, *steps, day=0, **labels):
        """Returns the trace id."""
        self._trace = f"{next(self._ids):032x}"
        labels |= {"request_class": request_class, "variant": variant, "task": task}
        top = self._span(
            None, _START_NS + round(day * 86_400) * 10**9, 0, request_id=f"r{self._trace}", **labels
        )
        top.end_ns = self._steps(top, steps)
        return self._trace

    def _span(self, parent, start_ns, seconds, **fields):
        end_ns = start_ns + round(seconds * 1e9)
        span = Span(self._trace, next(self._ids), parent, start_ns, end_ns, dialect="tollgraph", **fields)
        self.spans.append(span)
        return span

    def _steps(self, parent, steps):
        now = parent.start_ns
        for step in steps:
            if isinstance(step, Run):
                kind = {"handoff_kind": "delegate", "purpose": step.purpose}
                span = self._span(parent.span_id, now, 0, role="agent", name=step.name, **kind)
                span.end_ns = self._steps(span, step.steps) + round(step.idle * 1e9)
            elif isinstance(step, Tool):
                span = self._span(parent.span_id, now, step.seconds, role="tool", name=step.name)
            else:
                start = now if step.at is None else parent.start_ns + round(step.at * 1e9)
                usage = {"input_tokens": step.input, "output_tokens": step.output, "tool_names": step.offered}
                model = {"role": "call", "operation": "chat", "request_model": step.model}
                span = self._span(parent.span_id, start, step.seconds, **model, **usage)
            now = max(now, span.end_ns)
        return now

    def profile(self, folder):
        store = Store(folder)
        store.add(self.spans)
        return Profile([store], CONFIG, Filters())
