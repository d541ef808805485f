"""OpenLLMetry, from Traceloop."""

from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.dialects.langgraph import place_in_graph
from tollgraph.ingest.model import RawSpan, Span

_USAGE = genai.USAGE + UsageNames(
    "llm.usage.",
    input="prompt_tokens",
    output="completion_tokens",
    total="total_tokens",
    reasoning="reasoning_tokens",
)


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span = genai.describe(raw)
    kind, request_type = word(get("traceloop.span.kind")), word(get("llm.request.type"))
    entity = text(get("traceloop.entity.name"))
    if kind == "agent":
        name = entity or text(get("gen_ai.agent.name")) or text(raw.name.removesuffix(".agent"))
        span.role, span.name = "agent", name
    elif kind == "tool":
        span.role, span.name = "tool", span.name or entity or text(raw.name.removesuffix(".tool"))
    elif request_type in genai.OPERATIONS:
        genai.make_call(span, genai.OPERATIONS[request_type])
    elif kind in ("task", "workflow"):
        if span.role == "call" and "gen_ai.operation.name" not in raw.attributes:
            span.role = span.operation = None
        place_in_graph(span, raw.attributes, entity)
    set_usage(span, _USAGE.read(raw.attributes))
    return span


DIALECT = Dialect(
    "openllmetry",
    read,
    markers=(
        "traceloop.span.kind",
        "traceloop.workflow.name",
        "traceloop.entity.path",
        "llm.request.type",
        "llm.usage.total_tokens",
        "gen_ai.workflow.nodes",
        "gen_ai.prompt.0.role",
    ),
    scopes=("traceloop",),
    content=ContentNames(
        tools=("llm.request.functions.",),
        input=("gen_ai.prompt.", "traceloop.entity.input"),
        output=("gen_ai.completion.", "traceloop.entity.output"),
    ),
)
