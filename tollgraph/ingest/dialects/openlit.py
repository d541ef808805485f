"""OpenLIT."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage
from tollgraph.ingest.attributes.values import amount, flag
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span

_USAGE = genai.USAGE + UsageNames(
    total="gen_ai.client.token.usage", reasoning="gen_ai.usage.completion_tokens_details.reasoning_tokens"
)
# Every graph node is an agent span, and these are the inner nodes of LangGraph's prebuilt agents.
_PREBUILT_NODES = ("model", "agent")


def read(raw: RawSpan) -> Span:
    span = genai.describe(raw)
    set_usage(span, _USAGE.read(raw.attributes))
    if span.role == "agent" and span.name in _PREBUILT_NODES:
        span.role = "step"
    elif span.first_chunk_s is None and flag(raw.attributes.get("gen_ai.request.stream")):
        span.first_chunk_s = amount(raw.attributes.get("gen_ai.server.time_to_first_token"))
    return span


DIALECT = Dialect(
    "openlit",
    read,
    markers=("gen_ai.sdk.version", "gen_ai.application_name", "gen_ai.client.token.usage"),
    scopes=("openlit",),
)
