"""LiteLLM's OpenTelemetry callback, which borrows OpenLLMetry's names."""

from typing import Any

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.responses import add_usage_object
from tollgraph.ingest.attributes.values import cost, flag, mapping
from tollgraph.ingest.dialects import genai, openllmetry
from tollgraph.ingest.model import RawSpan, Span


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    hidden = mapping(get("hidden_params"))
    if flag(get("litellm.cache_hit")):
        return genai.blank(raw)
    span = openllmetry.read(raw)
    if span.role == "call":
        add_usage_object(span, hidden.get("usage_object") or _as_json(get("metadata.usage_object")))
        span.reported_cost_usd = span.reported_cost_usd or cost(hidden.get("response_cost"))
    return span


def _as_json(usage: Any) -> Any:
    """The cache and reasoning counts are only in this object, which is written as Python prints it."""
    if type(usage) is not str:
        return usage
    return usage.replace("'", '"').replace("None", "null").replace("True", "true").replace("False", "false")


DIALECT = Dialect(
    "litellm",
    read,
    markers=("hidden_params", "litellm.cache_hit"),
    span_names=("litellm_request",),
    content=openllmetry.DIALECT.content,
)
