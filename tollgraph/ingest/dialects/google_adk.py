"""Google's Agent Development Kit."""

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import add_extras, provider_counts
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import mapping, text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import gaps
from tollgraph.providers.detect import response_facts

_USAGE = genai.USAGE + UsageNames(reasoning="gen_ai.usage.experimental.reasoning_tokens")


def read(raw: RawSpan) -> Span:
    span = genai.describe(raw)
    if span.role is None:
        # The first versions say what a span is only in its name, as in "agent_run [billing]".
        kind, _, subject = raw.name.removesuffix("]").partition(" [")
        if kind == "call_llm":
            genai.make_call(span)
        elif kind == "agent_run":
            span.role, span.name = "agent", text(subject)
        elif kind == "tool_call":
            span.role, span.name = "tool", text(subject)

    # The response's own counts have a total, which shows whether output includes reasoning.
    response = mapping(raw.attributes.get("gcp.vertex.agent.llm_response"))
    usage = mapping(response.get("usage_metadata"))
    original = provider_counts(usage)
    set_usage(span, original or _USAGE.read(raw.attributes))
    add_extras(span, usage, response_facts(usage, {"model_version": span.request_model} | response))
    through_litellm = "/" in (span.request_model or "") and "models/" not in (span.request_model or "")
    if through_litellm and not original and 0 < 2 * (span.reasoning_tokens or 0) <= (span.output_tokens or 0):
        span.caveat = gaps.ADK_REASONING
    return span


DIALECT = Dialect(
    "google-adk",
    read,
    markers=("gcp.vertex.agent.invocation_id", "gcp.vertex.agent.event_id", "gcp.vertex.agent.llm_request"),
    scopes=("gcp.vertex.agent",),
    span_names=("agent_run [",),
    content=ContentNames(
        input=("gcp.vertex.agent.tool_call_args", "gcp.vertex.agent.llm_request"),
        output=("gcp.vertex.agent.tool_response", "gcp.vertex.agent.llm_response"),
    ),
)
