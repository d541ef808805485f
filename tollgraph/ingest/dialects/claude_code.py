"""Claude Code's traces."""

import re

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage, with_cache_added
from tollgraph.ingest.attributes.values import count, flag, response_key, seconds_from_ms, text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span
from tollgraph.providers.settings import level_of

_PREFIX = "claude_code."
_USAGE = UsageNames(
    input="input_tokens",
    output="output_tokens",
    cache_read="cache_read_tokens",
    cache_write="cache_creation_tokens",
)
# A subagent has no span of its own: its calls lie below the tool that started it.
_SUBAGENT_TOOLS = ("Task", "Agent")
# Who decides on a permission without asking the user.
_NOT_A_PERSON = ("config", "hook")
_KIND = re.compile(r"agent[.:](?:(?:builtin|custom)[.:])?(.+)").fullmatch


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    kind = raw.name.removeprefix(_PREFIX)
    span = genai.read(raw) if kind == "llm_request" else genai.blank(raw)
    if kind == "llm_request":
        genai.make_call(span)
        span.request_model = span.request_model or text(get("model"))
        span.response_key = span.response_key or response_key(get("request_id"))
        span.speed, span.effort = word(get("speed")), level_of(get("effort"))
        span.first_chunk_s = seconds_from_ms(get("ttft_ms"))
        span.retries = (count(get("attempt")) or 1) - 1
        span.failed = flag(get("success")) is False
        set_usage(span, with_cache_added(_USAGE.read(raw.attributes)))
    elif kind == "interaction":
        span.role, span.name = "agent", "claude-code"
    elif kind == "tool" and _stands_for_a_subagent(raw):
        span.role, span.name = "agent", text(get("subagent_type")) or "subagent"
    elif kind == "tool":
        span.role, span.name = "tool", text(get("tool_name"))
    elif kind == "tool.blocked_on_user" and word(get("source")) not in _NOT_A_PERSON:
        span.role = "wait"
    return span


def _stands_for_a_subagent(raw: RawSpan) -> bool:
    """The versions that write `tool_name_safe` tell a subagent's kind on its calls."""
    get = raw.attributes.get
    return get("tool_name") in _SUBAGENT_TOOLS and bool(get("subagent_type") or not get("tool_name_safe"))


def subagent_above(raw: RawSpan, span: Span) -> list[Span]:
    """Puts a span for its subagent above a call or a tool. The copies that these make of it count as one.

    It is a step, and so gives way to a tool that names the subagent.
    """
    get = raw.attributes.get
    if not (agent_id := text(get("agent_id"))) or span.role not in ("call", "tool", "agent"):
        return []
    # The copy that ends last counts. That is the last answer's, and only a call knows the name.
    end_ns = span.end_ns if span.role == "call" else span.start_ns
    agent = Span(
        span.trace_id, response_key(f"agent {agent_id}") or 1, span.parent_id, span.start_ns, end_ns, "step"
    )
    kind = _KIND(text(get("query_source")) or text(get("query_source_safe")) or "")
    agent.name = kind[1] if kind else "workflow" if get("workflow.run_id") else "subagent"
    agent.dialect, agent.scope, agent.service = span.dialect, span.scope, span.service
    span.parent_id = agent.span_id
    return [agent]


DIALECT = Dialect("claude-code", read, span_names=(_PREFIX,))
