"""The OpenTelemetry GenAI conventions, old and new. Every other dialect starts from this reading."""

from typing import Any

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import (
    Fields,
    amount,
    copy_fields,
    cost,
    count,
    response_key,
    text,
    word,
)
from tollgraph.ingest.model import Attributes, RawSpan, Span
from tollgraph.model import conventions as names
from tollgraph.model.units import RARE
from tollgraph.providers.hosts import region_at

OPERATIONS: dict[str | None, str] = {
    "chat": "chat",
    "generate_content": "chat",
    "text_completion": "chat",
    **{operation: operation for operation in names.NOT_CHAT},
    # Not in the conventions, but written by LiteLLM, OpenLLMetry, OpenLIT or Semantic Kernel.
    "completion": "chat",
    "acompletion": "chat",
    "responses": "chat",
    "aresponses": "chat",
    "chat.completions": "chat",
    "chat.streaming_completions": "chat",
    "embedding": "embeddings",
    "aembedding": "embeddings",
}
# Frameworks that put their own name where the provider's belongs.
_NOT_PROVIDERS = {
    "agno", "autogen", "crewai", "gcp.vertex.agent", "langchain", "langgraph", "litellm", "llamaindex",
    "microsoft.agent_framework", "openai_agents", "pydantic-ai", "strands-agents", "unknown",
}  # fmt: skip

USAGE = UsageNames(
    "gen_ai.usage.",
    input="input_tokens prompt_tokens",
    output="output_tokens completion_tokens",
    total="total_tokens",
    cache_read="cache_read.input_tokens cache_read_input_tokens input_tokens.cached cached_tokens",
    cache_write="cache_write.input_tokens cache_creation.input_tokens cache_write_input_tokens "
    "cache_creation_input_tokens",
    reasoning="reasoning.output_tokens reasoning_tokens",
) + UsageNames(**{name: unit.attribute for name, unit in RARE.items() if unit.attribute})


def provider(value: Any) -> str | None:
    found = word(value)
    return None if found in _NOT_PROVIDERS else found


_FIELDS: Fields = {
    names.PROVIDER: ("provider", provider),
    "gen_ai.system": ("provider", provider),
    names.REQUEST_MODEL: ("request_model", text),
    names.RESPONSE_MODEL: ("response_model", text),
    names.RESPONSE_ID: ("response_key", response_key),
    names.TIME_TO_FIRST_CHUNK: ("first_chunk_s", amount),
    "gen_ai.client.operation.time_to_first_chunk": ("first_chunk_s", amount),
    "openai.response.service_tier": ("service_tier", word),
    "gen_ai.openai.response.service_tier": ("service_tier", word),
    "gen_ai.response.service_tier": ("service_tier", word),
    names.SERVER_ADDRESS: ("region", lambda host: region_at(word(host))),
    "http.request.resend_count": ("retries", count),
    names.COST: ("reported_cost_usd", cost),
    "gen_ai.usage.cost": ("reported_cost_usd", cost),
    "gen_ai.cost.total_cost": ("reported_cost_usd", cost),
    "operation.cost": ("reported_cost_usd", cost),
}


def blank(raw: RawSpan) -> Span:
    return Span(raw.trace_id, raw.span_id, raw.parent_id, raw.start_ns, raw.end_ns)


def make_call(span: Span, operation: str = "chat") -> None:
    span.role, span.name, span.operation = "call", None, operation


def describe(raw: RawSpan) -> Span:
    """Everything but the usage, which a dialect may have other names for."""
    attributes = raw.attributes
    span = blank(raw)
    copy_fields(span, attributes, _FIELDS)
    if span.reported_cost_usd and word(attributes.get("gen_ai.usage.cost.currency")) not in (None, "usd"):
        span.reported_cost_usd = None
    operation = word(attributes.get(names.OPERATION)) or _implied_operation(raw, span)
    if operation in OPERATIONS:
        make_call(span, OPERATIONS[operation])
    elif operation == "invoke_agent":
        span.role, span.name = "agent", _agent_name(raw, span)
    elif operation == "execute_tool":
        span.role, span.name = "tool", text(attributes.get(names.TOOL_NAME)) or _subject(raw, operation)
    elif operation in ("agent_handoff", "handoff") or "gen_ai.handoff.to_agent" in attributes:
        span.role, span.name = "transfer", text(attributes.get("gen_ai.handoff.to_agent"))
    return span


def read(raw: RawSpan) -> Span:
    span = describe(raw)
    set_usage(span, USAGE.read(raw.attributes))
    return span


def _implied_operation(raw: RawSpan, span: Span) -> str | None:
    """For spans from before the conventions had an operation."""
    first_word = raw.name.partition(" ")[0]
    if first_word in ("invoke_agent", "execute_tool", "create_agent"):
        return first_word
    if span.request_model or span.response_model:
        if first_word in OPERATIONS:
            return first_word
        return "chat" if _looks_like_a_call(raw.attributes) else None
    return "execute_tool" if names.TOOL_NAME in raw.attributes else None


def _looks_like_a_call(attributes: Attributes) -> bool:
    return "gen_ai.system" in attributes or bool(USAGE.read(attributes))


def _agent_name(raw: RawSpan, span: Span) -> str | None:
    if name := text(raw.attributes.get(names.AGENT_NAME)):
        return name
    subject = _subject(raw, "invoke_agent")
    # The Vercel AI SDK names the span after the model.
    return None if subject == span.request_model else subject


def _subject(raw: RawSpan, operation: str) -> str | None:
    first_word, _, rest = raw.name.partition(" ")
    return text(rest) if first_word == operation else None


DIALECT = Dialect(
    "genai",
    read,
    markers=(
        names.OPERATION,
        names.REQUEST_MODEL,
        names.RESPONSE_MODEL,
        names.AGENT_NAME,
        names.TOOL_NAME,
        names.INPUT_TOKENS,
        "gen_ai.usage.prompt_tokens",
    ),
    content=ContentNames(
        system=("gen_ai.system_instructions",),
        tools=("gen_ai.tool.definitions",),
        input=("gen_ai.input.messages", "gen_ai.prompt", "gen_ai.tool.call.arguments"),
        output=("gen_ai.output.messages", "gen_ai.completion", "gen_ai.tool.call.result"),
    ),
)
