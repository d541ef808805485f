"""OpenAI's wire formats, which many other providers speak too."""

from typing import Any

from tollgraph.model import conventions as names
from tollgraph.providers.anthropic import rare_counts_of
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import count, label, listed, mapping, text_of, total
from tollgraph.providers.messages import prompt_of

_KEPT = ("id", "model", "service_tier", "usage", "prompt_cache_diagnostics")
_DELTAS = {
    f"response.{kind}.delta" for kind in ("output_text", "function_call_arguments", "custom_tool_call_input")
}


def reported_cost(usage: Json) -> float | None:
    """OpenRouter's charge. With the user's own key, the provider's comes on top."""
    upstream = usage.get("is_byok") and mapping(usage.get("cost_details")).get("upstream_inference_cost")
    parts = (usage.get("cost"), upstream)
    return sum(float(part) for part in parts if isinstance(part, int | float) and 0 < part < 1e9) or None


def _facts(heard: Json, reads: str = "prompt_tokens", writes: str = "completion_tokens") -> Json:
    tier = label(heard.get("service_tier"))
    facts: Json = {
        names.RESPONSE_ID: label(heard.get("id")),
        names.RESPONSE_MODEL: label(heard.get("model")),
        names.SERVICE_TIER: None if tier == "auto" else tier,
    }
    if diagnostics := heard.get("prompt_cache_diagnostics"):
        facts[names.CACHE_MISS_REASON] = label(mapping(diagnostics).get("reason"))
    usage = mapping(heard.get("usage"))
    read, written = count(usage.get(reads)), count(usage.get(writes))
    if read is None or written is None:
        return facts
    read_details, written_details = (
        mapping(usage.get(f"{reads}_details")),
        mapping(usage.get(f"{writes}_details")),
    )
    reasoning = count(written_details.get("reasoning_tokens"))
    cached = read_details.get("cached_tokens")
    if cached is None:  # DeepSeek, Mistral, Moonshot
        cached = usage.get(
            "prompt_cache_hit_tokens", usage.get("num_cached_tokens", usage.get("cached_tokens"))
        )
    # LiteLLM, in front of Anthropic, uses the second name.
    cache_write = count(read_details.get("cache_write_tokens", usage.get("cache_creation_input_tokens")))
    if (unlisted := (count(usage.get("total_tokens")) or 0) - read - written) > 0:
        if unlisted != reasoning and unlisted == total(cached, cache_write):  # some gateways
            read += unlisted
        else:  # xAI and Gemini leave reasoning out of the output, but not out of the total
            written, reasoning = written + unlisted, reasoning or unlisted
    facts[names.INPUT_TOKENS] = read
    facts[names.OUTPUT_TOKENS] = written
    facts[names.REASONING_TOKENS] = reasoning
    facts[names.CACHE_READ_TOKENS] = count(cached)
    facts[names.CACHE_WRITE_TOKENS] = cache_write
    if "cache_creation" in usage or "server_tool_use" in usage:
        facts |= rare_counts_of(usage)
    if audio := read_details.get("audio_tokens"):
        facts[names.INPUT_AUDIO_TOKENS] = count(audio)
    if audio := written_details.get("audio_tokens"):
        facts[names.OUTPUT_AUDIO_TOKENS] = count(audio)
    if "cost" in usage:
        facts[names.COST] = reported_cost(usage)
    return facts


def _embedding_facts(heard: Json) -> Json:
    usage = mapping(heard.get("usage"))
    read = usage.get("prompt_tokens") or usage.get("total_tokens")
    return _facts(
        heard | {"usage": usage | {"prompt_tokens": read, "completion_tokens": 0, "total_tokens": 0}}
    )


def _is_search(item: Any) -> bool:
    """Opening a page that a search found is not charged."""
    kind: object = mapping(item).get("type")
    action: object = mapping(mapping(item).get("action")).get("type", "search")
    return kind == "web_search_call" and action == "search"


def _response_facts(heard: Json) -> Json:
    searches = sum(map(_is_search, listed(heard.get("output"))))
    return _facts(heard, "input_tokens", "output_tokens") | {names.WEB_SEARCHES: searches or None}


def _choices_text(event: Json) -> str:
    choices = map(mapping, listed(event.get("choices")))
    return "".join([text_of(c.get("delta") or c.get("message") or c.get("text")) for c in choices])


def _response_text(event: Json) -> str:
    return text_of(event.get("delta") if event.get("type") in _DELTAS else event.get("output"))


CHAT = Api(
    "chat",
    prompt=lambda body: prompt_of(
        None, body.get("tools") or body.get("functions"), body.get("messages"), body
    ),
    text=_choices_text,
    kept=_KEPT,
    facts=_facts,
)
COMPLETIONS = Api(
    "text_completion",
    prompt=lambda body: prompt_of(None, None, body.get("prompt")),
    text=_choices_text,
    kept=_KEPT,
    facts=_facts,
)
RESPONSES = Api(
    "chat",
    prompt=lambda body: prompt_of(body.get("instructions"), body.get("tools"), body.get("input"), body),
    text=_response_text,
    kept=(*_KEPT, "output"),
    facts=_response_facts,
    envelope="response",
)
EMBEDDINGS = Api(
    "embeddings",
    prompt=lambda body: prompt_of(None, None, body.get("input")),
    text=lambda _: "",
    kept=_KEPT,
    facts=_embedding_facts,
)
APIS = {
    "/chat/completions": CHAT,
    "/completions": COMPLETIONS,
    "/responses": RESPONSES,
    "/responses/compact": RESPONSES,
    "/embeddings": EMBEDDINGS,
}
