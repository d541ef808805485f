"""Responses and usage objects that a span carries whole. A provider's own are read by its reader."""

import functools
import re
from typing import Any

from tollgraph.ingest.attributes.usage import Counts, UsageNames, set_usage, with_cache_added
from tollgraph.ingest.attributes.values import amount, cost, mapping, response_key, text, word
from tollgraph.ingest.model import Span
from tollgraph.model import conventions as names
from tollgraph.model.units import UNITS
from tollgraph.providers.charges import billed_cost, reported_cost
from tollgraph.providers.detect import response_facts

_FACTS = UsageNames(
    **{name: unit.attribute for name, unit in UNITS.items() if unit.attribute},
    reasoning=names.REASONING_TOKENS,
)
# The names in frameworks' copies of usage: in snake case, with a dot for each level.
USAGE = UsageNames(
    input="input prompt_tokens input_tokens",
    output="output completion_tokens output_tokens",
    total="total total_tokens",
    cache_read="input_token_details.cache_read cache_read_input_tokens cache_read_input_token_count "
    "cached_tokens cache_read_tokens input_cache_read input_cached_tokens prompt_details.cache_read "
    "cache_read.input_tokens cached_input_tokens input_priority_cache_read input_flex_cache_read",
    cache_write="input_token_details.cache_creation cache_creation_input_tokens cache_write_input_tokens "
    "cache_write_input_token_count cache_write_tokens input_cache_creation input_cache_write "
    "input_cache_write_tokens prompt_details.cache_write cache_creation.input_tokens "
    "cache_write.input_tokens",
    cache_write_1h="input_token_details.ephemeral_1h_input_tokens input_ephemeral_1h_input_tokens "
    "input_cache_creation_1h",
    reasoning="output_tokens_details.reasoning_tokens output_token_details.reasoning reasoning_tokens "
    "output_reasoning output_reasoning_tokens completion_details.reasoning reasoning.output_tokens "
    "output_priority_reasoning output_flex_reasoning",
    input_audio="input_token_details.audio input_audio input_audio_tokens",
    output_audio="output_token_details.audio output_audio output_audio_tokens",
)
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
    if exact := _FACTS.read(facts or response_facts(usage, {})):
        counts.pop("total", None)
        return counts | exact
    # A total shows what input leaves out. Without one, only these names do.
    if "total" not in counts and "input_tokens" in flat and any(name in flat for name in _EXCLUSIVE_CACHE):
        return with_cache_added(counts)
    return counts


def add_response(span: Span, response: Any) -> None:
    """Fills a call's gaps from the body of its response."""
    body = mapping(response)
    if not body:
        return
    span.response_key = span.response_key or response_key(
        body.get("id") or body.get("response_id") or body.get("responseId")
    )
    span.response_model = span.response_model or text(
        body.get("model") or body.get("model_version") or body.get("modelVersion")
    )
    usage = mapping(body.get("usage") or body.get("usage_metadata") or body.get("usageMetadata"))
    facts = response_facts(usage, body)
    span.service_tier = span.service_tier or word(facts.get(names.SERVICE_TIER, body.get("service_tier")))
    add_usage_object(span, usage, facts)
    if span.billed_usd is None:
        span.billed_usd = amount(facts.get(names.BILLED_USD))


def add_usage_object(span: Span, value: Any, facts: dict[str, Any] | None = None) -> None:
    """The provider's counts win over an emitter's copy, which often lacks the cache or reasoning."""
    usage = mapping(value)
    counts = provider_counts(usage, facts)
    # A streamed body can hold only the placeholders of its first event.
    known_output = counts.get("output", 0) + counts.get("reasoning", 0)
    if counts.get("input") and "refused" not in counts and known_output >= (span.output_tokens or 0):
        for kind in ("cache_read", "cache_write", "reasoning"):
            if (number := getattr(span, f"{kind}_tokens")) and not counts.get(kind):
                counts[kind] = number
        set_usage(span, counts)
    add_billing_terms(span, usage)


def add_billing_terms(span: Span, usage: dict[str, Any]) -> None:
    """What a usage object says about its price."""
    if usage:
        span.service_tier = span.service_tier or word(usage.get("service_tier"))
        span.speed = span.speed or word(usage.get("speed"))
        span.region = word(usage.get("inference_geo")) or span.region
        if span.billed_usd is None:
            span.billed_usd = amount(billed_cost(usage, span.provider))
        span.reported_cost_usd = span.reported_cost_usd or cost(reported_cost(usage) or usage.get("cost"))
