"""Responses and usage objects that a span carries whole. A provider's own are read by its reader."""

import functools
import re
from typing import Any

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.usage import (
    Counts,
    UsageNames,
    add_rare_units,
    set_usage,
    usage_of,
    with_cache_added,
)
from tollgraph.ingest.attributes.values import amount, cost, count, mapping, response_key, text, word
from tollgraph.ingest.model import Span
from tollgraph.model import conventions as names
from tollgraph.model.units import UNITS
from tollgraph.providers.charges import billed_cost, reported_cost
from tollgraph.providers.detect import response_facts

_FACTS = UsageNames(
    **{name: unit.attribute for name, unit in UNITS.items() if unit.attribute},
    reasoning=names.REASONING_TOKENS,
)
_TIERS = ("priority", "flex")


def _by_tier(side: str, detail: str) -> str:
    """LangChain puts the service tier into the names of its details, and Langfuse flattens them."""
    return "".join(f" {side}{joint}{tier}_{detail}" for tier in _TIERS for joint in ("_", "_token_details."))


def _written_for(lifetime: str) -> str:
    places = ("", "input_", "input_token_details.", "cache_creation_", "cache_creation.")
    spellings = [f"{place}ephemeral_{lifetime}_input_tokens" for place in places]
    return " ".join([*spellings, f"input_cache_creation_{lifetime}"])


# The names in frameworks' copies of usage: in snake case, with a dot for each level.
USAGE = UsageNames(
    input="input prompt_tokens input_tokens",
    output="output completion_tokens output_tokens",
    total="total total_tokens",
    cache_read="input_token_details.cache_read cache_read_input_tokens cache_read_input_token_count "
    "cached_tokens cache_read_tokens input_cache_read input_cached_tokens prompt_details.cache_read "
    "cache_read.input_tokens cached_input_tokens" + _by_tier("input", "cache_read"),
    cache_write="input_token_details.cache_creation cache_creation_input_tokens cache_write_input_tokens "
    "cache_write_input_token_count cache_write_tokens input_cache_creation input_cache_write "
    "input_cache_write_tokens prompt_details.cache_write cache_creation.input_tokens "
    "cache_write.input_tokens" + _by_tier("input", "cache_creation"),
    cache_write_1h=_written_for("1h"),
    written_for_5m=_written_for("5m"),
    reasoning="output_tokens_details.reasoning_tokens output_token_details.reasoning reasoning_tokens "
    "output_reasoning output_reasoning_tokens completion_details.reasoning reasoning.output_tokens"
    + _by_tier("output", "reasoning"),
    input_audio="input_token_details.audio input_audio input_audio_tokens",
    output_audio="output_token_details.audio output_audio output_audio_tokens",
    input_image="input_token_details.image input_image input_image_tokens",
    output_image="output_token_details.image output_image output_image_tokens",
    searches="web_search_requests server_tool_use.web_search_requests server_tool_use_web_search_requests",
)
_TIER_IN_NAME = re.compile(rf"(?:in|out)put(?:_|_token_details\.)({'|'.join(_TIERS)})(?:_|$)").match
_EXCLUSIVE_CACHE = ("cache_read_input_tokens", "cache_creation_input_tokens", "cache_write_input_tokens")


