"""Tools that stand for a handoff, and agent spans that stand for no agent, in any dialect."""

import re

from tollgraph.ingest.attributes.values import mapping, text
from tollgraph.ingest.content import content_of
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.model import conventions

_TRANSFER = re.compile(r"(?:transfer|handoff)(?:[_ ]back)?[_ ]to[_ ](.+)|handoff", re.IGNORECASE)
# Google ADK, Strands and LlamaIndex have one tool for all targets, and name the target in an argument.
_TARGET_ARGUMENTS = ("agent_name", "agentName", "to_agent")
# CrewAI's coworker has no span of its own: its calls lie directly below this tool.
_COWORKER = re.compile(r"(ask.question|delegate.work).to.co.?worker", re.IGNORECASE)
# What OpenAI Agents and LangChain call the spans around a workflow, or a step inside an agent.
_WRAPPER = re.compile(r"Agent [Ww]orkflow$|LangGraph$|Runnable[A-Z]")


def refine_tool(raw: RawSpan, span: Span) -> None:
    name = span.name or ""
    mode = raw.attributes.get(conventions.TRANSFER_MODE)
    if mode == "pass_control":
        span.role, span.name = "transfer", text(raw.attributes.get(conventions.TRANSFER_TARGET))
    elif mode is None and (transfer := _TRANSFER.fullmatch(name)):
        named = transfer[1] not in (None, "agent", "None")
        span.role, span.name = "transfer", transfer[1] if named else _argument(raw, *_TARGET_ARGUMENTS)
    elif _COWORKER.match(name):
        span.role, span.name = "agent", _argument(raw, "coworker", "co_worker") or "coworker"


def refine_agent(span: Span) -> None:
    if span.name is None or _WRAPPER.match(span.name):
        span.role = span.name = None


def _argument(raw: RawSpan, *names: str) -> str | None:
    arguments = mapping(content_of(raw, "tool").tool_arguments)
    arguments = mapping(arguments.get("kwargs")) or arguments
    return next(filter(None, (text(arguments.get(name)) for name in names)), None)
