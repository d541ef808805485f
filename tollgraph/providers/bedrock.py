"""Amazon Bedrock's wire formats, whose input counts leave out the cache."""

from collections.abc import Mapping
from dataclasses import replace

from tollgraph.model import conventions as names
from tollgraph.prompts.prompt import Prompt
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import count, label, listed, mapping, text_of, total
from tollgraph.providers.messages import prompt_of

_METRICS = "amazon-bedrock-invocationMetrics"
_HEADERS = {
    "inputTokenCount": "x-amzn-bedrock-input-token-count",
    "outputTokenCount": "x-amzn-bedrock-output-token-count",
    "cacheReadInputTokenCount": "x-amzn-bedrock-cache-read-input-token-count",
    "cacheWriteInputTokenCount": "x-amzn-bedrock-cache-write-input-token-count",
}


def _counts(usage: Json, suffix: str) -> Json:
    fresh, written, cache_read, cache_write = (
        count(usage.get(kind + suffix)) for kind in ("input", "output", "cacheReadInput", "cacheWriteInput")
    )
    if fresh is None or written is None:
        return {}
    details = map(mapping, listed(usage.get("cacheDetails")))
    return {
        names.INPUT_TOKENS: total(fresh, cache_read, cache_write),
        names.OUTPUT_TOKENS: written,
        names.CACHE_READ_TOKENS: cache_read,
        names.CACHE_WRITE_TOKENS: cache_write,
        names.CACHE_WRITE_1H_TOKENS: total(*(d.get("inputTokens") for d in details if d.get("ttl") == "1h")),
    }


def _converse_facts(heard: Json) -> Json:
    tier = label(mapping(heard.get("serviceTier")).get("type"))
    latency = label(mapping(heard.get("performanceConfig")).get("latency"))
    return _counts(mapping(heard.get("usage")), "Tokens") | {names.SERVICE_TIER: tier, names.SPEED: latency}


def _converse_prompt(body: Json) -> Prompt:
    tools = mapping(body.get("toolConfig")).get("tools")
    return prompt_of(body.get("system"), tools, body.get("messages"))


def _invoke_prompt(body: Json) -> Prompt:
    messages = body.get("messages") or body.get("prompt") or body.get("inputText") or body.get("texts")
    return prompt_of(body.get("system"), body.get("tools"), messages)


CONVERSE = Api(
    "chat",
    prompt=_converse_prompt,
    text=lambda event: text_of(event.get("delta") or mapping(event.get("output")).get("message")),
    kept=("usage", "serviceTier", "performanceConfig"),
    facts=_converse_facts,
    sdk="bedrock",
)
# The body of InvokeModel is the model's own. Bedrock adds the counts, in headers or in the last event.
INVOKE = Api(
    "chat",
    prompt=_invoke_prompt,
    text=lambda event: text_of(event.get("delta") or event.get("generation") or event.get("outputText")),
    kept=(_METRICS,),
    sdk="bedrock",
    facts=lambda heard: _counts(mapping(heard.get(_METRICS)), "TokenCount"),
)
EMBED = replace(
    INVOKE,
    operation="embeddings",
    facts=lambda heard: _counts({"outputTokenCount": 0, **mapping(heard.get(_METRICS))}, "TokenCount"),
)


def invoke_api(model: str) -> Api:
    return EMBED if "embed" in model else INVOKE


def event_from_headers(headers: Mapping[str, str]) -> Json:
    found = {name: headers.get(header, "") for name, header in _HEADERS.items()}
    return {_METRICS: {name: int(text) for name, text in found.items() if text.isdecimal()}}
