"""Hugging Face's smolagents."""

from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    ToolUse,
    argument,
    defined,
    function_place,
    name_or_role,
    notes_definition,
    own_request,
    scoped,
    watched,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.scope import Scope


class _Agent(SpanlessScope):
    def __init__(self, agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        task, place = argument(args, kwargs, 0, "task"), defined(id(agent), "smolagents")
        request = own_request(None, agent.state)
        super().__init__(*with_run(request, name_or_role(agent.name), payload=task, place=place))

    def see(self, step: Any) -> None:
        if type(step).__name__ == "FinalAnswerStep":
            self.result = step.output


def _open_tool(tool: Any, _args: Any, _kwargs: Any) -> Scope:
    if tool.name == "final_answer":  # only the way in which an agent returns
        return SpanlessScope()
    return ToolUse(tool.name, function_place(tool, "forward"))


def install(patches: Patches) -> None:
    patches.wrap("smolagents.agents", "MultiStepAgent.__init__", notes_definition(id, replace=True))
    patches.wrap("smolagents.agents", "MultiStepAgent._run_stream", watched(_Agent))
    as_tool = scoped(lambda agent, _args, _kwargs: ToolUse(agent.name or "agent", {}))
    patches.wrap("smolagents.agents", "MultiStepAgent.__call__", as_tool)
    patches.wrap("smolagents.tools", "Tool.__call__", scoped(_open_tool))
