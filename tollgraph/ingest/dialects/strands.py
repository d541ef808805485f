"""Strands Agents."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.usage import set_usage
from tollgraph.ingest.attributes.values import seconds_from_ms, text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    span = genai.describe(raw)
    # Before version 1 there is no operation, and a run has a model as a call does.
    if "gen_ai.operation.name" not in raw.attributes:
        if raw.name == "Model invoke":
            genai.make_call(span)
        elif "tool.name" in raw.attributes:
            span.role, span.name = "tool", text(get("tool.name"))
        elif "gen_ai.agent.name" in raw.attributes:
            span.role, span.name = "agent", text(get("gen_ai.agent.name"))
    span.first_chunk_s = span.first_chunk_s or seconds_from_ms(get("gen_ai.server.time_to_first_token"))
    set_usage(span, genai.USAGE.read(raw.attributes))
    return span


DIALECT = Dialect(
    "strands", read, markers=("gen_ai.event.start_time",), scopes=("strands",), shows_tools=False
)
