"""Reading attribute values of any type. Each reader gives None for what it cannot use."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec

from tollgraph.ingest.model import Attributes, Span

MAX_TEXT = 256
MAX_NAMES = 256
MAX_COUNT = 10**9
# What LangChain, the Vercel AI SDK, OpenAI Agents and others write when the provider gave no id.
_MADE_UP_IDS = ("run-", "lc_run-", "aitxt-", "aiobj-", "__fake_id__", "None", "unknown")
_EMPTY_DIGEST = hashlib.blake2b(digest_size=8)

# Attribute name → the field of Span that it sets, and how its value is read.
Fields = Mapping[str, tuple[str, Callable[[Any], Any]]]


def copy_fields(span: Span, attributes: Attributes, fields: Fields) -> None:
    """Fills the fields that are still unknown, so of several names for one field the first wins."""
    for name in fields:
        if name in attributes:
            field, read = fields[name]
            if getattr(span, field) is None:
                setattr(span, field, read(attributes[name]))


def text(value: Any, limit: int = MAX_TEXT) -> str | None:
    if type(value) is not str:
        if type(value) is not int or value.bit_length() > 128:
            return None
        value = str(value)
    short: str = (value if len(value) <= limit else value[:limit]).strip()
    if not short.isascii():
        # Parquet refuses half of a surrogate pair.
        short = short.encode(errors="replace").decode()
    return short or None


def word(value: Any) -> str | None:
    found = text(value)
    return found and found.lower()


def amount(value: Any) -> float | None:
    """A number from 0 to MAX_COUNT, also when it is written as text."""
    if type(value) is str:
        try:
            value = float(value)
        except ValueError:
            return None
    elif type(value) not in (int, float):
        return None
    return float(value) if 0 <= value <= MAX_COUNT else None


def count(value: Any) -> int | None:
    if type(value) is int:
        return value if 0 <= value <= MAX_COUNT else None
    number = amount(value)
    return int(number) if number is not None and number.is_integer() else None


def cost(value: Any) -> float | None:
    """Emitters write 0 when they have no price."""
    return amount(value) or None


def flag(value: Any) -> bool | None:
    if type(value) is bool:
        return value
    if type(value) is float:
        return {1.0: True, 0.0: False}.get(value)
    return {"true": True, "1": True, "false": False, "0": False}.get(word(value) or "")


def decoded(value: Any) -> Any:
    """The value that JSON text holds. Anything else is returned as it is."""
    if type(value) is not str or not value.lstrip().startswith(("{", "[", '"')):
        return value
    try:
        return msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return value


def as_text(value: Any) -> str:
    """Structured data as JSON, and text as it is."""
    if value is None or type(value) is str:
        return value or ""
    try:
        return msgspec.json.encode(value).decode()
    except (TypeError, ValueError, OverflowError, RecursionError):
        return ""


def mapping(value: Any) -> dict[str, Any]:
    value = decoded(value)
    return value if type(value) is dict else {}


def items(value: Any) -> list[Any]:
    value = decoded(value)
    return list(value) if isinstance(value, list | tuple) else []


def dig(value: Any, *path: str | int) -> Any:
    """The value at a path through dicts and lists, or None."""
    for step in path:
        if type(value) is dict:
            value = value.get(step)
        elif type(value) is list and type(step) is int and step < len(value):
            value = value[step]
        else:
            return None
    return value


def seconds_from_ms(value: Any) -> float | None:
    milliseconds = amount(value)
    return None if milliseconds is None else milliseconds / 1000


def names(value: Any) -> list[str] | None:
    value = decoded(value)
    if not isinstance(value, list | tuple):
        return None
    return [name for name in map(text, value[:MAX_NAMES]) if name]


def response_key(value: Any) -> int | None:
    identifier = text(value, 4096)
    if identifier is None or identifier.startswith(_MADE_UP_IDS):
        return None
    digest = _EMPTY_DIGEST.copy()  # twice as quick as a new one
    digest.update(identifier.encode())
    return int.from_bytes(digest.digest())
