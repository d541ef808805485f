"""LangChain tools, which in a hand-built graph run in a node after the one whose model asked for them."""

from typing import Any

from opentelemetry import trace

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    enclosing,
    function_place,
    innermost,
    passes_control,
)
from tollgraph.instrumentations.frameworks.langchain.nodes import Node
from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import fields_of
from tollgraph.providers.content import listed
from tollgraph.tracer.places import Place
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope


class _LangChainTool(Tool):
    def __init__(self, name: str, asker: Run | None, place: Place) -> None:
        super().__init__(name, _OnBehalfOf(asker).context if asker else None, place)
        self.is_in_tool_node = asker is not None
        self._place = place
        self._own_runs: list[Run] = []

    def own_run(self) -> Run:
        if not self._own_runs:
            self._own_runs.append(
                Run(self.name, self.context, place={names.FRAMEWORK: "langgraph", **self._place})
            )
        return self._own_runs[0]

    def finish(self, error: BaseException | None, result: Any) -> None:
        while self._own_runs:
            self._own_runs.pop().end(error, getattr(result, "content", result))
        if type(result).__name__ == "Command":
            goto = result.goto if isinstance(result.goto, list | tuple) else [result.goto]
            targets = [str(getattr(target, "node", target)) for target in goto if target != "__end__"]
            if targets:
                self.set(passes_control(targets[0] if len(set(targets)) == 1 else None))
        super().finish(error, getattr(result, "content", result))


class _OnBehalfOf(SpanlessScope):
    """Puts what follows inside a run that has ended."""

    def __init__(self, asker: Run) -> None:
        super().__init__()
        self.run, self.agent = asker, asker.name
        self.span = trace.NonRecordingSpan(asker.span.get_span_context())


def open_tool(tool: Any, _args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    asker = _asker(tool.name, kwargs.get("tool_call_id"))
    place = function_place(tool, "func", "coroutine", "_run")
    return _LangChainTool(tool.name, asker, place)


def run_of_tool() -> Run | None:
    """In a tool node, a tool that asks a model is an agent: its work is neither the node's nor the asker's."""
    tool = innermost()
    return (
        tool.own_run()
        if isinstance(tool, _LangChainTool) and tool.is_in_tool_node and not tool.ended
        else None
    )


def _asker(name: str, call_id: str | None) -> Run | None:
    node = enclosing(Node)
    if not (node and node.task and node.run) or node.run is not innermost() or node.run.is_agent:
        return None
    sources = node.run.sources
    if sources and isinstance(sources[-1], Run) and (call_id or name in _tools_asked_for(node.task.input)):
        return sources[-1]
    return None


def _tools_asked_for(state: Any) -> list[str]:
    """A graph may keep its messages under any key."""
    values = (fields_of(state) or {"": state}).values()
    lasts = [value[-1] for value in values if type(value) is list and value]
    asked = [(fields_of(last) or {}).get("tool_calls") for last in lasts]
    return [call.get("name", "") for calls in asked for call in listed(calls) if isinstance(call, dict)]
