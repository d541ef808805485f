"""Pydantic AI."""

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.providers.gemini import billed_searches

_USAGE = (
    genai.USAGE
    # Older versions give these only as details. Details named input or output are the provider's raw figures.
    + UsageNames(
        "gen_ai.usage.details.",
        cache_read="cache_read_tokens cache_read_input_tokens cached_tokens cached_content_tokens",
        cache_write="cache_write_tokens cache_creation_input_tokens",
        reasoning="reasoning_tokens thoughts_tokens thinking_tokens",
        input_audio="input_audio_tokens",
        output_audio="output_audio_tokens",
        cache_audio_read="cache_audio_read_tokens",
        input_image="image_prompt_tokens",
        input_video="video_prompt_tokens",
        output_image="image_candidates_tokens",
        searches="web_search_requests",
    )
    + UsageNames(
        "gen_ai.aggregated_usage.",
        input="input_tokens",
        output="output_tokens",
        cache_read="cache_read.input_tokens",
        cache_write="cache_creation.input_tokens",
        reasoning="reasoning.output_tokens",
    )
)


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    if get("logfire.span_type") == "pending_span":
        return genai.blank(raw)
    span = genai.describe(raw)
    if span.role is None and (raw.name.endswith(" run") or "agent_name" in raw.attributes):
        span.role, span.name = "agent", text(get("gen_ai.agent.name") or get("agent_name"))
    if span.role == "agent":
        span.request_model = span.request_model or text(get("model_name"))
    counts = _USAGE.read(raw.attributes)
    if searches := billed_searches(counts.get("searches"), span.response_model or span.request_model or ""):
        counts["searches"] = searches
    set_usage(span, counts)
    return span


DIALECT = Dialect(
    "pydantic-ai",
    read,
    markers=(
        "model_request_parameters",
        "pydantic_ai.all_messages",
        "all_messages_events",
        "gen_ai.aggregated_usage.input_tokens",
    ),
    scopes=("pydantic-ai",),
    content=ContentNames(input=("tool_arguments",), output=("tool_response", "final_result")),
)
