"""LangSmith's runs, as formats/langsmith.py gives them."""

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.dialect import ContentNames, Dialect
from tollgraph.ingest.attributes.responses import add_response, add_usage_object, provider_counts
from tollgraph.ingest.attributes.usage import set_usage
from tollgraph.ingest.attributes.values import cost, mapping, text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.dialects.langgraph import place_in_graph
from tollgraph.ingest.model import RawSpan, Span

TYPE = "langsmith.run.type"
INPUT = "langsmith.run.inputs"
OUTPUT = "langsmith.run.outputs"
TOTALS = "langsmith.run.totals"  # the server's own counts, which on a parent are sums
_CALLS: dict[str | None, str] = {"llm": "chat", "embedding": "embeddings"}


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span, kind = genai.blank(raw), word(get(TYPE))
    if kind == "tool":
        span.role, span.name = "tool", text(raw.name)
    if kind not in _CALLS:
        place_in_graph(span, raw.attributes, raw.name)
        return span

    outputs, metadata, totals = mapping(get(OUTPUT)), mapping(get("metadata")), mapping(get(TOTALS))
    if langchain.is_replayed(outputs):
        return span
    genai.make_call(span, _CALLS[kind])
    span.provider = genai.provider(metadata.get("ls_provider"))
    span.request_model = text(metadata.get("ls_model_name")) or text(mapping(get(INPUT)).get("model"))
    # LangSmith's wrappers of a client keep the response, and put its usage into LangChain's form.
    copy = mapping(outputs.get("usage_metadata") or metadata.get("usage_metadata"))
    add_response(span, outputs)
    add_usage_object(span, copy)
    if span.input_tokens is None:
        set_usage(span, provider_counts(copy or totals))
    span.reported_cost_usd = span.reported_cost_usd or cost(totals.get("total_cost"))
    return span


DIALECT = Dialect("langsmith", read, markers=(TYPE,), content=ContentNames(input=(INPUT,), output=(OUTPUT,)))
