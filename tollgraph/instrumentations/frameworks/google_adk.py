"""Google's Agent Development Kit. Sequential, parallel and loop agents are plumbing."""

from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    argument,
    defined,
    enclosing,
    function_place,
    notes_definition,
    own_request,
    passes_control,
    safely,
    scoped,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.tracer.guard import contained
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope


class _Invocation(SpanlessScope):
    def __init__(self, given: dict[str, Any]) -> None:
        metadata = getattr(given.get("run_config"), "custom_metadata", None)
        super().__init__(*own_request(given.get("session_id"), metadata, user_id=given.get("user_id")))
        # By the name of an agent that is about to start: who passed control to it, and the reason's length.
        self.transfers: dict[str, tuple[Run, int]] = {}


class _Agent(SpanlessScope):
    def __init__(self, agent: Any, context: Any) -> None:
        self._name = agent.name
        self._invocation = enclosing(_Invocation)
        transfer = self._invocation.transfers.pop(agent.name, None) if self._invocation else None
        opened = with_run(
            own_request(context.session.id, context.session.state, user_id=context.session.user_id),
            agent.name,
            declared=hasattr(agent, "canonical_model"),
            sources=[transfer[0]] if transfer else None,
            payload=_inherited(context),
            place=defined(("adk", agent.name), "adk"),
            attributes={names.REASON_CHARS: transfer[1] if transfer else None},
        )
        super().__init__(*opened)

    def see(self, event: Any) -> None:
        if event.author != self._name or event.partial:
            return
        if (target := event.actions.transfer_to_agent) and self._invocation and self.run:
            reason = getattr(event.actions, "transfer_reason", None) or ""
            self._invocation.transfers[target] = self.run, len(reason)
        if text := "".join(part.text or "" for part in _parts(event) if not part.thought):
            self.result = text
            if self._invocation:
                self._invocation.result = text


def _parts(event: Any) -> list[Any]:
    return (event.content.parts or []) if event.content else []


def _inherited(context: Any) -> dict[str, Any]:
    """The session's state, and the part of its history that lies on this agent's branch."""
    branch = f"{context.branch}."
    contents = [
        part.text or getattr(part.function_call, "args", getattr(part.function_response, "response", None))
        for event in context.session.events
        if not (context.branch and event.branch) or branch.startswith(f"{event.branch}.")
        for part in _parts(event)
    ]
    return {**context.session.state, "contents": contents}


def _run_agent(run_async: Any, agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    async def watched() -> AsyncIterator[Any]:
        scope = enclosing(_Agent)
        async with aclosing(run_async(*args, **kwargs)) as events:
            async for event in events:
                with contained("reading an agent's event"):
                    if scope:
                        scope.see(event)
                yield event

    return safely(lambda: _Agent(agent, argument(args, kwargs, 0, "parent_context")))(watched)()


class _AdkTool(Tool):
    def __init__(self, tool: Any, context: Any) -> None:
        self._actions = context.actions
        super().__init__(tool.name, attributes=function_place(tool, "func", "run_async"))

    def finish(self, error: BaseException | None, result: Any) -> None:
        if target := self._actions.transfer_to_agent:
            self.set(passes_control(target))
        super().finish(error, result)


def _open_tool(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    return _AdkTool(argument(args, kwargs, 0, "tool"), argument(args, kwargs, 2, "tool_context"))


def install(patches: Patches) -> None:
    invocation = scoped(lambda _, args, kwargs: _Invocation(kwargs))
    patches.wrap("google.adk.runners", "Runner.run_async", invocation)
    definition = notes_definition(lambda agent: ("adk", agent.name))
    patches.wrap("google.adk.agents.base_agent", "BaseAgent.model_post_init", definition)
    patches.wrap("google.adk.agents.base_agent", "BaseAgent.run_async", _run_agent)
    patches.wrap("google.adk.flows.llm_flows.tools._caller", "_call_tool_async", scoped(_open_tool))
