"""Token counts, brought to one habit: input includes cache, and output includes reasoning."""

import functools
import operator
import re
from collections.abc import Mapping
from typing import Any

from tollgraph.ingest.attributes.values import MAX_COUNT, count
from tollgraph.ingest.model import Span
from tollgraph.model import gaps
from tollgraph.model.units import FEES, RARE, UNITS, rare_counts

# By billable unit, and also "total" and "reasoning".
# "refused", "refused_input" and "refused_output" note unusable values.
Counts = dict[str, int]

_UNKNOWN: Counts = {}
_RARE_COLUMNS = [(name, unit.column) for name, unit in RARE.items() if unit.column]
_RARE_NAMES = frozenset(RARE)
_rare_columns_of = operator.attrgetter(*(column for _, column in _RARE_COLUMNS))
_COLUMNS = [(name, unit.column) for name, unit in UNITS.items() if unit.column]
_COLUMNS.append(("reasoning", "reasoning_tokens"))
_HIDES_THOUGHTS = re.compile("gemini", re.IGNORECASE)


class UsageNames:
    """The names that a source gives to each kind of count, best first and separated by spaces."""

    def __init__(self, prefix: str = "", **kinds: str) -> None:
        self._index([(prefix + name, kind) for kind, names in kinds.items() for name in names.split()])

    def _index(self, kinds: list[tuple[str, str]]) -> None:
        self._kinds = kinds
        self._names = frozenset(name for name, _ in kinds)
        # A span has few of the many names, and a source has few sets of them.
        self._kinds_among = functools.lru_cache(maxsize=256)(
            lambda present: [(name, kind) for name, kind in kinds if name in present]
        )

    def __add__(self, other: "UsageNames") -> "UsageNames":
        both = UsageNames()
        both._index(self._kinds + other._kinds)
        return both

    def read(self, values: Mapping[str, Any]) -> Counts:
        counts: Counts = {}
        for name, kind in self._kinds_among(self._names.intersection(values)):
            if not counts.get(kind) and (value := values[name]) is not None:
                number = count(value)
                if number is not None:
                    counts[kind] = number
                elif kind in ("input", "output"):
                    counts["refused_" + kind] = counts["refused"] = 1
                else:
                    counts["refused"] = 1
        return counts


def with_cache_added(counts: Counts) -> Counts:
    """For a source whose input is known to leave out the cache."""
    cache = counts.get("cache_read", 0) + counts.get("cache_write", 0)
    return counts | {"input": counts["input"] + cache} if "input" in counts else counts


def with_reasoning_added(counts: Counts) -> Counts:
    """For a source whose output is known to leave out reasoning."""
    if not counts.get("reasoning") or "refused_output" in counts:
        return counts
    return counts | {"output": counts.get("output", 0) + counts["reasoning"]}


def set_usage(span: Span, counts: Counts) -> None:
    """Replaces the span's usage, unless `counts` is empty. Set its model and operation first."""
    if not counts:
        return
    span.caveat = gaps.REFUSED_COUNT if "refused" in counts else None
    if span.caveat and any(
        f"refused_{side}" in counts and side not in counts for side in ("input", "output")
    ):
        _store(span, None, None, _UNKNOWN)
        return
    input_tokens, output_tokens = counts.get("input", 0), counts.get("output", 0)
    cache = counts.get("cache_read", 0) + counts.get("cache_write", 0)
    reasoning = counts.get("reasoning", 0)
    surplus = counts.get("total", 0) - input_tokens - output_tokens
    if surplus > 0:
        if left_out := _left_out(span, counts, surplus):
            input_tokens, output_tokens = input_tokens + left_out[0], output_tokens + left_out[1]
            if left_out[1] and not reasoning and "output" in counts:
                counts = counts | {"reasoning": left_out[1]}
        else:
            span.caveat = gaps.UNEXPLAINED_TOTAL
    if cache > input_tokens:
        input_tokens += cache
    if reasoning > output_tokens:
        output_tokens += reasoning

    if input_tokens > MAX_COUNT or output_tokens > MAX_COUNT:
        span.caveat = gaps.REFUSED_COUNT
        _store(span, None, None, _UNKNOWN)
    elif input_tokens or output_tokens:
        _store(span, input_tokens, output_tokens, counts)
        one_sided = not (input_tokens or "input" in counts) or not (output_tokens or "output" in counts)
        if one_sided and span.operation == "chat":
            span.caveat = gaps.ONE_SIDED
    elif any(counts[name] for name in counts if name in FEES) and span.operation != "chat":
        _store(span, 0, 0, counts)  # speech, for instance, is billed by the character or the second
    else:
        _store(span, None, None, _UNKNOWN)


def usage_of(span: Span) -> Counts:
    """What `set_usage` stored."""
    counts = {name: getattr(span, column) for name, column in _COLUMNS} | (span.other_units or {})
    return {name: number for name, number in counts.items() if number is not None}


def add_rare_units(span: Span, counts: Counts) -> None:
    """Adds fees, lifetimes and media to a span whose tokens are known from elsewhere."""
    if span.input_tokens is not None and (rare := {n: c for n, c in counts.items() if c and n in RARE}):
        _store(span, span.input_tokens, span.output_tokens, usage_of(span) | rare)


def _left_out(span: Span, counts: Counts, surplus: int) -> tuple[int, int] | None:
    """How a total's surplus divides between input and output, if the other counts show it."""
    read, write = counts.get("cache_read", 0), counts.get("cache_write", 0)
    reasoning = counts.get("reasoning", 0)
    if surplus == reasoning > counts.get("output", 0):
        return 0, reasoning
    for cache in (read + write, read, write, 0):
        if surplus in (cache, cache + reasoning):
            return cache, surplus - cache
    if "input" not in counts:
        return (surplus, 0) if "output" in counts or span.operation in ("embeddings", "rerank") else None
    model = span.response_model or span.request_model or ""
    if "output" not in counts or (not reasoning and _HIDES_THOUGHTS.search(model)):
        return 0, surplus
    return None


def _store(span: Span, input_tokens: int | None, output_tokens: int | None, counts: Counts) -> None:
    get = counts.get
    span.input_tokens, span.output_tokens = input_tokens, output_tokens
    span.cache_read_tokens, span.cache_write_tokens = get("cache_read"), get("cache_write")
    span.reasoning_tokens = get("reasoning")
    rare = {}
    if not _RARE_NAMES.isdisjoint(counts):
        rare = rare_counts(counts | {"input": input_tokens or 0, "output": output_tokens or 0})
    if rare or any(_rare_columns_of(span)):
        for name, column in _RARE_COLUMNS:
            setattr(span, column, rare.pop(name, None))
    span.other_units = rare or None
