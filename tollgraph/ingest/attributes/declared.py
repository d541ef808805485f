"""The tollgraph.* attributes, which our tracer sets and any other app may."""

from collections.abc import Callable
from typing import Any

import msgspec

from tollgraph.ingest.attributes.values import Fields, amount, count, flag, items, mapping, names, text, word
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import conventions
from tollgraph.prompts.layout import MAX_TOOL_NAMES, Layout, as_text
from tollgraph.providers.settings import level_of

MAX_COMPOSITION = 65_536
MAX_LINKS = 10_000
_MIN_SAMPLING_RATE = 1e-9


def _one_of(*choices: str) -> Callable[[Any], str | None]:
    return lambda value: found if (found := word(value)) in choices else None


def _checksum(value: Any) -> int | None:
    return value if type(value) is int and -(2**63) <= value < 2**63 else None


def _sample_weight(rate: Any) -> float | None:
    share = amount(rate)
    return 1 / share if share and _MIN_SAMPLING_RATE <= share <= 1 else None


def _sizes(value: Any) -> list[int] | None:
    return [count(size) or 0 for size in items(value)[:MAX_TOOL_NAMES]] or None


def _layout(value: Any) -> str | None:
    """Written anew, so that only the fields of a layout are stored."""
    try:
        return as_text(msgspec.json.decode(text(value, MAX_COMPOSITION) or "", type=Layout))
    except (ValueError, RecursionError):
        return None


def _composition(value: Any) -> str | None:
    """Only whole JSON is kept, since a query fails on any other."""
    found = text(value, MAX_COMPOSITION)
    return found if mapping(found) or items(found) else None


def _score(value: Any) -> float | None:
    return float(value) if isinstance(value, int | float) and 0 <= value <= 1 else None


def _step_scores(value: Any) -> str | None:
    scores = {agent: _score(score) for agent, score in mapping(text(value, MAX_COMPOSITION)).items()}
    return msgspec.json.encode(scores).decode() if None not in scores.values() else None


FIELDS: Fields = {
    conventions.REQUEST_ID: ("request_id", text),
    conventions.REQUEST_CLASS: ("request_class", text),
    conventions.REQUEST_ROUTE: ("route", text),
    conventions.CODE_FUNCTION: ("code_function", text),
    conventions.REQUEST_TASK: ("task", text),
    conventions.REQUEST_VARIANT: ("variant", text),
    conventions.REQUEST_PASSED: ("passed", flag),
    conventions.REQUEST_SCORE: ("score", _score),
    conventions.STEP_SCORES: ("step_scores", _step_scores),
    conventions.REQUEST_CALLS: ("request_calls", count),
    conventions.CALLER: ("caller", text),
    conventions.HANDOFF_KIND: ("handoff_kind", _one_of(conventions.DELEGATE, conventions.TRANSFER)),
    conventions.HANDOFF_PURPOSE: ("purpose", _one_of(*conventions.PURPOSES)),
    conventions.PAYLOAD_BYTES: ("payload_bytes", count),
    conventions.PAYLOAD_KEYS: ("payload_keys", names),
    conventions.DROPPED_KEYS: ("dropped_keys", names),
    conventions.REASON_CHARS: ("reason_chars", count),
    conventions.GRAPH_STEP: ("step", count),
    conventions.VIOLATIONS: ("violations", names),
    conventions.TIER: ("tier", _one_of(*conventions.TIERS)),
    conventions.RETRIES: ("retries", count),
    conventions.SERVICE_TIER: ("service_tier", word),
    conventions.SPEED: ("speed", word),
    conventions.REGION: ("region", word),
    conventions.BILLED_USD: ("billed_usd", amount),
    conventions.CACHE_MISS_REASON: ("cache_miss_reason", word),
    conventions.EFFORT: ("effort", level_of),
    conventions.CHANGES: ("changes", names),
    conventions.FAILED_CHANGES: ("failed_changes", names),
    conventions.SDK: ("sdk", word),
    conventions.FRAMEWORK: ("framework", word),
    conventions.CALLED_TOOLS: ("called_tools", names),
    conventions.FORCED_TOOLS: ("forced_tools", names),
    conventions.REQUEST_STREAM: ("streamed", flag),
    conventions.SYSTEM_CHARS: ("system_chars", count),
    conventions.TOOLS_CHARS: ("tools_chars", count),
    conventions.MESSAGES_CHARS: ("messages_chars", count),
    conventions.PREFIX_CHECKSUM: ("prefix_checksum", _checksum),
    conventions.TOOL_NAMES: ("tool_names", names),
    conventions.TOOL_SIZES: ("tool_sizes", _sizes),
    conventions.LAYOUT: ("layout", _layout),
    conventions.COMPOSITION: ("composition", _composition),
    conventions.SAMPLING_RATE: ("sample_weight", _sample_weight),
    conventions.SPANS_DROPPED: ("spans_dropped", count),
}
_NAMES = frozenset(FIELDS)


def add_declared(raw: RawSpan, span: Span) -> None:
    attributes = raw.attributes
    for name in _NAMES.intersection(attributes):
        field, read = FIELDS[name]
        setattr(span, field, read(attributes[name]))
    if span.handoff_kind:
        span.role, span.name = "agent", text(attributes.get(conventions.AGENT_NAME)) or span.name or "agent"
        if span.handoff_kind == conventions.TRANSFER and raw.links:
            span.links = list(raw.links[:MAX_LINKS])
    elif conventions.RECIPIENT in attributes:
        span.role, span.name = "send", text(attributes[conventions.RECIPIENT])
    elif conventions.HUMAN_WAIT in attributes and flag(attributes[conventions.HUMAN_WAIT]):
        span.role = "wait"
