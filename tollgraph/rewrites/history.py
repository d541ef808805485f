"""Finds the texts and tool results in a request's messages, in any format."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from tollgraph.providers.api import Json
from tollgraph.providers.content import as_json, listed, mapping
from tollgraph.rewrites.draft import Draft, Path

_MESSAGES = {"responses": "input", "gemini": "contents"}
# A call or a result either says so in its type, or lies under a key of that name.
_CALLS = ("tool_use", "function_call", "custom_tool_call", "toolUse", "functionCall")
_RESULTS = (
    "tool_result", "function_call_output", "custom_tool_call_output",
    "toolResult", "functionResponse", "function_response",
)  # fmt: skip
_IDS = ("tool_call_id", "tool_use_id", "toolUseId", "call_id", "id")
_SIGNATURES = ("thoughtSignature", "thought_signature")


class Result(NamedTuple):
    path: Path  # to its content
    tool: str | None
    arguments: Any
    turn: int  # results that came back together share one


def messages_key(draft: Draft) -> str:
    return _MESSAGES.get(draft.format, "messages")


def messages_of(draft: Draft) -> Sequence[Any]:
    return listed(draft.at(messages_key(draft)))


def _first_key(fields: Json, *keys: str) -> str | None:
    return next((key for key in keys if fields.get(key) is not None), None)


def _first(fields: Json, *keys: str) -> Any:
    return fields.get(_first_key(fields, *keys) or "")


def _pieces(draft: Draft, index: int) -> Iterator[tuple[Path, Json]]:
    """A message, and then each of its parts."""
    path = (messages_key(draft), index)
    yield path, (message := mapping(draft.at(*path)))
    for key in ("content", "parts"):
        for position, part in enumerate(listed(message.get(key))):
            yield (*path, key, position), mapping(part)


def _of_kind(path: Path, piece: Json, kinds: tuple[str, ...]) -> tuple[Path, Json]:
    if piece.get("type") in kinds:
        return path, piece
    key = _first_key(piece, *kinds)
    return ((*path, key), mapping(piece[key])) if key else (path, {})


def results_in(draft: Draft) -> list[Result]:
    results: list[Result] = []
    turn = 0
    asked: dict[Any, Json] = {}  # by id or, where there is none, by name
    for index in range(len(messages_of(draft))):
        for path, piece in _pieces(draft, index):
            for call in (*map(mapping, listed(piece.get("tool_calls"))), _of_kind(path, piece, _CALLS)[1]):
                if fields := mapping(_first(call, "function", "custom")) or call:
                    asked[_first(call, *_IDS) or fields.get("name")] = fields
                    turn += bool(results) and results[-1].turn == turn
            is_result = piece.get("role") in ("tool", "function") and "parts" not in piece
            path, result = (path, piece) if is_result else _of_kind(path, piece, _RESULTS)
            if key := _first_key(result, "content", "output", "response"):
                call = asked.get(_first(result, *_IDS) or result.get("name"), {})
                tool, arguments = (
                    call.get("name") or result.get("name"),
                    _first(call, "arguments", "input", "args"),
                )
                results.append(Result((*path, key), tool, arguments, turn))
    return results


def texts_in(draft: Draft, messages: int) -> list[Path]:
    """Where the first so many messages have text or a tool's result. System text and reasoning are left out."""
    key = messages_key(draft)
    if isinstance(draft.at(key), str):
        return [(key,)]
    results = [result.path for result in results_in(draft)]
    taken = {path[:3] for path in results if len(path) == 3}  # messages that are a result as a whole
    texts = [path for path in results if int(path[1]) < messages]
    for index, message in enumerate(messages_of(draft)[:messages]):
        if mapping(message).get("role") in (None, "system", "developer") and draft.format != "gemini":
            continue
        for path, piece in _pieces(draft, index):
            name = "content" if len(path) == 2 else "text"
            is_signed = piece.get("thought") or _first_key(piece, *_SIGNATURES)
            if isinstance(piece.get(name), str) and not is_signed and (*path, name)[:3] not in taken:
                texts.append((*path, name))
    return texts


def _text_of_part(part: Any) -> str | None:
    fields = mapping(part)
    return as_json(fields["json"]) if "json" in fields else fields.get("text")


def text_at(draft: Draft, path: Path) -> str:
    content = draft.at(*path)
    if isinstance(content, list | tuple):
        return "\n".join(text for text in map(_text_of_part, content) if text)
    only = next(iter(content.values())) if isinstance(content, dict) and len(content) == 1 else None
    return only if isinstance(only, str) else as_json(content)


def with_text(draft: Draft, path: Path, text: str, *, keeps_media: bool = True) -> Draft:
    """In the shape of what it replaces."""
    content = draft.at(*path)
    if isinstance(content, dict):  # Gemini's results are objects.
        return draft.put(path, {next(iter(content)) if len(content) == 1 else "output": text})
    if not isinstance(content, list | tuple):
        return draft.put(path, text)
    texts = [part for part in content if _text_of_part(part) is not None]
    others = [part for part in content if _text_of_part(part) is None]
    kind = {"converse": {}, "responses": {"type": "input_text"}}.get(draft.format, {"type": "text"})
    mark = {key: value for part in texts for key, value in part.items() if key == "cache_control"}
    return draft.put(path, [{**kind, "text": text, **mark}, *(others if keeps_media else ())])
