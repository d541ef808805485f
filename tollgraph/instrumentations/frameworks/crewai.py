"""CrewAI. Its event bus calls handlers on other threads, too late to parent a call, so these are wrappers."""

from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    argument,
    defined,
    function_place,
    innermost,
    notes_definition,
    own_request,
    scoped,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.run import Tool
from tollgraph.tracer.scope import Scope


class _Work(SpanlessScope):
    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        super().end(error, getattr(result, "raw", result))


def _role(agent: Any) -> str:
    # The template, since a role with the crew's inputs filled in may quote a user.
    return " ".join((getattr(agent, "_original_role", None) or agent.role).split())


def _run_of(agent: Any, payload: Any) -> Scope:
    role = _role(agent)
    return _Work(*with_run(own_request(), role, payload=payload, place=defined(("crewai", role), "crewai")))


def _open_kickoff(crew: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    # A streamed kickoff returns at once, and calls itself again to do the work.
    if getattr(crew, "stream", False):
        return SpanlessScope()
    return _Work(*own_request(None, argument(args, kwargs, 0, "inputs")))


def _open_task(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    payload = {"task": argument(args, kwargs, 0, "task").description}
    if context := argument(args, kwargs, 1, "context"):
        payload["context"] = context
    return _run_of(agent, payload)


def _open_agent(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    return _run_of(agent, argument(args, kwargs, 0, "messages"))


def _kick_off_agent(kickoff: Any, agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    from crewai.utilities.agent_utils import is_inside_event_loop

    # There it only returns the coroutine of `kickoff_async`.
    if is_inside_event_loop():
        return kickoff(*args, **kwargs)
    return scoped(_open_agent)(kickoff, agent, args, kwargs)


def _open_tool(tool: Any, _args: Any, _kwargs: Any) -> Scope:
    outer = innermost()
    # One kind of tool object may wrap another.
    place = function_place(tool, "func", "_run")
    if isinstance(outer, Tool) and outer.name == tool.name:
        outer.set(place)
        return SpanlessScope()
    return Tool(tool.name, attributes=place)


def install(patches: Patches) -> None:
    definition = notes_definition(lambda agent: ("crewai", _role(agent)))
    patches.wrap("crewai.agent.core", "Agent.model_post_init", definition)
    for name in ("Crew.kickoff", "Crew.akickoff"):
        patches.wrap("crewai.crew", name, scoped(_open_kickoff))
    patches.wrap("crewai.flow.runtime", "Flow.kickoff_async", scoped(_open_kickoff))
    for name in ("Agent.execute_task", "Agent.aexecute_task"):
        patches.wrap("crewai.agent.core", name, scoped(_open_task))
    patches.wrap("crewai.agent.core", "Agent.kickoff", _kick_off_agent)
    patches.wrap("crewai.agent.core", "Agent.kickoff_async", scoped(_open_agent))
    for name in ("BaseTool.run", "BaseTool.arun", "Tool.run", "Tool.arun"):
        patches.wrap("crewai.tools.base_tool", name, scoped(_open_tool))
    for name in ("CrewStructuredTool.invoke", "CrewStructuredTool.ainvoke"):
        patches.wrap("crewai.tools.structured_tool", name, scoped(_open_tool))
