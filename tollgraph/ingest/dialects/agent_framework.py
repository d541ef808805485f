"""Microsoft Agent Framework."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.values import text
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span


def read(raw: RawSpan) -> Span:
    span = genai.read(raw)
    # A workflow's executor is a graph node. One that only holds an agent is left to that agent's span.
    if raw.name.startswith("executor.process") and raw.attributes.get("executor.type") != "AgentExecutor":
        span.role, span.name = "agent", text(raw.attributes.get("executor.id"))
    return span


DIALECT = Dialect("agent-framework", read, markers=("executor.id",), scopes=("agent_framework",))
