"""From a span in any dialect to the one span model."""

import json
import re
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.ingest.attributes.declared import add_declared
from tollgraph.ingest.attributes.outcomes import has_failed, verdict
from tollgraph.ingest.attributes.setup import add_libraries, add_place, add_settings
from tollgraph.ingest.attributes.values import Fields, as_text, copy_fields, text
from tollgraph.ingest.content import measure_call, measure_use
from tollgraph.ingest.detect_dialect import dialect_of
from tollgraph.ingest.dialects import claude_code, genai, langfuse
from tollgraph.ingest.dialects.in_house import InHouse
from tollgraph.ingest.handoffs import refine_agent, refine_tool
from tollgraph.ingest.helper_calls import helper_calls
from tollgraph.ingest.model import Attributes, RawSpan, Span
from tollgraph.model import conventions

_CONTEXT: Fields = {
    conventions.CONVERSATION_ID: ("conversation_id", text),
    "session.id": ("conversation_id", text),
    "langfuse.session.id": ("conversation_id", text),
    conventions.USER_ID: ("user_id", text),
    "enduser.id": ("user_id", text),
    "langfuse.user.id": ("user_id", text),
    "langfuse.release": ("release", text),
    "langfuse.environment": ("environment", text),
}
_THRESHOLD = re.compile(r"(?:^|,)\s*ot=(?:[^,]*;)?th:([0-9a-f]{1,14})\s*(?:[;,]|$)")
_MAX_TRACE_STATE = 1024


class Translator:
    def __init__(self, config: Config) -> None:
        self._kept = config.kept_attributes
        self._in_house = InHouse(config.dialect)
        # Spans arrive in batches that share one resource object.
        self._last_resource: tuple[Attributes, tuple[str | None, ...]] = ({}, (None, None, None))

    def spans_of(self, raw: RawSpan) -> list[Span]:
        """The span, and any further calls or agents that it tells of."""
        span = self.translate(raw)
        if span.dialect == claude_code.DIALECT.name:
            return [span, *claude_code.subagent_above(raw, span)]
        return (
            [span, *helper_calls(raw, span)]
            if span.role == "call" and span.dialect != "tollgraph"
            else [span]
        )

    def translate(self, raw: RawSpan) -> Span:
        """Attributes that are missing, or of the wrong type, leave their fields unknown."""
        span = self._read(raw)
        span.scope = text(raw.scope)
        span.failed = span.role != "transfer" and (span.failed or has_failed(raw))
        if span.role != "call":
            # Other spans repeat these from the calls below them.
            span.response_key = span.retries = None
        if span.role and span.dialect != "tollgraph":
            add_libraries(raw, span)
        add_declared(raw, span)
        if span.role:
            add_place(raw.attributes, span)
        self._add_context(raw, span)
        if raw.events:
            span.judged = verdict(raw)
        if raw.trace_state:
            span.sample_weight = _sample_weight(raw.trace_state) or span.sample_weight
        return span

    def _read(self, raw: RawSpan) -> Span:
        if raw.scope == conventions.SCOPE:
            dialect, span = None, genai.read(raw)
            span.dialect = "tollgraph"
            if span.role == "call":
                span.streamed = False  # unless it says so
        elif dialect := dialect_of(raw):
            span = dialect.read(raw)
            span.dialect = dialect.name
            if langfuse.TYPE in raw.attributes and dialect is not langfuse.DIALECT:
                langfuse.add_observation(raw, span)
        else:
            span = genai.blank(raw)
        if self._in_house.markers and not self._in_house.markers.isdisjoint(raw.attributes):
            self._in_house.add(raw, span)

        if span.role == "tool":
            refine_tool(raw, span)
            if dialect and span.role == "tool":
                measure_use(raw, span)
        elif span.role == "agent":
            refine_agent(span)
        elif dialect and span.role == "call" and span.operation == "chat":
            measure_call(raw, dialect, span)
            add_settings(raw.attributes, span)
        return span

    def _add_context(self, raw: RawSpan, span: Span) -> None:
        resource, origin = self._last_resource
        if resource is not raw.resource:
            get = raw.resource.get
            environment = get("deployment.environment.name") or get("deployment.environment")
            origin = (text(get("service.name")), text(get("service.version")), text(environment))
            self._last_resource = (raw.resource, origin)
        span.service, span.release, span.environment = origin
        copy_fields(span, raw.attributes, _CONTEXT)
        if self._kept:
            values = {
                name: _kept_text(raw.attributes.get(name, raw.resource.get(name))) for name in self._kept
            }
            kept = {name: value for name, value in values.items() if value is not None}
            span.kept = json.dumps(kept, ensure_ascii=False) if kept else None


def _kept_text(value: Any) -> str | None:
    return text(as_text(value))


def _sample_weight(trace_state: str) -> float | None:
    """From OpenTelemetry's rejection threshold. Without one the rate is unknown, not 1."""
    match = _THRESHOLD.search(trace_state[:_MAX_TRACE_STATE])
    return 2**56 / (2**56 - int(match[1].ljust(14, "0"), 16)) if match else None
