"""Logfire's instrumentations of OpenAI, Anthropic and OpenAI Agents."""

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import add_response, add_usage_object
from tollgraph.ingest.attributes.values import amount, mapping, text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Role, Span

# By how its message template begins: the role of an OpenAI Agents span, and the attribute that names it.
_AGENTS_SDK: dict[str, tuple[Role, str]] = {
    "Agent run": ("agent", "name"),
    "Function": ("tool", "name"),
    "Handoff": ("transfer", "to_agent"),
}
_REQUESTS = (
    "Chat Completion",
    "Completion",
    "Responses API",
    "Message with",
    "Embedding",
    "streaming response",
)


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    if get("logfire.span_type") == "pending_span":  # an early copy of a span that is still open
        return genai.blank(raw)
    span = genai.read(raw)
    template = text(get("logfire.msg_template")) or raw.name
    if known := _AGENTS_SDK.get(template.partition(":")[0]):
        span.role, span.name = known[0], text(get(known[1]))
    elif span.role is None and "request_data" in raw.attributes and template.startswith(_REQUESTS):
        genai.make_call(span, "embeddings" if template.startswith("Embedding") else "chat")
    if span.role != "call":
        return span

    span.request_model = span.request_model or text(mapping(get("request_data")).get("model"))
    add_response(span, get("response_data") or get("response"))
    add_usage_object(span, get("gen_ai.usage.raw"))
    # A stream leaves two records: a span for its opening, and a log with the usage when it ends.
    if template.startswith("streaming response"):
        span.start_ns = max(0, raw.start_ns - int((amount(get("duration")) or 0) * 1e9))
    elif "async" in raw.attributes and not raw.failed and _is_unanswered(raw, span):
        return genai.blank(raw)
    return span


def _is_unanswered(raw: RawSpan, span: Span) -> bool:
    has_body = "response_data" in raw.attributes or "gen_ai.output.messages" in raw.attributes
    return span.input_tokens is None and span.response_key is None and not has_body


DIALECT = Dialect(
    "logfire",
    read,
    markers=("logfire.msg_template", "logfire.span_type"),
    scopes=("logfire",),
    content=ContentNames(input=("request_data", "raw_input", "input"), output=("response_data", "output")),
)
