"""The tools of `single_agent`: their schemas, and running one as a model asked."""

import asyncio
import inspect
import json
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

from tollgraph.model.errors import TollgraphError, shown
from tollgraph.tracer import decorator
from tollgraph.tracer.public import tool


class _Tool(NamedTuple):
    description: str
    schema: dict[str, Any]
    run: Callable[[dict[str, Any]], Any]
    is_traced: bool  # already


def _is_marked(function: Any) -> bool:
    is_ours = getattr(getattr(function, "__code__", None), "co_filename", None) == decorator.__file__
    return is_ours or (hasattr(function, "__wrapped__") and _is_marked(function.__wrapped__))


def _read(given: Any) -> tuple[str, _Tool]:
    from pydantic import TypeAdapter  # slow to import, and a single call has no tools

    if hasattr(given, "tool_call_schema"):  # LangChain's
        model = given.tool_call_schema
        schema = model if isinstance(model, dict) else model.model_json_schema()
        is_async = getattr(given, "coroutine", None) and not getattr(given, "func", None)
        return given.name, _Tool(given.description, schema, given.ainvoke if is_async else given.invoke, True)
    if not inspect.isroutine(given):
        raise TollgraphError(
            f"single_agent cannot use {shown(given)} as a tool. Give the function inside it."
        )
    try:
        checked = TypeAdapter(given)
        schema = checked.json_schema()
    except Exception as error:
        cause = str(error).partition("\n")[0]
        raise TollgraphError(f"Cannot describe the tool {given.__name__} to a model: {cause}") from None
    return given.__name__, _Tool(
        inspect.getdoc(given) or "", schema, checked.validate_python, _is_marked(given)
    )


class Toolbox:
    def __init__(self, tools: Sequence[Any]) -> None:
        self._tools = dict(map(_read, tools))

    def schemas(self, key: str) -> list[dict[str, Any]]:
        """`key` is the provider's word for a tool's arguments."""
        return [
            {"name": name, "description": it.description, key: it.schema} for name, it in self._tools.items()
        ]

    def use(self, name: str, arguments: str | dict[str, Any]) -> str:
        """An error goes back to the model, which can try again, as it does in agent frameworks."""
        if name not in self._tools:
            return f"Error: there is no tool {name}."
        chosen = self._tools[name]
        try:
            with nullcontext() if chosen.is_traced else tool(name):
                result = chosen.run(
                    json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
                )
                result = asyncio.run(result) if inspect.iscoroutine(result) else result
        except Exception as error:
            return f"Error: {type(error).__name__}: {error}"
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)
