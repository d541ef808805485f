"""The two shapes of a span: as a file gives it, and as the store keeps it."""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec

Attributes = dict[str, Any]

Role = Literal[
    "call",  # describes one model request
    "agent",  # an agent or a graph node; SQL decides whether it is a run or plumbing
    "step",  # like "agent", but plumbing when an agent span is directly above it
    "tool",
    "transfer",  # a tool that passes control; `name` is its target, if known
    "send",  # the sender's side of a handoff to another process; `name` is the recipient
    "wait",  # time spent waiting for a person
]


class RawEvent(msgspec.Struct, gc=False):
    name: str
    attributes: Attributes


class Content(msgspec.Struct, gc=False):
    """A span's text by part. A part that the span does not carry is empty."""

    system: str = ""
    tools: str = ""  # the definitions of the tools on offer
    messages: list[tuple[str, str]] = []  # (role, text), where role is "user", "assistant" or "tool"
    output: str = ""
    tool_arguments: str = ""
    tool_result: str = ""


class RawSpan(msgspec.Struct, gc=False):
    """What every format reads into. Attributes are flat, with their source's names, and may hold text."""

    trace_id: str  # lower-case hex, or the source's own id if that is not hex
    span_id: int  # unsigned 64 bits
    parent_id: int | None
    name: str
    start_ns: int
    end_ns: int
    attributes: Attributes
    resource: Attributes
    scope: str = ""
    failed: bool = False
    trace_state: str = ""
    links: Sequence[int] = ()  # span ids within the same trace
    events: Sequence[RawEvent] = ()
    content: Content | None = None  # a call's, once translation has read it


class Span(msgspec.Struct, gc=False):
    """One stored row. It holds no prompt or answer text, and None means unknown."""

    trace_id: str
    span_id: int
    parent_id: int | None
    start_ns: int
    end_ns: int
    role: Role | None = None
    name: str | None = None  # the agent's or tool's; never the span's own, which can hold text
    dialect: str | None = None  # "tollgraph" for our own spans
    scope: str | None = None  # tells one instrumentation from another within a trace
    failed: bool = False  # never for exceptions that are control flow

    # Model requests. Usage on a span of any other role is a sum, used only if no call lies beneath.
    operation: str | None = None  # "chat", or one of conventions.NOT_CHAT
    provider: str | None = None
    request_model: str | None = None
    response_model: str | None = None
    response_key: int | None = None  # a 64-bit hash of the provider's response id
    service_tier: str | None = None
    speed: str | None = None
    tier: str | None = None
    input_tokens: int | None = None  # includes cache; known exactly when output_tokens is
    output_tokens: int | None = None  # includes reasoning
    cache_read_tokens: int | None = None
    cache_write_tokens: int | None = None
    cache_write_1h_tokens: int | None = None  # part of cache_write_tokens
    reasoning_tokens: int | None = None
    input_audio_tokens: int | None = None
    output_audio_tokens: int | None = None
    web_searches: int | None = None
    reported_cost_usd: float | None = None  # above 0
    retries: int | None = None  # failed attempts inside this span, before its last attempt
    first_chunk_s: float | None = None
    system_chars: int | None = None
    tools_chars: int | None = None
    messages_chars: int | None = None
    prefix_checksum: int | None = None  # of the system prompt and tool list
    tool_names: list[str] | None = None  # the tools that the model was offered
    composition: str | None = None  # JSON: the shares of this span's text by where it came from

    # Agents.
    caller: str | None = None
    handoff_kind: str | None = None  # set only where tollgraph.handoff.kind is: it forces a run
    purpose: str | None = None
    links: list[int] | None = None  # the runs that lead into a declared transfer
    step: int | None = None  # the graph step, on a node's own span only
    payload_bytes: int | None = None
    payload_keys: list[str] | None = None
    dropped_keys: list[str] | None = None
    reason_chars: int | None = None
    violations: list[str] | None = None

    # Requests.
    request_id: str | None = None
    request_class: str | None = None
    task: str | None = None
    variant: str | None = None
    passed: bool | None = None
    judged: bool | None = None  # the verdict of a GenAI evaluation event on this span
    request_calls: int | None = None

    service: str | None = None
    release: str | None = None
    environment: str | None = None
    conversation_id: str | None = None
    user_id: str | None = None
    kept: str | None = None  # JSON object of strings: the attributes that the config keeps
    sample_weight: float | None = None  # 1 ÷ the sampling rate
    spans_dropped: int | None = None  # an exporter's running count of what it lost
    caveat: str | None = None  # a short code for a known reason to doubt this span
    other_units: dict[str, int] | None = None  # counts of the billable units that have no column
    tool_sizes: list[int] | None = None  # the characters in the schema of each of `tool_names`
    layout: str | None = None  # JSON: the prompt's parts, as in prompts/layout.py
    region: str | None = None  # where the call was processed, if the app chose that
    billed_usd: float | None = None  # what the biller itself says that it charged, which may be 0
    cache_miss_reason: str | None = None  # in the provider's own word
    effort: str | None = None  # the reasoning effort or thinking budget that was asked for
    streamed: bool | None = None
    called_tools: list[str] | None = None  # each tool that the answer called, once
    forced_tools: list[str] | None = None  # those that the request left the model no choice but to call
    sdk: str | None = None
    framework: str | None = None
    code_file: str | None = None  # the app's own: where an agent or tool is defined, or a call is made
    code_line: int | None = None
    use_key: int | None = None  # on a tool: a short fingerprint of its arguments and result
    result_chars: int | None = None
    score: float | None = None  # from 0 to 1: what a judge made of the request
    step_scores: str | None = None  # JSON: the same for each agent's output, in the order written
    changes: list[str] | None = None  # those that tollgraph made to this call, as options
    failed_changes: list[str] | None = None  # those that it had to go without
    route: str | None = None  # the HTTP route or the queue's task that a request came by
    code_function: str | None = None  # the app's function that made a call outside any agent
