"""A provider's own response and usage objects, which several dialects pass on whole."""

import functools
import re
from typing import Any

from tollgraph.ingest.attributes.usage import (
    Counts,
    UsageNames,
    set_usage,
    with_cache_added,
    with_reasoning_added,
)
from tollgraph.ingest.attributes.values import cost, dig, items, mapping, response_key, text, word
from tollgraph.ingest.model import Span

# In snake case, with a dot for each level.
USAGE = UsageNames(
    input="input prompt_tokens input_tokens prompt_token_count prompt_eval_count",
    output="output completion_tokens output_tokens candidates_token_count eval_count",
    total="total total_tokens total_token_count",
    cache_read="prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens "
    "input_token_details.cache_read cache_read_input_tokens cache_read_input_token_count "
    "cached_content_token_count prompt_cache_hit_tokens num_cached_tokens cached_tokens cache_read_tokens "
    "input_cache_read input_cached_tokens prompt_details.cache_read cache_read.input_tokens "
    "cached_input_tokens input_priority_cache_read input_flex_cache_read",
    cache_write="prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens "
    "input_token_details.cache_creation cache_creation_input_tokens cache_write_input_tokens "
    "cache_write_input_token_count cache_write_tokens input_cache_creation input_cache_write "
    "input_cache_write_tokens prompt_details.cache_write cache_creation.input_tokens "
    "cache_write.input_tokens",
    cache_write_1h="cache_creation.ephemeral_1h_input_tokens input_token_details.ephemeral_1h_input_tokens "
    "input_ephemeral_1h_input_tokens",
    reasoning="completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens "
    "output_tokens_details.thinking_tokens output_token_details.reasoning thoughts_token_count "
    "reasoning_tokens output_reasoning output_reasoning_tokens completion_details.reasoning "
    "reasoning.output_tokens output_priority_reasoning output_flex_reasoning",
    input_audio="prompt_tokens_details.audio_tokens input_token_details.audio input_audio input_audio_tokens",
    output_audio="completion_tokens_details.audio_tokens output_token_details.audio output_audio "
    "output_audio_tokens",
    searches="server_tool_use.web_search_requests",
    tool_input="tool_use_prompt_token_count",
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


def provider_counts(usage: dict[str, Any], *, with_iterations: bool = True) -> Counts:
    """Where a shape has a total, that shows what input and output leave out. These rules are for the rest."""
    flat = _flat(usage)
    counts = USAGE.read(flat)
    if tool_input := counts.pop("tool_input", 0):
        counts["input"] = counts.get("input", 0) + tool_input
    if "total" not in counts:
        if "input_tokens" in flat and any(name in flat for name in _EXCLUSIVE_CACHE):  # Anthropic, Bedrock
            counts = with_cache_added(counts)
        if "thoughts_token_count" in flat:  # Gemini
            counts = with_reasoning_added(counts)
    for iteration in items(usage.get("iterations")) if with_iterations else ():
        # Anthropic bills compaction on top of the counts that it gives at the top level.
        if dig(iteration, "type") == "compaction":
            for kind, number in provider_counts(iteration, with_iterations=False).items():
                counts[kind] = counts.get(kind, 0) + number
    return counts


def add_response(span: Span, response: Any) -> None:
    """Fills a call's gaps from the body of its response."""
    body = mapping(response)
    if not body:
        return
    span.response_key = span.response_key or response_key(body.get("id") or body.get("response_id"))
    span.response_model = span.response_model or text(body.get("model") or body.get("model_version"))
    span.service_tier = span.service_tier or word(body.get("service_tier"))
    add_usage_object(span, body.get("usage") or body.get("usage_metadata"))


def add_usage_object(span: Span, value: Any) -> None:
    """The provider's counts win over an emitter's copy, which often lacks the cache or reasoning."""
    usage = mapping(value)
    counts = provider_counts(usage)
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
        charged = usage.get("cost") or dig(usage, "cost_details", "upstream_inference_cost")
        span.reported_cost_usd = span.reported_cost_usd or cost(charged)
