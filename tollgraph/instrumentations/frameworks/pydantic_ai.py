"""Pydantic AI."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    argument,
    defined,
    function_place,
    notes_definition,
    own_request,
    safely,
    scoped,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.guard import contained
from tollgraph.tracer.run import Tool
from tollgraph.tracer.scope import Scope

_DEFERRALS = ("ApprovalRequired", "CallDeferred")


class _AgentTool(Tool):
    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        super().end(None if type(error).__name__ in _DEFERRALS else error, result)


def _open_run(prepared: Any) -> Scope:
    history = [
        getattr(part, "content", None) or getattr(part, "args", None)
        for message in prepared.state.message_history
        for part in message.parts
    ]
    prompt = prepared.user_prompt_node.user_prompt
    payload = [*history, prompt] if history else prompt
    place = defined(id(getattr(prepared.graph_deps, "agent", None)), "pydantic-ai")
    request = own_request(
        getattr(prepared.state, "conversation_id", None), getattr(prepared.state, "metadata", None)
    )
    return SpanlessScope(*with_run(request, prepared.agent_name, payload=payload, place=place))


@asynccontextmanager
async def _run(open_run: Any, prepared: Any, args: Any, kwargs: Any) -> AsyncIterator[Any]:
    with safely(lambda: _open_run(prepared)) as scope:
        async with open_run(*args, **kwargs) as run:
            yield run
        with contained("reading an agent's output"):
            if isinstance(scope, SpanlessScope) and run.result is not None:
                scope.result = run.result.output


def _open_tool(_manager: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    validated = argument(args, kwargs, 0, "validated")
    tool = getattr(validated, "tool", None)
    call = getattr(getattr(tool, "source_tool", tool), "call_func", None)
    place = function_place(getattr(call, "__self__", None), "function")
    return _AgentTool(validated.call.tool_name, attributes=place)


def install(patches: Patches) -> None:
    # By identity, since an agent may get its name only when it first runs.
    patches.wrap("pydantic_ai.agent", "Agent.__init__", notes_definition(id, replace=True))
    # Not `Agent.iter`: it names an agent after a variable in its caller's frame, which a wrapper would hide.
    patches.wrap("pydantic_ai.agent", "_PreparedAgentRun.open", _run)
    patches.wrap("pydantic_ai.tool_manager", "ToolManager.execute_tool_call", scoped(_open_tool))
