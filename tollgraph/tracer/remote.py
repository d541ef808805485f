"""The receiving side of a process boundary: a scope that stands for the sender."""

import time
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import Span, SpanProcessor
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind

from tollgraph.model import conventions as names
from tollgraph.tracer.carrier import Received
from tollgraph.tracer.context import current_context
from tollgraph.tracer.guard import contained
from tollgraph.tracer.provider import listen
from tollgraph.tracer.scope import SCOPE_KEY, Scope

_REMOTE_KEY = otel_context.create_key("tollgraph-remote")
# A carrier's fields that describe the recipient's run → their attributes.
DESCRIPTION = {
    "purpose": names.HANDOFF_PURPOSE,
    "bytes": names.PAYLOAD_BYTES,
    "keys": names.PAYLOAD_KEYS,
    "reason": names.REASON_CHARS,
}


def current_remote(context: Context | None = None) -> "Remote | None":
    remote: Any = (current_context() if context is None else context).get(_REMOTE_KEY)
    return remote  # type: ignore[no-any-return]


def mark_received(recipient: str, parent: Context) -> SpanContext:
    """A span is exported only when it ends, so this one ends at once: it survives a crash or a hang."""
    receipt, now = Scope(parent), time.time_ns()
    receipt.start(f"receive {recipient}", {}, kind=SpanKind.CONSUMER, start_time=now)
    receipt.span.end(now)
    return receipt.span.get_span_context()


class Remote(Scope):
    """Work inside it belongs to the sender's trace, and is called by the sender's agent."""

    def __init__(self, received: Received, *, inherited: bool = False) -> None:
        super().__init__()
        listen(_Labeller)
        self.fields = received.fields
        self.inherited = inherited  # from the parent process, as opposed to a message
        self.request, self.run, self.agent = None, None, self.fields.get("caller")
        self.is_inside_a_span = False
        self.undescribed = {self.fields["to"]: True} if "to" in self.fields else {}
        self._apps_span = trace.get_current_span(self.parent)
        self.parent = Context({k: v for k, v in self.parent.items() if k not in (SCOPE_KEY, _REMOTE_KEY)})
        self.span = NonRecordingSpan(received.parent)
        if "to" in self.fields:
            # All that follows lies under this span, so the request has one root even without the sender's spans.
            self.span = NonRecordingSpan(mark_received(self.fields["to"], self.context))

    @property
    def context(self) -> Context:
        span = _Reparented(self._apps_span, self.span) if self._apps_span.is_recording() else self.span
        return Context({**trace.set_span_in_context(span, self.parent), SCOPE_KEY: self, _REMOTE_KEY: self})


class _Reparented(NonRecordingSpan):
    """New spans start under the sender's, while what the app sets still reaches its own server span."""

    def __init__(self, apps_span: trace.Span, parent: trace.Span) -> None:
        super().__init__(parent.get_span_context())
        self._apps_span = apps_span

    def __getattribute__(self, name: str) -> Any:
        if name in ("get_span_context", "_context", "_apps_span", "__class__"):
            return super().__getattribute__(name)
        return getattr(self._apps_span, name)


class _Labeller(SpanProcessor):
    """Puts what the sender said on the spans that it concerns, whichever library or thread starts them."""

    def __init__(self, _is_private: bool) -> None:
        pass

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        if not (remote := current_remote(parent_context)):
            return
        with contained("labelling a remote span"):
            fields, attributes = remote.fields, span.attributes or {}
            is_topmost = span.parent is not None and span.parent.is_remote
            if is_topmost and "class" in fields and names.REQUEST_CLASS not in attributes:
                span.set_attribute(names.REQUEST_CLASS, fields["class"])
            is_agent = attributes.get(names.OPERATION) == "invoke_agent"
            if is_agent and remote.undescribed.pop(attributes.get(names.AGENT_NAME), False):
                span.set_attributes({name: fields[key] for key, name in DESCRIPTION.items() if key in fields})
                if "source" in fields:
                    span.set_attribute(names.HANDOFF_KIND, names.TRANSFER)
                    span.add_link(SpanContext(fields["trace"], fields["source"], is_remote=True))
