"""Text and numbers out of provider JSON, which may have any shape."""

from collections.abc import Sequence
from typing import Any

import msgspec

# Where the wire formats, and frameworks' copies of them, keep text. Images, audio and files are not counted.
_TEXT_KEYS = (
    "text", "content", "parts", "output", "partial_json", "tool_calls", "function",
    "toolUse", "toolResult", "functionCall", "functionResponse", "function_call", "function_response",
    "contents", "message", "message_content", "kwargs", "choices", "tool_call",
)  # fmt: skip
_JSON_KEYS = ("arguments", "input", "args", "json", "response", "result", "value")
_MEDIA_TYPES = ("blob", "uri", "file", "image", "audio", "image_generation_call")
_IS_JSON = {**dict.fromkeys(_TEXT_KEYS, False), **dict.fromkeys(_JSON_KEYS, True)}
_LISTS = (list, tuple)  # `list | tuple` would be built anew at each use
_ENCODER = msgspec.json.Encoder(enc_hook=lambda value: getattr(value, "__dict__", None))


def listed(value: Any) -> Sequence[Any]:
    """Never an iterator, which reading would use up."""
    return value if isinstance(value, _LISTS) else ()


def mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value < 1 << 62 else None
    return count(int(value)) if type(value) is float and value.is_integer() else None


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
    if isinstance(content, _LISTS):
        return "".join(map(text_of, content))
    fields = content if isinstance(content, dict) else getattr(content, "__dict__", {})
    text = ""
    for key, value in fields.items():
        if key in _IS_JSON and value:
            text += value if type(value) is str else as_json(value) if _IS_JSON[key] else text_of(value)
    return "" if fields.get("type") in _MEDIA_TYPES else text
