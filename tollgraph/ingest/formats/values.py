"""Ids, keys and values, in the many spellings that files give them."""

import base64
import binascii
import functools
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from tollgraph.ingest.model import RawSpan
from tollgraph.model.errors import shown

Skip = Callable[[str], None]
# A JSON object or a table's row, with its keys folded.
Record = dict[str, Any]

# The store keeps times as signed 64-bit nanoseconds, which end in 2262.
MAX_NS = 2**63 - 1
TOO_DEEP = "it is nested too deeply"
# What reading a value of the wrong shape raises.
MALFORMED = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError)

# Nearly every id is plain hex, so that is tried first.
_PLAIN_TRACE_ID = re.compile(r"(?!0{32})[0-9a-f]{32}").fullmatch
_HEX = re.compile(r"(?:0x|tr-)?([0-9a-f]{1,32})", re.IGNORECASE).fullmatch
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE).fullmatch
_BASE64 = re.compile(r"[\w+/-]{22}==|[\w+/-]{11}=", re.ASCII).fullmatch
_MAX_ID_CHARS = 256


def hashed_id(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()) or 1


def _number(value: Any) -> int | None:
    """The number that an id spells, or None for an id of the source's own making."""
    if not value or value != value:
        return 0
    if isinstance(value, str):
        if match := _HEX(value):
            return int(match[1], 16)
        if _BASE64(value):
            return int.from_bytes(base64.urlsafe_b64decode(value))
        return None
    if type(value) is int and 0 < value < 2**128:
        return value
    raise ValueError("an id is neither text nor a whole number")


def trace_id(value: Any) -> str:
    if type(value) is str and _PLAIN_TRACE_ID(value):
        return value
    number = _number(value)
    if number == 0:
        raise ValueError("it has no trace id")
    if number is not None:
        return f"{number:032x}"
    if len(value) > _MAX_ID_CHARS or not value.isprintable():
        raise ValueError("its trace id is not an id")
    return str(value.lower() if _UUID(value) else value)


def parent_id(value: Any) -> int | None:
    if type(value) is str and len(value) == 16:
        try:
            return int.from_bytes(binascii.unhexlify(value)) or None
        except ValueError:
            pass
    number = _number(value)
    if number is None or number >= 2**64:
        return hashed_id(str(value).lower() if number or _UUID(value) else value)
    return number or None


def span_id(value: Any) -> int:
    number = parent_id(value)
    if number is None:
        raise ValueError("it has no span id")
    return number


def period(start_ns: int, end_ns: int) -> tuple[int, int]:
    """A span that never ended, or whose clock ran backwards, has no length."""
    if not 0 < start_ns <= MAX_NS:
        raise ValueError("its start time is missing or out of range")
    return start_ns, end_ns if start_ns <= end_ns <= MAX_NS else start_ns


def mark_failed(span: RawSpan, message: Any) -> None:
    span.failed = True
    if message:
        span.attributes["otel.status_description"] = message


def links_within(span: RawSpan, links: Iterable[tuple[Any, Any]]) -> list[int]:
    """The span ids of those (trace id, span id) pairs that lie in the span's own trace."""
    return [
        linked
        for trace, target in links
        if _number(trace) != 0 and trace_id(trace) == span.trace_id and (linked := parent_id(target))
    ]


def bad_span(error: Exception, identifier: Any = None) -> str:
    if isinstance(error, RecursionError):
        cause = TOO_DEEP
    else:
        cause = str(error) if isinstance(error, ValueError) else "one of its fields has the wrong type"
    which = f"span {shown(identifier)}" if identifier else "a span"
    return f"{which} is unreadable: {cause[:200]}"


def each_span(items: Iterable[Any], read: Callable[[Record], RawSpan], skip: Skip) -> list[RawSpan]:
    """Read a list of spans, of which a bad one costs only itself."""
    spans = []
    for item in items:
        record: Record = {}
        try:
            record = folded(item)
            spans.append(read(record))
        except MALFORMED as error:
            skip(bad_span(error, first(record, "spanid", "contextspanid", "id")))
    return spans


@functools.lru_cache(maxsize=4096)
def fold(key: str) -> str:
    """One spelling for traceId, trace_id and Trace ID."""
    return re.sub(r"[\W_]", "", key[:_MAX_ID_CHARS]).lower()


def folded(value: Any) -> Record:
    return {fold(key): item for key, item in mapping(value).items()}


def first(record: Record, *keys: str) -> Any:
    return next((value for key in keys if (value := record.get(key)) not in (None, "")), None)


def decoded(value: Any) -> Any:
    """The value that JSON text holds, or else the value itself."""
    try:
        return parse_json(value) if isinstance(value, str) else value
    except ValueError:
        return value


def mapping(value: Any) -> dict[str, Any]:
    """An object, also where a table's cell holds it as JSON text. Anything else counts as empty."""
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[dict[str, Any]]:
    """The objects of a list, likewise."""
    value = decoded(value)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def flattened(value: Any, prefix: str = "") -> dict[str, Any]:
    """Dotted names for nested objects and lists of objects. Empty values are dropped."""
    flat = {}
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if isinstance(item, dict) or (isinstance(item, list) and item and isinstance(item[0], dict)):
            flat.update(flattened(item, f"{prefix}{key}."))
        elif item is not None and item != "" and item == item:  # Dataframes write NaN for nothing.
            flat[f"{prefix}{key}"] = item
    return flat


def parse_json(text: bytes | str) -> Any:
    """Raises ValueError. What strict JSON forbids but Python writes (NaN, half a surrogate pair) is read."""
    try:
        try:
            return msgspec.json.decode(text)
        except ValueError:
            return json.loads(text if isinstance(text, str) else text.decode(errors="replace"), strict=False)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
