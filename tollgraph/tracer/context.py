"""Where the current context is kept. All of tollgraph reads and sets it through `current_context` and `attach`.

Its place is OpenTelemetry's runtime context, so that it goes wherever the app takes its own. But that can be
replaced, and ddtrace's replacement keeps only a span, which it never lets go. Beside such a tracer ours is
kept apart. Our outermost span lies under the app's, and from there each tracer nests its own spans: neither
exports the other's, so a tree that mixed them would have holes in both.
"""

import contextvars
from collections.abc import Callable

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext, TraceFlags

_apart: contextvars.ContextVar[Context | None] = contextvars.ContextVar("tollgraph-context", default=None)


class _Outside(Context):
    """The app's context, outside all of ours. To go back to it is to follow the app's tracer again."""


class _AppsSpan(NonRecordingSpan):
    """Always sampled: the share of traces that another tracer keeps must not shrink the bill."""

    def __init__(self, span: trace.Span) -> None:
        self._span = span

    def get_span_context(self) -> SpanContext:
        # Not read sooner, since reading makes ddtrace decide whether to keep the trace.
        own = self._span.get_span_context()
        flags = TraceFlags(own.trace_flags | TraceFlags.SAMPLED)
        return SpanContext(own.trace_id, own.span_id, own.is_remote, flags, own.trace_state)

    def __repr__(self) -> str:
        return repr(self._span)


def _current_apart() -> Context:
    if (ours := _apart.get()) is not None:
        return ours
    apps = otel_context.get_current()
    return _Outside(trace.set_span_in_context(_AppsSpan(trace.get_current_span(apps)), apps))


def _attach_apart(context: Context) -> None:
    _apart.set(None if isinstance(context, _Outside) else context)


def _runtime_keeps_keys() -> bool:
    key = otel_context.create_key("tollgraph-probe")
    token = otel_context.attach(Context({key: True}))
    try:
        return key in otel_context.get_current()
    finally:
        otel_context.detach(token)


current_context: Callable[[], Context]
attach: Callable[[Context], object]
# OpenTelemetry chooses its runtime context once, when it is imported.
if contextvars.Context().run(_runtime_keeps_keys):
    current_context, attach = otel_context.get_current, otel_context.attach
else:
    current_context, attach = _current_apart, _attach_apart
