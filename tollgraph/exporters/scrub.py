"""Strips text from other tracers' spans, which reach our exporters when we join the app's provider."""

import copy
import functools
import json
import re
from collections.abc import Collection, Mapping
from typing import Any

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, Status

from tollgraph.config.release import release
from tollgraph.model.conventions import ABOUT_MODELS, SCOPE

OWN_SCOPE = InstrumentationScope(SCOPE)

# Text attributes are dropped unless their name says that they are a label or a count.
_LABEL = (
    r"^tollgraph\.|^(gen_ai|llm)\.system$|^gen_ai\.transfer\.|usage\.|token_count\.|(^|\.)("
    r"model|model_name|model\.(id|name)|provider|provider\.name|operation\.name|operationId|functionId"
    r"|agent\.(id|name)|agent_name|tool\.name|toolCall\.name|entity\.name|workflow\.name|graph\.node\.id"
    r"|span\.kind|spanType|observation\.type|usage_details|cost_details|tokenUsage|service_tier|speed"
    r"|reasoning_effort|reasoning\.level"
    r"|response\.id|conversation\.id|session\.id|user\.id|error\.type|exception\.type|server\.address"
    r"|evaluation\.name|score\.label|langgraph_(node|step)|lc_agent_name)$"
)
_GRAPH_METADATA = (
    "langgraph_node",
    "langgraph_step",
    "langgraph_checkpoint_ns",
    "lc_agent_name",
    "ls_integration",
)
_EVENTS = ("exception", "gen_ai.evaluation.result")
_MAX_LABEL_CHARS = 1_024
_VERSION = "service.version"


@functools.lru_cache(maxsize=4_096)
def _is_label(key: str) -> bool:
    return re.search(_LABEL, key) is not None  # compiled on first use, since many apps never need it


def is_private_resource(key: str) -> bool:
    """A command line can hold a prompt or a key."""
    return key.startswith("process.command")


def _graph_metadata(text: str) -> str:
    try:
        metadata = json.loads(text)
        return json.dumps({key: metadata[key] for key in _GRAPH_METADATA if key in metadata})
    except (ValueError, TypeError, RecursionError):
        return "{}"


class Scrubber:
    def __init__(self, kept_attributes: Collection[str] = ()) -> None:
        self._kept = frozenset(kept_attributes)
        self._release = release()
        self._last_resource: tuple[Resource, Resource] | None = None  # as given, and as sent

    def _with_release(self, resource: Resource) -> Resource:
        """Added here, so that it reaches only our destinations."""
        if not self._release or _VERSION in resource.attributes:
            return resource
        last = self._last_resource
        if not last or last[0] is not resource:
            last = self._last_resource = resource, resource.merge(Resource({_VERSION: self._release}))
        return last[1]

    def scrub(self, span: ReadableSpan) -> ReadableSpan:
        resource = self._with_release(span.resource)
        if span.instrumentation_scope and span.instrumentation_scope.name == SCOPE:
            if resource is not span.resource:
                span = copy.copy(span)
                span._resource = resource
            return span
        attributes = span.attributes or {}
        return ReadableSpan(
            # Other spans are kept only to hold the tree together, and their names can be log lines or SQL.
            span.name[:200] if any(key.startswith(ABOUT_MODELS) for key in attributes) else "span",
            span.context,
            span.parent,
            resource,
            self._labels(attributes),
            [
                Event(e.name, self._labels(e.attributes), e.timestamp)
                for e in span.events
                if e.name in _EVENTS
            ],
            [Link(link.context) for link in span.links],
            span.kind,
            status=Status(span.status.status_code),
            start_time=span.start_time,
            end_time=span.end_time,
            instrumentation_scope=span.instrumentation_scope,
        )

    def _labels(self, attributes: Mapping[str, Any] | None) -> dict[str, Any]:
        labels: dict[str, Any] = {}
        for key, value in (attributes or {}).items():
            if isinstance(value, int | float) or key in self._kept:
                labels[key] = value
            elif key == "metadata" and isinstance(value, str):
                labels[key] = _graph_metadata(value)
            elif _is_label(key) and len(str(value)) <= _MAX_LABEL_CHARS:
                labels[key] = value
        return labels
