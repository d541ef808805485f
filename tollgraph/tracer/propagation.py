"""Carrying a request into another process."""

from collections.abc import Iterable, Mapping, MutableMapping
from contextlib import AbstractContextManager
from typing import Any, Literal, overload

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import SpanKind

from tollgraph.model import conventions as names
from tollgraph.tracer import handoff
from tollgraph.tracer.carrier import read, write
from tollgraph.tracer.context import current_context
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import notify
from tollgraph.tracer.remote import DESCRIPTION, Remote, current_remote
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import SCOPE_KEY, Scope, current_scope

Carrier = MutableMapping[str, Any]
_NO_ROLLOUT = "(trial)"  # the variant that is sent for a request with a plan of its own


class Unchanged(Scope):
    """Stands in where there is nothing to open."""

    @property
    def context(self) -> Context:
        return Context({**self.parent, SCOPE_KEY: self})


class Send(Unchanged):
    """The sender's side of one handoff to another process.

    Its span is never the current one. Only the recipient's spans lie beneath it, so they prove delivery.
    """

    joins_visit = True

    def __init__(self, recipient: str, kind: SpanKind) -> None:
        super().__init__()
        self.recipient = recipient
        self.fields: dict[str, Any] = {"to": recipient}
        with contained("describing a handoff"):
            if told := handoff.take(self, recipient):
                self._describe(told)
        own = {names.RECIPIENT: recipient, names.CALLER: self.fields.get("caller", self.agent)}
        self.start(f"send {recipient}", own | {names.HANDOFF_PURPOSE: self.fields.get("purpose")}, kind=kind)

    def _describe(self, told: handoff.Handoff) -> None:
        self.fields |= {field: told.attributes.get(name) for field, name in DESCRIPTION.items()}
        self.fields["keys"] = " ".join(self.fields["keys"] or ()) or None
        if told.sender and (told.kind == names.TRANSFER or (told.sender.ended and not told.kind)):
            source = told.sender.span.get_span_context().span_id
            self.fields |= {"caller": told.sender.name, "source": f"{source:016x}"}


def open_send() -> Send | None:
    """The handoff whose answer the current agent is waiting for."""
    scope = current_scope()
    while scope and not isinstance(scope, Send | Run | Remote):
        scope = current_scope(scope.parent)
    return scope if isinstance(scope, Send) and not scope.ended else None


def start_send(recipient: Any, kind: SpanKind = SpanKind.CLIENT, retries: int | None = None) -> Scope:
    """Start a handoff, unless this is another attempt inside the block that waits for it."""
    name = str(getattr(recipient, "value", recipient))
    waiting = open_send()
    send = waiting if waiting and waiting.recipient == name else Send(name, kind)
    send.set({names.RETRIES: retries})
    return Unchanged() if send is waiting else send


def entries(send: Scope | None = None) -> dict[str, str]:
    """What to send along, for this handoff or else for the work in hand."""
    with contained("injecting a request"):
        scope, remote = Scope(), current_remote()
        scope.join_visit()
        fields = dict.fromkeys(("caller", "above", "class", "variant"))
        if remote:
            fields = {field: remote.fields.get(field) for field in fields}
        if run := scope.run:
            # A tool node acts for the agent that handed to it.
            is_plumbing = run.caller and not (run.declared or run.calls)
            fields |= {
                "caller": run.caller if is_plumbing else run.name,
                "above": None if is_plumbing else run.caller,
            }
        if scope.request:
            fields["class"] = fields["class"] or scope.request.labels.get(names.REQUEST_CLASS)
            notify("request_leaving", scope.request)
            variant = _NO_ROLLOUT if scope.request.plan else scope.request.labels.get(names.REQUEST_VARIANT)
            fields["variant"] = fields["variant"] or variant
        if send := send if isinstance(send, Send) else open_send():
            return write(send.span.get_span_context(), fields | send.fields)
        return write(trace.get_current_span(scope.parent).get_span_context(), fields)
    return {}


def _fill(carrier: Carrier, send: Scope | None) -> Carrier:
    with contained("filling a carrier"):
        for key, value in entries(send).items():
            if key in carrier:
                del carrier[key]  # some header classes append on assignment
            carrier[key] = value
    return carrier


class _Waiting(Marker[Any]):
    def __init__(self, carrier: Carrier, recipient: str | None, retries: int | None) -> None:
        super().__init__(lambda: Unchanged() if recipient is None else start_send(recipient, retries=retries))
        self._carrier = carrier

    def __enter__(self) -> Carrier:
        return _fill(self._carrier, super().__enter__())


@overload
def inject(
    carrier: Carrier | None = None,
    to: str | None = None,
    *,
    retries: int | None = None,
    wait: Literal[False] = False,
) -> Carrier: ...
@overload
def inject(
    carrier: Carrier | None = None, to: str | None = None, *, retries: int | None = None, wait: Literal[True]
) -> AbstractContextManager[Carrier]: ...
def inject(
    carrier: Carrier | None = None, to: str | None = None, *, retries: int | None = None, wait: bool = False
) -> Any:
    """Add the current request to headers or a message, and return them.

    `to` makes it a handoff to that agent, after `retries` failed attempts. If you wait for the answer, do
    so inside `with inject(to="agent", wait=True) as headers:`, which measures the round trip.
    """
    carrier = {} if carrier is None else carrier
    if wait:
        return _Waiting(carrier, to, retries)
    if to is None:
        return _fill(carrier, None)
    send = start_send(to, SpanKind.PRODUCER, retries)
    _fill(carrier, send)
    send.end()
    return carrier


def extract(carrier: Mapping[Any, Any] | Iterable[tuple[Any, Any]] | None) -> Marker[Scope]:
    """Run a `with` block inside the request that `inject` put in the carrier. A bad one is ignored."""
    return Marker(lambda: receive(carrier))


def receive(carrier: Any) -> Scope:
    with contained("extracting a request"):
        received = read(carrier)
        here = trace.get_current_span(current_context()).get_span_context()
        # Given only `traceparent`, the app's own server span may have joined that trace already.
        if received and (received.fields or received.parent.trace_id != here.trace_id):
            return Remote(received)
        remote = current_remote()
        if not received and remote and remote.inherited and current_scope() is remote:
            # This process was started inside a request. What it serves for other senders is no part of that one.
            return Unchanged(Context())
    return Unchanged()