@functools.lru_cache(maxsize=1024)
def _snake_case(name: str) -> str:
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def _flat(usage: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for name, value in usage.items():
        key = _snake_case(name[:100])
        if type(value) is dict:
            flat.update({f"{key}.{_snake_case(inner[:100])}": part for inner, part in value.items()})
        else:
            flat[key] = value
    return flat


def provider_counts(usage: dict[str, Any], facts: dict[str, Any] | None = None) -> Counts:
    """`facts` are what the provider's reader found in the whole response, if there was one."""
    flat = _flat(usage)
    counts = USAGE.read(flat)
    # Where LangChain lists cache writes by lifetime, it sets their sum to 0.
    if written := counts.pop("written_for_5m", 0) + counts.get("cache_write_1h", 0):
        counts["cache_write"] = max(counts.get("cache_write", 0), written)
    if exact := _FACTS.read(facts or response_facts(usage, {})):
        counts.pop("total", None)
        return counts | exact
    # A total shows what input leaves out. Without one, only these names do.
    if "total" not in counts and "input_tokens" in flat and any(name in flat for name in _EXCLUSIVE_CACHE):
        return with_cache_added(counts)
    return counts


def tier_in_names(usage: dict[str, Any]) -> str | None:
    matches = (_TIER_IN_NAME(name) for name, value in _flat(usage).items() if count(value))
    return next((match[1] for match in matches if match), None)


def usage_in(body: dict[str, Any]) -> dict[str, Any]:
    return mapping(body.get("usage") or body.get("usage_metadata") or body.get("usageMetadata"))


def add_response(span: Span, response: Any) -> None:
    """Fills a call's gaps from the body of its response, or from LangChain's account of it."""
    body = mapping(response)
    if not body:
        return
    copy = {}
    if langchain.is_result(body):
        body, copy = langchain.provider_body(body), langchain.own_usage(body)
    span.response_key = span.response_key or response_key(
        body.get("id") or body.get("response_id") or body.get("responseId")
    )
    span.response_model = span.response_model or text(
        body.get("model") or body.get("model_version") or body.get("modelVersion")
    )
    usage = usage_in(body)
    facts = response_facts(usage, body)
    span.service_tier = span.service_tier or word(facts.get(names.SERVICE_TIER, body.get("service_tier")))
    add_usage_object(span, copy)
    # Some of LangChain's clients rewrite the provider's usage, and leave the cache out of its input.
    if copy and provider_counts(usage, facts).get("input", 0) < (count(copy.get("input_tokens")) or 0):
        add_extras(span, usage, facts)
    else:
        add_usage_object(span, usage, facts)


def add_usage_object(span: Span, value: Any, facts: dict[str, Any] | None = None) -> None:
    """The provider's counts win over an emitter's copy, which often lacks the cache or reasoning."""
    usage = mapping(value)
    if not usage and not facts:
        return
    facts = facts or response_facts(usage, {})
    counts = provider_counts(usage, facts)
    # A streamed body can hold only the placeholders of its first event.
    known_output = counts.get("output", 0) + counts.get("reasoning", 0)
    if counts.get("input") and "refused" not in counts and known_output >= (span.output_tokens or 0):
        for kind, number in usage_of(span).items():
            if number and kind not in ("input", "output") and not counts.get(kind):
                counts[kind] = number
        set_usage(span, counts)
    else:
        add_rare_units(span, counts)
    _add_billing_terms(span, usage, facts)


def add_extras(span: Span, usage: dict[str, Any], facts: dict[str, Any] | None = None) -> None:
    """Takes all that bears on the price from a usage object, except the common counts."""
    if usage or facts:
        facts = facts or response_facts(usage, {})
        add_rare_units(span, provider_counts(usage, facts))
        _add_billing_terms(span, usage, facts)


def _add_billing_terms(span: Span, usage: dict[str, Any], facts: dict[str, Any]) -> None:
    tier = facts.get(names.SERVICE_TIER) or usage.get("service_tier")
    span.service_tier = span.service_tier or word(tier) or tier_in_names(usage)
    span.speed = span.speed or word(facts.get(names.SPEED) or usage.get("speed"))
    span.region = word(usage.get("inference_geo")) or span.region
    span.cache_miss_reason = span.cache_miss_reason or word(facts.get(names.CACHE_MISS_REASON))
    for billed in (billed_cost(usage, span.provider), facts.get(names.BILLED_USD)):
        if span.billed_usd is None:
            span.billed_usd = amount(billed)
    span.reported_cost_usd = span.reported_cost_usd or cost(reported_cost(usage) or usage.get("cost"))
