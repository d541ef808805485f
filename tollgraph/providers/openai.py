"""OpenAI's wire formats, which many other providers speak too."""

from typing import Any

from tollgraph.model import conventions as names
from tollgraph.model.units import as_attributes
from tollgraph.providers.anthropic import rare_counts_of
from tollgraph.providers.api import Api, Json
from tollgraph.providers.charges import billed_cost, reported_cost
from tollgraph.providers.content import count, label, listed, mapping, text_of, total
from tollgraph.providers.messages import prompt_of

_KEPT = ("id", "model", "service_tier", "usage", "prompt_cache_diagnostics")
_MEDIA = {"audio_tokens": "audio", "image_tokens": "image", "video_tokens": "video"}
_DEFAULT_IMAGE_MODEL = "gpt-image-1"
_DELTAS = {
    f"response.{kind}.delta" for kind in ("output_text", "function_call_arguments", "custom_tool_call_input")
}


def _rare_counts(usage: Json, read: Json, written: Json) -> Json:
    """From the usage, and its details of input and of output."""
    counts = rare_counts_of(usage) if "cache_creation" in usage or "server_tool_use" in usage else {}
    lifetimes = read.get("cache_write_tokens_details") or read.get("cache_creation_token_details")
    if isinstance(lifetimes, dict):
        counts |= as_attributes(
            cache_write_12h=count(lifetimes.get("ttl_12h_tokens")),
            cache_write_1h=count(lifetimes.get("ephemeral_1h_input_tokens")),  # LiteLLM's
        )
    for details, unit in (
        (read, "input_{}"),
        (written, "output_{}"),
        (read.get("cached_tokens_details"), "cache_{}_read"),
    ):
        for key, tokens in mapping(details).items():
            if tokens and key in _MEDIA:
                counts |= as_attributes(**{unit.format(_MEDIA[key]): count(tokens)})
    if isinstance(tools := usage.get("server_side_tool_usage_details"), dict):  # xAI
        counts |= as_attributes(
            searches=count(tools.get("web_search_calls")),
            social_searches=count(tools.get("x_search_calls")),
            code_executions=count(tools.get("code_interpreter_calls")),
            storage_searches=count(tools.get("file_search_calls")),
        )
    return counts


def _sonar_counts(usage: Json, written: int) -> Json:
    """Perplexity lists these apart from its output, and bills them on top."""
    reasoning, citations = count(usage.get("reasoning_tokens")), count(usage.get("citation_tokens"))
    return {names.REASONING_TOKENS: reasoning} | as_attributes(
        output=total(written, reasoning, citations),
        output_reasoning=reasoning,
        output_citation=citations,
        searches=count(usage.get("num_search_queries")),
    )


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
    if not cached and usage.get("cache_read_input_tokens"):  # gateways in front of Anthropic
        cached = usage["cache_read_input_tokens"]
    # LiteLLM, in front of Anthropic, uses the second name.
    cache_write = count(read_details.get("cache_write_tokens", usage.get("cache_creation_input_tokens")))
    if "cache_read_input_tokens" in usage and (apart := total(cached, cache_write) or 0) > read:
        read += apart  # the gateway kept Anthropic's habit of leaving the cache out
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
    facts |= _rare_counts(usage, read_details, written_details)
    if usage.get("citation_tokens") or usage.get("num_search_queries"):
        facts |= _sonar_counts(usage, usage[writes])
    if "cost" in usage or "cost_in_usd_ticks" in usage:
        facts[names.COST], facts[names.BILLED_USD] = reported_cost(usage), billed_cost(usage)
    return facts


def token_facts(heard: Json) -> Json:
    """For every format that is newer than chat."""
    return _facts(heard, "input_tokens", "output_tokens")


def image_facts(heard: Json) -> Json:
    """Output that is not broken down is all image."""
    facts = token_facts(heard)
    if not mapping(heard.get("usage")).get("output_tokens_details"):
        facts |= as_attributes(output_image=facts.get(names.OUTPUT_TOKENS))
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


def _output_items(heard: Json, kind: str) -> list[Json]:
    return [item for item in map(mapping, listed(heard.get("output"))) if item.get("type") == kind]


def code_containers(heard: Json) -> list[str | None]:
    """The container of each piece of code that the provider ran."""
    shells = (mapping(item.get("environment")) for item in _output_items(heard, "shell_call"))
    ran = [
        *_output_items(heard, "code_interpreter_call"),
        *(shell for shell in shells if "container_id" in shell),
    ]
    return [label(item.get("container_id")) for item in ran]


def _image_calls(heard: Json) -> list[Json]:
    """The image tool is a model with prices of its own. Only the request's tools name it."""
    usage = mapping(mapping(heard.get("tool_usage")).get("image_gen"))
    if not count(usage.get("output_tokens")):
        return []
    tools = (
        tool for tool in map(mapping, listed(heard.get("tools"))) if tool.get("type") == "image_generation"
    )
    model = next((label(tool.get("model")) for tool in tools), None) or _DEFAULT_IMAGE_MODEL
    return [
        image_facts({"usage": usage}) | {names.REQUEST_MODEL: model, names.OPERATION: names.IMAGE_GENERATION}
    ]


def _response_facts(heard: Json) -> Json:
    facts = token_facts(heard)
    searches = count(mapping(mapping(heard.get("tool_usage")).get("web_search")).get("num_requests"))
    if searches is None:
        searches = sum(map(_is_search, listed(heard.get("output"))))
    tools = as_attributes(
        searches=searches,
        storage_searches=len(_output_items(heard, "file_search_call")),
        code_executions=len(code_containers(heard)),
        images=0 if _image_calls(heard) else len(_output_items(heard, "image_generation_call")),
    )
    return tools | facts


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
    sdk="openai-chat",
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
    helpers=_image_calls,
    kept=(*_KEPT, "tool_usage", "tools", "output"),
    facts=_response_facts,
    envelope="response",
    sdk="openai-responses",
)
EMBEDDINGS = Api(
    "embeddings",
    prompt=lambda body: prompt_of(None, None, body.get("input")),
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
