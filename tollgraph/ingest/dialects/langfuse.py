"""Langfuse's SDK and exports. An exported observation may also hold the attributes of another dialect."""

import re
from typing import Any

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import (
    add_extras,
    add_response,
    provider_counts,
    tier_in_names,
    usage_in,
)
from tollgraph.ingest.attributes.usage import Counts, set_usage, with_cache_added, with_reasoning_added
from tollgraph.ingest.attributes.values import as_text, cost, count, items, mapping, text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.dialects.langgraph import place_in_graph
from tollgraph.ingest.model import Attributes, RawSpan, Span
from tollgraph.model import gaps
from tollgraph.providers.detect import response_facts

TYPE = "langfuse.observation.type"
_MODEL = "langfuse.observation.model.name"
_USAGE = "langfuse.observation.usage_details"
_OUTPUT = "langfuse.observation.output"
_CALLS: dict[str | None, str] = {"generation": "chat", "embedding": "embeddings"}
_OUTPUT_BUCKET = re.compile("output|completion|reasoning|thought")
_NOT_TOKENS = re.compile("^total$|requests$")


def read(raw: RawSpan) -> Span:
    return add_observation(raw, genai.read(raw))


def add_observation(raw: RawSpan, span: Span) -> Span:
    """Fills what the span's own attributes left open. They come first, since Langfuse's types mislead."""
    attributes = raw.attributes
    kind, model = word(attributes.get(TYPE)), text(attributes.get(_MODEL))
    usage = mapping(attributes.get(_USAGE))
    counts = _counts(usage)
    was_call = span.role == "call"
    if span.role is None and span.input_tokens is None and "gen_ai.operation.name" not in attributes:
        # A generation with neither a model nor usage only wraps others.
        if kind in _CALLS and (model or any(counts.values())):
            genai.make_call(span, _CALLS[kind])
        elif kind == "agent":
            span.role, span.name = "agent", text(raw.name)
        elif kind == "tool":
            span.role, span.name = "tool", text(raw.name)
        place_in_graph(span, attributes, raw.name)
    if span.role != "call":
        return span

    span.response_model = span.response_model or model
    # An estimate must not make a free failure look billed.
    if span.input_tokens is None and not (was_call and raw.failed):
        set_usage(span, counts)
        if was_call and span.input_tokens is not None:
            span.caveat = gaps.LANGFUSE_ESTIMATE
    add_extras(span, usage)
    if span.operation == "chat":
        _add_output(span, attributes.get(_OUTPUT))
    span.reported_cost_usd = span.reported_cost_usd or _cost(attributes)
    return span


def _add_output(span: Span, output: Any) -> None:
    """Mostly just the answer, but it can be a whole response, or the items of one from OpenAI."""
    body = mapping(output)
    if langchain.is_result(body) or provider_counts(usage_in(body)).get("input"):
        add_response(span, body)
    elif "_call" in as_text(output):
        add_extras(span, {}, response_facts({}, {"object": "response", "output": items(output) or [body]}))


def _counts(usage: Attributes) -> Counts:
    """Usage is in the provider's own shape, or else in buckets that do not overlap."""
    counts = provider_counts(usage)
    if "input" not in usage or "refused" in counts:
        return counts
    buckets = {name: count(value) or 0 for name, value in usage.items() if not _NOT_TOKENS.search(name)}
    output = sum(number for name, number in buckets.items() if _OUTPUT_BUCKET.search(name))
    if counts.get("total") == sum(buckets.values()):
        if lifetimes := sum(buckets.get(f"input_cache_creation_{ttl}", 0) for ttl in ("5m", "1h")):
            counts["cache_write"] = buckets.get("input_cache_creation", 0) + lifetimes
        return counts | {"input": counts["total"] - output, "output": output}
    # Some of LangChain's details overlap, and Langfuse takes each from the input all the same.
    if (tier := tier_in_names(usage)) and f"input_{tier}" in buckets:
        return counts | {
            "input": buckets[f"input_{tier}"] + counts.get("cache_read", 0),
            "output": buckets.get(f"output_{tier}", 0) + counts.get("reasoning", 0),
        }
    if "input_ephemeral_5m_input_tokens" in buckets and counts.get("total", 0) > output:
        return counts | {"input": counts["total"] - output, "output": output}
    return counts if "total" in counts else with_reasoning_added(with_cache_added(counts))


def _cost(attributes: Attributes) -> float | None:
    parts = mapping(attributes.get("langfuse.observation.cost_details"))
    return cost(parts.get("total")) or cost(sum(cost(part) or 0 for part in parts.values()))


DIALECT = Dialect(
    "langfuse",
    read,
    markers=(TYPE,),
    content=ContentNames(input=("langfuse.observation.input",), output=(_OUTPUT,)),
)
