"""The functions that an app calls to mark its requests, agents, tools and handoffs."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, overload

from tollgraph.model import conventions as names
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.handoff import describe
from tollgraph.tracer.places import Place, here
from tollgraph.tracer.request import InnerRequest, Request, mark_request
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import current_scope

F = TypeVar("F", bound=Callable[..., Any])


def request(
    request_class: str | None = None,
    *,
    task: str | None = None,
    variant: str | None = None,
    request_id: str | None = None,
    conversation_id: str | None = None,
    user_id: str | None = None,
    attributes: Mapping[str, str | int | float | bool] | None = None,
) -> Marker[Request | InnerRequest]:
    """Mark one request, as a `with` block or a decorator. Inside another, the outer one counts."""
    given = {
        names.REQUEST_CLASS: request_class,
        names.REQUEST_TASK: task,
        names.REQUEST_VARIANT: variant,
        names.REQUEST_ID: request_id,
        names.CONVERSATION_ID: conversation_id,
        names.USER_ID: user_id,
    }
    labels = {**(attributes or {}), **{key: str(value) for key, value in given.items() if value is not None}}
    return Marker(lambda: mark_request(labels))


@overload
def agent(name: str) -> Marker[Run]: ...
@overload
def agent(name: F) -> F: ...
def agent(name: Any) -> Any:
    """Mark an agent, as a `with` block or a decorator. A bare `@agent` takes the function's name."""
    if callable(name):
        return agent(name.__name__)(name)
    place = _marked_at()
    return Marker(lambda: Run(_plain(name), place=place))


@overload
def tool(name: str) -> Marker[Tool]: ...
@overload
def tool(name: F) -> F: ...
def tool(name: Any) -> Any:
    """Mark a tool, as a `with` block or a decorator. A bare `@tool` takes the function's name."""
    if callable(name):
        return tool(name.__name__)(name)
    place = _marked_at()
    return Marker(lambda: Tool(_plain(name), attributes=place))


def handoff(
    callee: str,
    *,
    purpose: str | None = None,
    payload: Any = None,
    reason: str | None = None,
    kind: str | None = None,
) -> None:
    """Describe the next run of `callee`. Only the payload's size and keys and the reason's length are kept.

    `purpose` is "clarification", "escalation" or "subtask". `kind` is "transfer" or "delegate"; by default
    it is a transfer if the current agent ends before the callee starts.
    """
    with contained("describing a handoff"):
        describe(current_scope(), _plain(callee), purpose, payload, reason, kind)


def model_call(model: str, *, provider: str | None = None, operation: str = "chat") -> Marker[ModelCall]:
    """Record a call through a client that tollgraph does not instrument. Give its counts to `.usage()`."""
    return Marker(lambda: ModelCall(_plain(model), provider, operation))


def _marked_at() -> Place:
    with contained("finding a place in the code"):
        return here(is_definition=True)
    return {}


def _plain(name: Any) -> str:
    """Names are often enum members."""
    return str(getattr(name, "value", name))
