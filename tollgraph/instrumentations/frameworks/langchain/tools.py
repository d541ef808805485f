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
from tollgraph.prompts.sizes import fields_of
from tollgraph.providers.content import listed
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope


class _LangChainTool(Tool):
    def finish(self, error: BaseException | None, result: Any) -> None:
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
    return _LangChainTool(tool.name, _OnBehalfOf(asker).context if asker else None, place)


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
