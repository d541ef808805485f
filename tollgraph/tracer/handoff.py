"""What the app says about a handoff, kept until the agent that it names starts."""

from collections import deque
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import measure, payload_keys
from tollgraph.tracer.guard import contained, warn_once
from tollgraph.tracer.observers import observers
from tollgraph.tracer.scope import Scope

if TYPE_CHECKING:
    from tollgraph.tracer.run import Run

_MAX_WAITING = 256
_outside_requests: ContextVar["deque[Handoff] | None"] = ContextVar("tollgraph-handoffs", default=None)


@dataclass(eq=False)
class Handoff:
    callee: str
    sender: "Run | None" = None
    kind: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    payload: Any = None  # kept only while an observer may need it


def _valid(label: str, value: str | None, choices: tuple[str, ...]) -> str | None:
    if value is None or value in choices:
        return value
    warn_once(label, f"a handoff's {label} is one of {', '.join(choices)}; {value!r} is ignored.")
    return None


def payload_attributes(payload: Any) -> dict[str, Any]:
    if payload is not None:
        with contained("measuring a payload"):
            keys = payload_keys(payload) or None
            size, is_whole = measure(payload)
            return {names.PAYLOAD_BYTES: size if is_whole else None, names.PAYLOAD_KEYS: keys}
    return {}


def _waiting(scope: Scope | None) -> deque[Handoff]:
    if scope and scope.request:
        waiting: deque[Handoff] = scope.request.notes.setdefault(Handoff, deque(maxlen=_MAX_WAITING))
        return waiting
    if (loose := _outside_requests.get()) is None:
        _outside_requests.set(loose := deque(maxlen=_MAX_WAITING))
    return loose


def describe(
    scope: Scope | None, callee: str, purpose: str | None, payload: Any, reason: str | None, kind: str | None
) -> None:
    attributes = payload_attributes(payload) | {
        names.HANDOFF_PURPOSE: _valid("purpose", purpose, names.PURPOSES),
        names.REASON_CHARS: len(str(reason or "")),
    }
    kind = _valid("kind", kind, (names.DELEGATE, names.TRANSFER))
    sender = scope.run if scope else None
    _waiting(scope).append(Handoff(callee, sender, kind, attributes, payload if observers else None))


def peek(scope: Scope | None, callee: str) -> Handoff | None:
    """The oldest description of this agent's next run, by the current run if it gave one."""
    waiting = scope.request.notes.get(Handoff) if scope and scope.request else _outside_requests.get()
    matches = [handoff for handoff in list(waiting or ()) if handoff.callee == callee]
    run = scope.run if scope else None
    return next((handoff for handoff in matches if handoff.sender is run), matches[0] if matches else None)


def take(scope: Scope | None, callee: str) -> Handoff | None:
    while found := peek(scope, callee):
        try:
            _waiting(scope).remove(found)
        except (ValueError, IndexError, RuntimeError):  # another thread was quicker
            continue
        return found
    return None
