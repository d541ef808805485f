"""Recording what share of the traffic a sampler keeps, so that a report can scale the bill."""

from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, ParentBased, TraceIdRatioBased

from tollgraph.model import conventions as names
from tollgraph.tracer.forks import after_fork

_MAX_REMEMBERED = 1_024


class _LeftOut:
    """Counts the traces that the sampler has left out since the last one that it kept."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.count = 0
        self._trace_ids: set[int] = set()

    def add(self, trace_id: int) -> None:
        if trace_id not in self._trace_ids:
            if len(self._trace_ids) >= _MAX_REMEMBERED:
                self._trace_ids.clear()
            self._trace_ids.add(trace_id)
            self.count += 1


_left_out = _LeftOut()
after_fork(_left_out.reset)


def record_rate(tracer: trace.Tracer, span: trace.Span, parent: Context) -> None:
    """For each of our spans that has none of ours above it in this process."""
    context = span.get_span_context()
    if not context.trace_flags.sampled:
        _left_out.add(context.trace_id)
        return
    skipped, _left_out.count = _left_out.count, 0
    # If the sampler states no rate, this trace stands for itself and those that were left out before it.
    rate = _stated_rate(getattr(tracer, "sampler", None), parent) or 1 / (1 + skipped)
    if rate < 1:
        span.set_attribute(names.SAMPLING_RATE, rate)


def _stated_rate(sampler: Any, parent: Context) -> float | None:
    root = sampler._root if isinstance(sampler, ParentBased) else sampler
    # The first is the usual, and quick to ask.
    if root is ALWAYS_ON or not isinstance(root, TraceIdRatioBased):
        return None
    # Otherwise another process may have decided, at a rate of its own.
    return root.rate if root is sampler or _trace_began_here(trace.get_current_span(parent)) else None


def _trace_began_here(above: trace.Span) -> bool:
    if not above.get_span_context().is_valid:
        return True
    return hasattr(above, "parent") and above.parent is None
