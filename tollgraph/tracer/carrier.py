"""What crosses a process boundary: W3C trace context, and one entry of our own.

Our entry is not OpenTelemetry baggage, which some model clients forward to their provider.
"""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.trace import NonRecordingSpan, SpanContext
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from tollgraph.model import conventions as names

KEY = "tollgraph"
MAX_VALUE_CHARS = 4_096
MAX_NAME_CHARS = 200
_MAX_ENTRIES = 1_000
_MAX_PAYLOAD_KEYS = 64
_KEYS = ("traceparent", "tracestate", KEY)
_W3C = TraceContextTextMapPropagator()
_STATE_MEMBER = re.compile(r"[a-z][a-z0-9_*/@-]{0,255}=[ -+\--<>-~]{0,255}[!-+\--<>-~]")
_MAX_STATE_MEMBERS = 32


def _name(text: str) -> str | None:
    return text if text.isprintable() and len(text) <= MAX_NAME_CHARS else None


def _count(text: str) -> int | None:
    return int(text) if re.fullmatch(r"[0-9]{1,15}", text) else None


def _id(digits: int) -> Callable[[str], int | None]:
    return lambda text: int(text, 16) if re.fullmatch(f"[0-9a-f]{{{digits}}}", text) else None


# Each field's reader, which gives None for a bad value. If the entry is too long, the last are left out.
_FIELDS: dict[str, Callable[[str], Any]] = {
    "trace": _id(32),
    "span": _id(16),
    "purpose": lambda text: text if text in names.PURPOSES else None,
    "source": _id(16),  # the run that passes control, in a transfer
    "bytes": _count,
    "reason": _count,
    "to": _name,
    "caller": _name,
    "class": _name,
    "variant": _name,  # so that every service is on the same side of a rollout
    "above": _name,  # the caller's own caller
    "keys": lambda text: [key for key in text.split(" ")[:_MAX_PAYLOAD_KEYS] if key.isidentifier()] or None,
}


class Received(NamedTuple):
    parent: SpanContext
    fields: dict[str, Any]  # empty if the sender does not use tollgraph


def write(parent: SpanContext, fields: Mapping[str, Any]) -> dict[str, str]:
    """The entries to send, all ASCII. There are none outside a trace."""
    entries: dict[str, str] = {}
    if parent.is_valid:
        _W3C.inject(entries, trace.set_span_in_context(NonRecordingSpan(parent), Context()))
        # The ids are repeated because an HTTP or MCP tracer may replace `traceparent` with its own span's.
        known = {**fields, "trace": f"{parent.trace_id:032x}", "span": f"{parent.span_id:016x}"}
        pairs = [(field, known[field]) for field in _FIELDS if known.get(field) is not None]
        while len(text := urlencode(pairs, errors="replace")) > MAX_VALUE_CHARS:
            pairs.pop()
        entries[KEY] = text
    return entries


def read(carrier: Any) -> Received | None:
    """None without a valid `traceparent`. Any other bad part is left out."""
    entries = _entries(carrier)
    entries["tracestate"] = _valid_state(entries.get("tracestate", ""))
    parent = trace.get_current_span(_W3C.extract(entries, Context())).get_span_context()
    if not parent.is_valid:
        return None
    given = dict(parse_qsl(entries.get(KEY, "")))
    values = {field: reader(given[field]) for field, reader in _FIELDS.items() if field in given}
    if values.get("trace") != parent.trace_id or not values.get("span"):
        return Received(parent, {})
    parent = SpanContext(parent.trace_id, values["span"], True, parent.trace_flags, parent.trace_state)
    return Received(parent, {field: value for field, value in values.items() if value is not None})


def _entries(carrier: Any) -> dict[str, str]:
    """From a mapping or a list of pairs, in text or bytes and any letter case, as transports give them."""
    pairs = carrier.items() if hasattr(carrier, "items") else carrier
    if not hasattr(carrier, "items") and not isinstance(carrier, list | tuple):
        return {}
    entries = {}
    for pair in islice(pairs, _MAX_ENTRIES):
        if isinstance(pair, list | tuple) and len(pair) == 2 and (key := _text(pair[0]).lower()) in _KEYS:
            entries[key] = _text(pair[1])
    return entries


def _text(value: Any) -> str:
    if not isinstance(value, str | bytes) or len(value) > MAX_VALUE_CHARS:
        return ""
    return value.decode("latin-1") if isinstance(value, bytes) else value


def _valid_state(header: str) -> str:
    """OpenTelemetry logs each bad member, which would let a sender fill the app's log."""
    members = [member.strip() for member in header.split(",")[:_MAX_STATE_MEMBERS]]
    by_key = {member.partition("=")[0]: member for member in members if _STATE_MEMBER.fullmatch(member)}
    return ",".join(member for key, member in by_key.items() if "@" not in key or _is_tenant_key(key))


def _is_tenant_key(key: str) -> bool:
    return re.fullmatch(r"[^@]{1,241}@[a-z][^@]{0,13}", key) is not None
