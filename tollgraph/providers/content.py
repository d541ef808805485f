"""Text and numbers out of provider JSON, which may have any shape."""

from collections.abc import Sequence
from typing import Any

import msgspec

from tollgraph.prompts.prompt import Prompt

# Where the wire formats, and frameworks' copies of them, keep text. Images, audio and files are not counted.
_TEXT_KEYS = (
    "text", "content", "parts", "output", "partial_json", "tool_calls", "function",
    "toolUse", "toolResult", "functionCall", "functionResponse", "function_call", "function_response",
    "contents", "message", "message_content", "kwargs", "choices", "tool_call",
)  # fmt: skip
_JSON_KEYS = ("arguments", "input", "args", "json", "response", "result", "value")
_MEDIA_TYPES = ("blob", "uri", "file", "image", "audio", "image_generation_call")
_IS_JSON = {**dict.fromkeys(_TEXT_KEYS, False), **dict.fromkeys(_JSON_KEYS, True)}
_RESULT_KEYS = {"toolResult", "functionResponse", "function_response"}
_RESULT_TYPES = (
    "tool_result",
    "function_call_output",
    "custom_tool_call_output",
    "tool_call_response",
    "tool-result",
)
# By a message's role, or else its type. Any other is the assistant's.
_ROLES = {
    **dict.fromkeys(("user", "human", "text", "input_text", ""), "user"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "__dict__", None))


def listed(value: Any) -> Sequence[Any]:
    """Never an iterator, which reading would use up."""
    return value if isinstance(value, list | tuple) else ()


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def count(value: Any) -> int | None:
    if type(value) is float and value.is_integer():
        value = int(value)
    return value if type(value) is int and 0 <= value < 1 << 62 else None


def total(*values: Any) -> int | None:
    """The sum of the counts that are known, if any is."""
    counts = [number for number in map(count, values) if number is not None]
    return sum(counts) if counts else None


def label(value: Any) -> str | None:
    return value[:256] if isinstance(value, str) and value else None


def as_json(value: Any) -> str:
    if isinstance(value, str) or not value:
        return value or ""
    try:
        return _ENCODER.encode(value).decode()
    except (TypeError, ValueError, OverflowError):  # half of a surrogate pair, or a key that is no string
        return repr(value)


def text_of(content: Any) -> str:
    """The text of a message, a part or a list of them, with tool arguments and results."""
    if isinstance(content, str):
        return content
    if isinstance(content, list | tuple):
        return "".join([text_of(part) for part in content])
    fields = content if isinstance(content, dict) else getattr(content, "__dict__", {})
    text = ""
    for key, value in fields.items():
        if key in _IS_JSON and value:
            text += value if type(value) is str else as_json(value) if _IS_JSON[key] else text_of(value)
    return "" if fields.get("type") in _MEDIA_TYPES else text


def _is_tool_result(part: Any) -> bool:
    part = mapping(part)
    return part.get("type") in _RESULT_TYPES or not _RESULT_KEYS.isdisjoint(part)


def _turns(message: Any) -> list[tuple[str, str]]:
    if isinstance(message, str):
        return [("user", message)]
    fields = message if isinstance(message, dict) else getattr(message, "__dict__", {})
    speaker = fields.get("role") or fields.get("type") or ""
    known = _ROLES.get(speaker.lower()) if isinstance(speaker, str) else None
    role = "tool" if _is_tool_result(fields) else known or "assistant"
    if role == "user" and (parts := listed(fields.get("content") or fields.get("parts"))):
        return [("tool" if _is_tool_result(part) else role, text_of(part)) for part in parts]
    return [(role, text_of(fields))] if fields else []


def _name_of(tool: Any) -> Any:
    """Built-in tools have only a type."""
    tool = mapping(tool)
    inner = tool.get("function") or tool.get("custom") or tool.get("toolSpec") or tool
    return mapping(inner).get("name") or tool.get("type")


def prompt_of(system: Any, tools: Any, messages: Any) -> Prompt:
    instructions = text_of(system) if system else ""
    turns = []
    for message in [messages] if isinstance(messages, str) else listed(messages):
        # Nearly every message of a long prompt is just a role and a string.
        if type(message) is dict and len(message) == 2 and type(text := message.get("content")) is str:
            role = message.get("role")
            if role == "user" or role == "assistant":
                turns.append((role, text))
                continue
            if role == "system":
                instructions += text
                continue
        for role, text in _turns(message):
            if role == "system":
                instructions += text
            else:
                turns.append((role, text))
    if not (tools := listed(tools)):
        return Prompt(instructions, "", turns, [])
    return Prompt(
        instructions, as_json(tools), turns, [n for n in map(_name_of, tools) if isinstance(n, str)]
    )
