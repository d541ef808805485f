"""Leaving tools out of a request, and keeping them in one order."""

from collections.abc import Callable, Iterator
from typing import Any

from tollgraph.providers.content import as_json, listed, mapping
from tollgraph.providers.messages import tool_name
from tollgraph.rewrites.draft import Draft, Path
from tollgraph.rewrites.history import results_in, text_at

_DECLARATIONS = ("functionDeclarations", "function_declarations")
_CHOICES: tuple[Path, ...] = (
    ("tool_choice",),
    ("toolConfig", "toolChoice"),
    ("toolConfig", "functionCallingConfig"),
    ("tool_config", "function_calling_config"),
    ("tool_config", "functionCallingConfig"),
)


def tools_path(draft: Draft) -> Path:
    return ("toolConfig", "tools") if draft.format == "converse" else ("tools",)


def _lists(draft: Draft) -> Iterator[Path]:
    """Gemini has a list of functions inside each tool."""
    path = tools_path(draft)
    if draft.format != "gemini":
        yield path
        return
    for index, tool in enumerate(listed(draft.at(*path))):
        yield from ((*path, index, key) for key in _DECLARATIONS if mapping(tool).get(key))


def _name(tool: Any) -> str | None:
    return None if "cachePoint" in mapping(tool) else tool_name(mapping(tool))


def offered(draft: Draft, *, only_the_apps: bool = False) -> list[str]:
    """`only_the_apps` leaves out those that the provider defines, such as a web search."""
    tools = [mapping(tool) for path in _lists(draft) for tool in listed(draft.at(*path))]
    own = [tool for tool in tools if not only_the_apps or tool.get("type") in (None, "function", "custom")]
    return [name for name in map(_name, own) if name]


def _words_in(value: Any) -> set[str]:
    if isinstance(value, dict):
        return _words_in([*value, *value.values()])
    return {value} if isinstance(value, str) else {word for item in listed(value) for word in _words_in(item)}


def _choice(draft: Draft) -> Any:
    return next(filter(None, (draft.at(*path) for path in _CHOICES)), None)


def without_tools(draft: Draft, is_hidden: Callable[[str], bool]) -> Draft:
    """A tool stays if the request tells the model to call it, or would be invalid without it."""
    names, choice = offered(draft), _words_in(_choice(draft))
    hidden = {name for name in names if is_hidden(name) and name not in choice}
    if not hidden:
        return draft
    if hidden == set(names):
        is_forced = any(word.lower() in ("required", "any") for word in choice)
        return draft if is_forced else _without_any(draft)
    for path in _lists(draft):
        tools = listed(draft.at(*path))
        draft = draft.put(path, _with_marks_of(tools, [tool for tool in tools if _name(tool) not in hidden]))
    return _without_empty_groups(draft)


def _without_empty_groups(draft: Draft) -> Draft:
    if draft.format != "gemini":
        return draft
    groups = [{key: value for key, value in tool.items() if value != []} for tool in draft.at("tools")]
    return draft.put(("tools",), [group for group in groups if group] or None)


def _without_any(draft: Draft) -> Draft:
    if draft.format == "gemini":
        for path in _lists(draft):
            draft = draft.put(path, [])
        draft = _without_empty_groups(draft)
        return draft.without("functionCallingConfig", under=("toolConfig",)).without("tool_config")
    # Claude and Bedrock read earlier tool calls only beside a list of tools.
    if draft.format in ("messages", "converse") and results_in(draft):
        return draft.put(("tool_choice",), {"type": "none"}) if draft.format == "messages" else draft
    return draft.without("tools", "tool_choice", "parallel_tool_calls", "toolConfig")


def _with_marks_of(before: Any, tools: list[Any]) -> list[Any]:
    """If the tools were marked for caching, they still are, at their end."""
    named = [tool for tool in tools if _name(tool)]
    if named == [tool for tool in before if _name(tool)]:
        return list(before)
    if points := [tool for tool in before if "cachePoint" in tool]:
        return [*named, points[-1]]
    if marks := [tool["cache_control"] for tool in before if tool.get("cache_control")]:
        *others, last = (
            {key: value for key, value in tool.items() if key != "cache_control"} for tool in tools
        )
        return [*others, last | {"cache_control": marks[-1]}]
    return tools


def with_sorted_tools(draft: Draft) -> Draft:
    """By name, which is the same in every process."""
    for path in _lists(draft):
        if tools := listed(draft.at(*path)):
            draft = draft.put(path, _with_marks_of(tools, sorted(tools, key=lambda tool: _name(tool) or "")))
    return draft


def without_repeated_tools(draft: Draft, times: int) -> Draft:
    """Leaves a tool out of the call that follows, once it has given the same answer to the same question so often."""
    results = results_in(draft)
    uses = [(result.tool, as_json(result.arguments), text_at(draft, result.path)) for result in results]
    latest = [use for use, result in zip(uses, results, strict=True) if result.turn == results[-1].turn]
    return without_tools(draft, {use[0] for use in latest if uses.count(use) >= times}.__contains__)
