"""Calls to other models that a provider made, and bills, within one response: advisors, fallbacks, images."""

from collections.abc import Iterator
from typing import Any

from tollgraph.ingest.attributes import langchain
from tollgraph.ingest.attributes.responses import provider_counts
from tollgraph.ingest.attributes.usage import set_usage
from tollgraph.ingest.attributes.values import mapping, response_key, text
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import conventions as names
from tollgraph.providers.detect import helper_facts

# Where tracers keep a whole response.
_BODIES = ("output.value", "mlflow.spanOutputs", "response_data", "langfuse.observation.output")
# Looking for these spares most responses a second parsing.
_SIGNS = ("advisor_message", "fallback_message", "image_generation_call")
_SHARED = ("dialect", "scope", "provider", "region", "service", "release", "environment")


def helper_calls(raw: RawSpan, call: Span) -> list[Span]:
    """Spans beside the call's, as tollgraph's own tracer would have made."""
    for name in _BODIES:
        if body := raw.attributes.get(name):
            may_tell = not isinstance(body, str) or any(sign in body for sign in _SIGNS)
            return list(_calls_in(body, call)) if may_tell else []
    return []


def _calls_in(body: Any, call: Span) -> Iterator[Span]:
    response = mapping(body)
    if langchain.is_result(response):
        response = langchain.provider_body(response)
    for position, facts in enumerate(helper_facts(response)):
        span_id = response_key(f"{call.span_id}/{position}") or position
        span = Span(call.trace_id, span_id, call.parent_id, call.end_ns, call.end_ns, "call")
        span.operation = facts.get(names.OPERATION, "chat")
        for field in _SHARED:
            setattr(span, field, getattr(call, field))
        span.request_model = text(facts.get(names.REQUEST_MODEL))
        span.response_key = response_key(facts.get(names.RESPONSE_ID))
        span.billed_usd = facts.get(names.BILLED_USD)
        set_usage(span, provider_counts({}, facts))
        yield span
