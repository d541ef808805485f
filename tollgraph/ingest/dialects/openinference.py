"""OpenInference, which Phoenix and Arize use."""

import re

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import add_response
from tollgraph.ingest.attributes.usage import Counts, UsageNames, set_usage
from tollgraph.ingest.attributes.values import (
    Fields,
    copy_fields,
    cost,
    mapping,
    text,
    word,
)
from tollgraph.ingest.dialects import crewai, genai
from tollgraph.ingest.dialects.langgraph import place_in_graph
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import gaps

_CALLS: dict[str | None, str] = {"llm": "chat", "embedding": "embeddings", "reranker": "rerank"}
_USAGE = (
    UsageNames(
        "llm.token_count.",
        input="prompt",
        output="completion",
        total="total",
        cache_read="prompt_details.cache_read",
        cache_write="prompt_details.cache_write",
        reasoning="completion_details.reasoning",
        input_audio="prompt_details.audio",
        output_audio="completion_details.audio",
    )
    + genai.USAGE
)
_CACHE_INPUT = UsageNames(cache_read="llm.token_count.prompt_details.cache_input")
# For exports that keep no scope.
_LITELLM_SPANS = ("completion", "acompletion", "completion_with_retries", "responses", "aresponses")
_FIELDS: Fields = {
    "llm.provider": ("provider", genai.provider),
    "llm.system": ("provider", genai.provider),
    "llm.request.model_name": ("request_model", text),
    "llm.response.model_name": ("response_model", text),
    "llm.model_name": ("response_model", text),
    "embedding.model_name": ("response_model", text),
    "reranker.model_name": ("response_model", text),
    "llm.cost.total": ("reported_cost_usd", cost),
}
_IN_A_RESPONSE = {"usage", "usage_metadata", "usageMetadata", "choices", "prompt_eval_count"}
_AGENT_NAMES = ("agent.name", "gen_ai.agent.name", "graph.node.name", "graph.node.id")
# How Google ADK and CrewAI put the agent into the span's name.
_NAMED_SPAN = re.compile(r"agent_run \[(.+)\]|invoke_agent (.+)|([^.]+)\..*_execute_core", re.DOTALL)


def read(raw: RawSpan) -> Span:
    attributes = raw.attributes
    span = genai.describe(raw)
    copy_fields(span, attributes, _FIELDS)
    kind = word(attributes.get("openinference.span.kind"))
    if kind in _CALLS:
        genai.make_call(span, _CALLS[kind])
    elif kind == "tool":
        span.role, span.name = "tool", text(attributes.get("tool.name")) or span.name or text(raw.name)
    elif kind == "agent":
        span.role, span.name = "agent", _agent_name(raw)
    elif kind in (None, "unknown") and span.role is None and "llm.token_count.prompt" in attributes:
        genai.make_call(span)
    elif kind == "chain" and span.role == "call":
        span.role = span.operation = None
    set_usage(span, _counts(raw))
    if span.role != "call":
        place_in_graph(span, attributes, raw.name)
        return span

    if span.request_model is None:
        parameters = mapping(attributes.get("llm.invocation_parameters"))
        span.request_model = text(parameters.get("model") or parameters.get("model_name"))
    body = mapping(attributes.get("output.value")) if span.operation == "chat" else {}
    if langchain.is_replayed(body):
        return genai.blank(raw)
    if langchain.is_result(body) or not _IN_A_RESPONSE.isdisjoint(body):
        add_response(span, body)
    if raw.name == "generation" and span.input_tokens and span.cache_read_tokens is None:
        span.caveat = span.caveat or gaps.NO_DETAILS
    return span


def _counts(raw: RawSpan) -> Counts:
    """Some write cached tokens as `cache_input`. LiteLLM's instrumentation wrote all text tokens there."""
    counts = _USAGE.read(raw.attributes)
    is_litellm = "litellm" in raw.scope or raw.name in _LITELLM_SPANS
    return counts if is_litellm else _CACHE_INPUT.read(raw.attributes) | counts


def _agent_name(raw: RawSpan) -> str | None:
    for attribute in _AGENT_NAMES:
        if name := text(raw.attributes.get(attribute)):
            return name
    if role := crewai.role_of(raw):
        return role
    name = text(raw.name)
    match = _NAMED_SPAN.fullmatch(name or "")
    return text(match[match.lastindex or 0]) if match else name


DIALECT = Dialect(
    "openinference",
    read,
    markers=("openinference.span.kind", "llm.token_count.prompt"),
    content=ContentNames(
        tools=("llm.tools.", "llm.tools"),
        input=("llm.input_messages.", "llm.input_messages", "input.value"),
        output=("llm.output_messages.", "llm.output_messages", "output.value"),
    ),
)
