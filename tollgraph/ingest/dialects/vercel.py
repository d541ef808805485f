"""The Vercel AI SDK's own ai.* spans. Its newer integration follows the GenAI conventions."""

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import add_extras, provider_counts
from tollgraph.ingest.attributes.usage import Counts, UsageNames, set_usage, with_cache_added
from tollgraph.ingest.attributes.values import (
    Fields,
    copy_fields,
    dig,
    mapping,
    response_key,
    seconds_from_ms,
    text,
    word,
)
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import Attributes, RawSpan, Span
from tollgraph.providers.detect import response_facts

_CALLS: dict[str, str] = {
    "doGenerate": "chat",
    "doStream": "chat",
    "doEmbed": "embeddings",
    "doRerank": "rerank",
}
_RUNS = ("generateText", "streamText", "generateObject", "streamObject")
_USAGE = (
    UsageNames(
        "ai.usage.",
        input="inputTokens promptTokens tokens",
        output="outputTokens completionTokens",
        total="totalTokens",
        cache_read="inputTokenDetails.cacheReadTokens cachedInputTokens",
        cache_write="inputTokenDetails.cacheWriteTokens",
        reasoning="outputTokenDetails.reasoningTokens reasoningTokens",
    )
    + genai.USAGE
)
_METADATA_USAGE = UsageNames(
    cache_read="cachedPromptTokens cacheReadInputTokens",
    cache_write="cacheCreationInputTokens cacheWriteInputTokens",
    reasoning="reasoningTokens",
)
_FIELDS: Fields = {
    "ai.model.provider": ("provider", genai.provider),
    "ai.model.id": ("request_model", text),
    "ai.response.model": ("response_model", text),
    "ai.response.id": ("response_key", response_key),
    "ai.response.msToFirstChunk": ("first_chunk_s", seconds_from_ms),
}


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span = genai.describe(raw)
    copy_fields(span, raw.attributes, _FIELDS)
    # The provider is followed by its API, as in "openai.responses".
    span.provider = span.provider and span.provider.partition(".")[0]
    method = (text(get("ai.operationId")) or raw.name).partition(" ")[0].rpartition(".")[2]
    if method in _CALLS:
        genai.make_call(span, _CALLS[method])
    elif method == "toolCall":
        span.role, span.name = "tool", text(get("ai.toolCall.name"))
    elif method in _RUNS:
        span.role, span.name = "agent", text(get("ai.telemetry.functionId"))
    metadata = mapping(get("ai.response.providerMetadata"))
    span.service_tier = span.service_tier or word(dig(metadata, "openai", "serviceTier"))
    set_usage(span, _counts(raw.attributes, metadata))
    if span.role == "call":
        for own in map(mapping, metadata.values()):  # by provider
            usage = mapping(own.get("usage") or own.get("usageMetadata"))
            add_extras(span, usage, response_facts(usage, {"modelVersion": span.request_model} | own))
    return span


def _counts(attributes: Attributes, metadata: Attributes) -> Counts:
    """Before version 6, input is as the provider gives it, and some counts are only in its metadata."""
    counts = _USAGE.read(attributes)
    if "ai.usage.inputTokenDetails.noCacheTokens" in attributes or not counts:
        return counts
    anthropic = mapping(metadata.get("anthropic"))
    if (original := provider_counts(mapping(anthropic.get("usage")))).get("input"):
        # In a stream, the metadata has the output count of the first event.
        return original | {"output": max(original.get("output", 0), counts.get("output", 0))}
    if exclusive := anthropic or mapping(dig(metadata, "bedrock", "usage")):
        return with_cache_added(_METADATA_USAGE.read(exclusive) | counts)
    return _METADATA_USAGE.read(mapping(metadata.get("openai"))) | counts


DIALECT = Dialect(
    "vercel-ai",
    read,
    markers=("ai.operationId", "ai.model.id", "ai.toolCall.name"),
    content=ContentNames(
        tools=("ai.prompt.tools",),
        input=("ai.prompt.messages", "ai.prompt", "ai.toolCall.args", "ai.toolCall.input"),
        output=(
            "ai.response.text",
            "ai.response.object",
            "ai.response.toolCalls",
            "ai.toolCall.result",
            "ai.toolCall.output",
        ),
    ),
)
