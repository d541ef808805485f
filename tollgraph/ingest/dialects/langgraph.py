"""LangGraph's nodes and prebuilt agents, from the run metadata that several dialects pass on."""

import re
from typing import Any

from tollgraph.ingest.attributes.values import count, decoded, mapping, text
from tollgraph.ingest.model import Attributes, Span
from tollgraph.model.conventions import PREBUILT_INTEGRATIONS

_WHOLE = ("metadata", "langfuse.observation.metadata")
_BY_KEY = ("metadata.", "langfuse.observation.metadata.", "traceloop.association.properties.")
_KEYS = ("langgraph_node", "langgraph_step", "langgraph_checkpoint_ns", "lc_agent_name", "ls_integration")
_PREBUILT_NODE = re.compile(
    r"model|model_request|agent|(pre|post)_model_hook|generate_structured_response"
    r"|.*\.(before|after)_(model|agent)"
)


def _metadata(attributes: Attributes) -> dict[str, Any]:
    for name in _WHOLE:
        metadata = mapping(attributes.get(name))
        if "langgraph_node" in metadata or "lc_agent_name" in metadata:
            return metadata
    for prefix in _BY_KEY:
        if prefix + "langgraph_node" in attributes or prefix + "lc_agent_name" in attributes:
            return {key: decoded(attributes.get(prefix + key)) for key in _KEYS}
    return {}


def place_in_graph(span: Span, attributes: Attributes, run_name: str | None) -> None:
    """Sets the role of a span inside a graph. All that a node runs inherits its metadata, so names decide."""
    if span.role not in (None, "agent"):
        return
    metadata = _metadata(attributes)
    if not metadata:
        return
    node, agent = text(metadata.get("langgraph_node")), text(metadata.get("lc_agent_name"))
    nested = "|" in (text(metadata.get("langgraph_checkpoint_ns"), 4096) or "")
    if not (agent or nested) and metadata.get("ls_integration") in PREBUILT_INTEGRATIONS:
        agent = "agent"  # It has no name, and its node's would be "model".
    if agent and run_name == agent:
        span.role, span.name = "agent", agent
    elif not node or run_name != node:
        # Routers pass for agents if their names say "agent". In a tool node, such a span is one.
        if node != "tools":
            span.role = span.name = None
        return
    elif node == "tools" and (agent or nested):
        span.role = span.name = None
    elif _PREBUILT_NODE.fullmatch(node) and (agent or nested or node != "agent"):
        span.role, span.name = "step", agent or node
    else:
        span.role, span.name = "agent", node
    if span.role == "agent" and run_name == node:
        span.step = count(metadata.get("langgraph_step"))
