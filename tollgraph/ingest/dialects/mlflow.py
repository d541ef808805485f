"""MLflow Tracing. Over OTLP each value is JSON text."""

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import USAGE, add_response
from tollgraph.ingest.attributes.usage import set_usage
from tollgraph.ingest.attributes.values import cost, decoded, mapping, text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.dialects.langgraph import place_in_graph
from tollgraph.ingest.model import RawSpan, Span

_CALLS: dict[str | None, str] = {
    "chat_model": "chat",
    "llm": "chat",
    "embedding": "embeddings",
    "reranker": "rerank",
}


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span = genai.read(raw)
    kind = word(decoded(get("mlflow.spanType")))
    if kind in _CALLS:
        genai.make_call(span, _CALLS[kind])
    elif kind == "agent":
        span.role, span.name = "agent", span.name or text(raw.name)
    elif kind == "tool":
        span.role, span.name = "tool", span.name or text(raw.name)
    elif raw.name == "Handoff" and (target := text(mapping(get("mlflow.spanOutputs")).get("to_agent"))):
        span.role, span.name = "transfer", target
    span.provider = span.provider or genai.provider(decoded(get("mlflow.llm.provider")))
    span.request_model = span.request_model or text(decoded(get("mlflow.llm.model") or get("model")))
    span.reported_cost_usd = span.reported_cost_usd or cost(mapping(get("mlflow.llm.cost")).get("total_cost"))
    set_usage(span, USAGE.read(mapping(get("mlflow.chat.tokenUsage"))))
    if span.role == "call":
        span.request_model = span.request_model or text(mapping(get("mlflow.spanInputs")).get("model"))
        body = mapping(get("mlflow.spanOutputs"))
        if langchain.is_replayed(body):
            return genai.blank(raw)
        add_response(span, body)
        if "usage" in raw.attributes:  # for OpenAI Agents, each field of the response is an attribute
            add_response(span, {key: decoded(get(key)) for key in ("id", "model", "service_tier", "usage")})
    else:
        place_in_graph(span, raw.attributes, raw.name)
    return span


DIALECT = Dialect(
    "mlflow",
    read,
    markers=("mlflow.spanType", "mlflow.chat.tokenUsage"),
    content=ContentNames(
        tools=("mlflow.chat.tools",), input=("mlflow.spanInputs",), output=("mlflow.spanOutputs",)
    ),
)
