"""Anthropic's Messages format, whose input count leaves out the cache."""

from tollgraph.model import conventions as names
from tollgraph.model.units import as_attributes
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import count, label, listed, mapping, text_of, total
from tollgraph.providers.messages import prompt_of

# A refusal before any output is free, except in these categories.
_BILLED_REFUSALS = ("bio", "frontier_llm", "reasoning_extraction")


def rare_counts_of(usage: Json) -> Json:
    """Gateways pass these on as they are, inside OpenAI's format."""
    writes, tools = mapping(usage.get("cache_creation")), mapping(usage.get("server_tool_use"))
    return {
        names.CACHE_WRITE_1H_TOKENS: count(writes.get("ephemeral_1h_input_tokens")) or None,
        names.WEB_SEARCHES: count(tools.get("web_search_requests")) or None,
        **as_attributes(code_executions=count(tools.get("code_execution_requests"))),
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


def _refusals(event: Json) -> Json:
    """The category of the answer's own refusal, and of each model's that the provider fell back from."""
    noted: Json = {}
    ending = mapping(event.get("delta")) or event
    if ending.get("stop_reason") == "refusal":
        noted["refusal"] = {"category": label(mapping(ending.get("stop_details")).get("category"))}
    for block in map(mapping, listed(event.get("content")) or [event.get("content_block")]):
        if block.get("type") == "fallback":
            model, trigger = label(mapping(block.get("from")).get("model")), mapping(block.get("trigger"))
            noted.setdefault("declined", {})[model] = label(trigger.get("category"))
    return noted


def _refusal_charge(category: str | None, output_tokens: int | None) -> Json:
    return {names.BILLED_USD: 0.0} if output_tokens == 0 and category not in _BILLED_REFUSALS else {}


def _helpers(heard: Json) -> list[Json]:
    """Advisors, and the models that declined before another answered. The totals leave both out."""
    calls = [
        {names.REQUEST_MODEL: label(advice.get("model")), **counts_of(advice)}
        for advice in iterations(heard, "advisor_message")
    ]
    for answer in iterations(heard, "fallback_message")[-1:]:
        attempts = [*iterations(heard, "message"), *iterations(heard, "fallback_message")]
        for attempt in attempts:
            if (model := label(attempt.get("model"))) and model != answer.get("model"):
                written = total(
                    *(other.get("output_tokens") for other in attempts if other.get("model") == model)
                )
                charge = _refusal_charge(mapping(heard.get("declined")).get(model), written)
                calls.append({names.REQUEST_MODEL: model, **counts_of(attempt), **charge})
    return calls


def _facts(heard: Json) -> Json:
    usage = mapping(heard.get("usage"))
    facts = counts_of(usage)
    for compaction in iterations(heard, "compaction"):  # billed, but not in the totals
        for name, tokens in counts_of(compaction).items():
            if tokens:
                facts[name] = (facts.get(name) or 0) + tokens
    miss = mapping(mapping(heard.get("diagnostics")).get("cache_miss_reason"))
    if refusal := mapping(heard.get("refusal")):
        facts |= _refusal_charge(refusal.get("category"), facts.get(names.OUTPUT_TOKENS))
    return facts | {
        names.RESPONSE_ID: label(heard.get("id")),
        names.RESPONSE_MODEL: label(heard.get("model")),
        names.SERVICE_TIER: label(usage.get("service_tier")),
        names.CACHE_MISS_REASON: label(miss.get("type")),
        names.SPEED: label(usage.get("speed")),
        names.REGION: label(usage.get("inference_geo")),
    }


MESSAGES = Api(
    "chat",
    prompt=lambda body: prompt_of(body.get("system"), body.get("tools"), body.get("messages"), body),
    text=lambda event: text_of(event.get("delta") or event.get("content")),
    noted=_refusals,
    helpers=_helpers,
    kept=("id", "model", "usage", "refusal", "declined", "diagnostics"),
    facts=_facts,
    envelope="message",
    sdk="anthropic",
)
