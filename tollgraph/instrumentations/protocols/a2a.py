"""A2A: each message is a handoff to the agent that the card names, and its executor is that agent's run."""

import functools
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

import wrapt
from opentelemetry import trace

from tollgraph.instrumentations.patching import Patches
from tollgraph.instrumentations.protocols.served import Served, start_serving
from tollgraph.model import conventions as names
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.propagation import Send, Unchanged, entries, extract, start_send
from tollgraph.tracer.remote import mark_received
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import Scope
from tollgraph.tracer.visit import inside

_HANDLERS = {
    "a2a.server.request_handlers.default_request_handler_v2": "DefaultRequestHandlerV2",
    "a2a.server.request_handlers.default_request_handler": "LegacyRequestHandler",
}


async def _send_message(send_message: Any, client: Any, args: Any, kwargs: Any) -> AsyncIterator[Any]:
    send: Scope = Unchanged()
    with contained("adding a request to an A2A message"):
        send = start_send(client._card.name or "(unnamed)")
        kwargs = {**kwargs, "context": _with_entries(kwargs.get("context"), entries(send))}
    try:
        async with aclosing(send_message(*args, **kwargs)) as events:
            async for event in events:
                if isinstance(send, Send) and send.end_ns is None:
                    # An agent that answers has not stalled, even if nobody traces it.
                    mark_received(send.recipient, trace.set_span_in_context(send.span, send.parent))
                # What the app does after the last event is not part of the wait.
                send.end_ns = time.time_ns()
                yield event
    except Exception as error:
        send.end_ns = None
        send.end(error)
        raise
    finally:
        send.end()


def _with_entries(context: Any, ours: dict[str, str]) -> Any:
    """A copy, since apps reuse one context for many requests."""
    from a2a.client.client import ClientCallContext

    context = context or ClientCallContext()
    return context.model_copy(update={"service_parameters": {**ours, **(context.service_parameters or {})}})


class _Executor(wrapt.ObjectProxy):  # type: ignore[type-arg]
    def __init__(self, executor: Any, name: str, patches: Patches) -> None:
        super().__init__(executor)
        self._self_name, self._self_patches = name, patches

    async def execute(self, context: Any, event_queue: Any) -> Any:
        if not self._self_patches.active:
            return await self.__wrapped__.execute(context, event_queue)
        headers = payload = conversation = None
        with contained("reading an A2A message"):
            headers = _headers(context.call_context.state)
            payload, conversation = context.get_user_input() or None, context.context_id
        # A task may outlast the HTTP request that began it.
        with (
            inside(None),
            extract(headers),
            Marker(lambda: Served(self._self_name, payload, conversation)) as run,
        ):
            return await self.__wrapped__.execute(context, _Events(event_queue, run))


def _headers(state: dict[str, Any]) -> Any:
    if grpc := state.get("grpc_context"):
        return tuple(grpc.invocation_metadata() or ())
    return state.get("headers")


class _Events(wrapt.ObjectProxy):  # type: ignore[type-arg]
    """An agent may report its failure in the task's state instead of raising."""

    def __init__(self, queue: Any, run: Run) -> None:
        super().__init__(queue)
        self._self_run = run

    async def enqueue_event(self, event: Any) -> Any:
        with contained("reading an A2A event"):
            from a2a.types import TaskState

            state = getattr(getattr(event, "status", None), "state", None)
            if (
                state in (TaskState.TASK_STATE_FAILED, TaskState.TASK_STATE_REJECTED)
                and not self._self_run.ended
            ):
                self._self_run.set({names.ERROR_TYPE: TaskState.Name(state)})
                self._self_run.span.set_status(trace.StatusCode.ERROR)
        return await self.__wrapped__.enqueue_event(event)


def _build_handler(patches: Patches, build: Any, _handler: Any, args: Any, kwargs: Any) -> Any:
    with contained("wrapping an A2A executor"):
        given = dict(zip(("agent_executor", "task_store", "agent_card"), args, strict=False)) | kwargs
        executor, card = given.get("agent_executor"), given.get("agent_card")
        if executor is not None and card is not None and not isinstance(executor, _Executor):
            start_serving(patches)
            traced = _Executor(executor, card.name, patches)
            if args:
                args = (traced, *args[1:])
            else:
                kwargs = {**kwargs, "agent_executor": traced}
    return build(*args, **kwargs)


def install(patches: Patches) -> None:
    patches.wrap("a2a.client.base_client", "BaseClient.send_message", _send_message)
    for module, handler in _HANDLERS.items():
        patches.wrap(module, f"{handler}.__init__", functools.partial(_build_handler, patches))
