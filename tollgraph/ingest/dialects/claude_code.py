"""Claude Code's traces."""

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.attributes.usage import UsageNames, set_usage, with_cache_added
from tollgraph.ingest.attributes.values import count, flag, response_key, seconds_from_ms, text, word
from tollgraph.ingest.dialects import genai
from tollgraph.ingest.model import RawSpan, Span

_PREFIX = "claude_code."
_USAGE = UsageNames(
    input="input_tokens",
    output="output_tokens",
    cache_read="cache_read_tokens",
    cache_write="cache_creation_tokens",
)
# A subagent has no span of its own: its calls lie below the tool that started it.
_SUBAGENT_TOOLS = ("Task", "Agent")


def read(raw: RawSpan) -> Span:
    get = raw.attributes.get
    kind = raw.name.removeprefix(_PREFIX)
    span = genai.read(raw) if kind == "llm_request" else genai.blank(raw)
    if kind == "llm_request":
        genai.make_call(span)
        span.request_model = span.request_model or text(get("model"))
        span.response_key = span.response_key or response_key(get("request_id"))
        span.speed = word(get("speed"))
        span.first_chunk_s = seconds_from_ms(get("ttft_ms"))
        span.retries = (count(get("attempt")) or 1) - 1
        span.failed = flag(get("success")) is False
        set_usage(span, with_cache_added(_USAGE.read(raw.attributes)))
    elif kind == "interaction":
        span.role, span.name = "agent", "claude-code"
    elif kind == "tool" and get("tool_name") in _SUBAGENT_TOOLS:
        span.role, span.name = "agent", text(get("subagent_type")) or "subagent"
    elif kind == "tool":
        span.role, span.name = "tool", text(get("tool_name"))
    elif kind == "tool.blocked_on_user":
        span.role = "wait"
    return span


DIALECT = Dialect("claude-code", read, span_names=(_PREFIX,))
