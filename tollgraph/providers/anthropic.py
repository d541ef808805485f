"""Anthropic's Messages format, whose input count leaves out the cache."""

from tollgraph.model import conventions as names
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import count, label, listed, mapping, text_of
from tollgraph.providers.messages import prompt_of


def rare_counts_of(usage: Json) -> Json:
    """Gateways pass these on as they are, inside OpenAI's format."""
    writes, tools = mapping(usage.get("cache_creation")), mapping(usage.get("server_tool_use"))
    return {
        names.CACHE_WRITE_1H_TOKENS: count(writes.get("ephemeral_1h_input_tokens")) or None,
        names.WEB_SEARCHES: count(tools.get("web_search_requests")) or None,
    }


def counts_of(usage: Json) -> Json:
    fresh, written = count(usage.get("input_tokens")), count(usage.get("output_tokens"))
    if fresh is None or written is None:
        return {}
    cache_read = count(usage.get("cache_read_input_tokens"))
    cache_write = count(usage.get("cache_creation_input_tokens"))
    return {
        names.INPUT_TOKENS: fresh + (cache_read or 0) + (cache_write or 0),
        names.OUTPUT_TOKENS: written,
        names.CACHE_READ_TOKENS: cache_read,
        names.CACHE_WRITE_TOKENS: cache_write,
        names.REASONING_TOKENS: count(mapping(usage.get("output_tokens_details")).get("thinking_tokens")),
        **rare_counts_of(usage),
    }


def iterations(heard: Json, kind: str) -> list[Json]:
    steps = listed(mapping(heard.get("usage")).get("iterations"))
    return [step for step in steps if mapping(step).get("type") == kind]


def _facts(heard: Json) -> Json:
    usage = mapping(heard.get("usage"))
    facts = counts_of(usage)
    for compaction in iterations(heard, "compaction"):  # billed, but not in the totals
        for name, tokens in counts_of(compaction).items():
            if tokens:
                facts[name] = (facts.get(name) or 0) + tokens
    miss = mapping(mapping(heard.get("diagnostics")).get("cache_miss_reason"))
    return facts | {
        names.RESPONSE_ID: label(heard.get("id")),
        names.RESPONSE_MODEL: label(heard.get("model")),
        names.SERVICE_TIER: label(usage.get("service_tier")),
        names.CACHE_MISS_REASON: label(miss.get("type")),
        names.SPEED: label(usage.get("speed")),
    }


MESSAGES = Api(
    "chat",
    prompt=lambda body: prompt_of(body.get("system"), body.get("tools"), body.get("messages"), body),
    text=lambda event: text_of(event.get("delta") or event.get("content")),
    kept=("id", "model", "usage", "diagnostics"),
    facts=_facts,
    envelope="message",
)
