"""The text of messages and tool definitions, in the shapes that providers and frameworks give them."""

from typing import Any

import msgspec

from tollgraph.ingest.attributes.values import decoded, dig, text, word

_MAX_DEPTH = 12
_WRAPPERS = (
    *("text", "content", "contents", "parts", "thinking", "message", "message_content", "kwargs", "choices"),
    *("tool_calls", "tool_call", "function", "function_call", "function_response", "toolUse", "toolResult"),
)
_DATA = ("arguments", "args", "input", "response", "result", "output", "json")
_MEDIA = ("blob", "uri", "file", "image", "image_url", "input_image", "audio", "input_audio")
_TOOL_RESULTS = ("tool_result", "tool_call_response", "tool-result", "function_call_output")
_ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("assistant", "ai", "model", "function_call", "reasoning"), "assistant"),
    **dict.fromkeys(("tool", "function", "function_call_output"), "tool"),
}


def as_text(value: Any) -> str:
    """Structured data as JSON, and text as it is."""
    if value is None or type(value) is str:
        return value or ""
    try:
        return msgspec.json.encode(value).decode()
    except (TypeError, ValueError, OverflowError, RecursionError):
        return ""


def plain_text(value: Any, depth: int = 0) -> str:
    """What a model reads or writes in a message or part, without ids, roles, pictures or sound."""
    if type(value) is str:
        return value
    if depth > _MAX_DEPTH:
        return ""
    if isinstance(value, list | tuple):
        return "".join([plain_text(part, depth + 1) for part in value])
    if type(value) is not dict or value.get("type") in _MEDIA:
        return ""
    if wrapped := [plain_text(value[key], depth + 1) for key in _WRAPPERS if key in value]:
        return "".join(wrapped)
    return "".join([as_text(value[key]) for key in _DATA if key in value])


def role_of(message: Any) -> str:
    """One of system, user, assistant and tool."""
    inner = dig(message, "kwargs") or dig(message, "message") or message
    role = _ROLES.get(word(dig(inner, "role") or dig(inner, "type")) or "", "user")
    # Anthropic, Bedrock and Gemini return a tool's result in a user message.
    part = dig(inner, "parts", 0) or dig(inner, "content", 0)
    if role == "user" and type(part) is dict:
        is_result = part.get("type") in _TOOL_RESULTS or "toolResult" in part or "function_response" in part
        return "tool" if is_result else role
    return role


def tool_names(definitions: list[Any]) -> list[str]:
    names = []
    for entry in definitions:
        tool = decoded(dig(entry, "tool", "json_schema") or dig(entry, "tool.json_schema") or entry)
        declared = dig(tool, "function_declarations")  # Gemini groups its functions
        for one in declared if type(declared) is list else [tool]:
            if name := text(dig(one, "name") or dig(one, "function", "name") or dig(one, "toolSpec", "name")):
                names.append(name)
    return names
