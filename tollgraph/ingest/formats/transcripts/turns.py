"""A session's turns, and the spans that they stand for.

Every id comes from the provider's or the agent's own ids. So a session that has grown, or a copy of one,
gives the same spans again.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from tollgraph.ingest.dialects import transcript
from tollgraph.ingest.formats.transcripts.history import History
from tollgraph.ingest.formats.values import hashed_id
from tollgraph.ingest.model import Attributes, RawSpan
from tollgraph.model import conventions as names
from tollgraph.prompts.layout import as_text

MAIN = "main"
UNNAMED = "subagent"
_CHARS_PER_TOKEN = 4


@dataclass(slots=True, eq=False)
class Call:
    id: str
    start_ns: int
    end_ns: int
    prompt: History | None
    facts: Attributes = field(default_factory=dict)
    failed: bool = False
    input_tokens: int = 0


@dataclass(slots=True, eq=False)
class ToolUse:
    id: str
    name: str
    start_ns: int
    end_ns: int
    turn: "Turn"
    facts: Attributes = field(default_factory=dict)
    failed: bool = False


@dataclass(slots=True, eq=False)
class Turn:
    """One agent's work on one message. With no `caller`, that is the user's, and the turn is a request."""

    agent: str
    conversation: str | None
    start_ns: int
    calls: list[Call] = field(default_factory=list)
    tools: list[ToolUse] = field(default_factory=list)
    caller: "Turn | None" = None
    started_by: ToolUse | None = None

    @property
    def span_id(self) -> int:
        return hashed_id(f"turn {self.calls[0].id}")

    @property
    def end_ns(self) -> int:
        steps: list[Call | ToolUse] = [*self.calls, *self.tools]
        return max(self.start_ns, *(step.end_ns for step in steps))

    @property
    def request(self) -> "Turn":
        turn = self
        while turn.caller:
            turn = turn.caller
        return turn


def turn_at(turns: list[Turn], moment_ns: int) -> Turn | None:
    """The last to have begun by then."""
    return next((turn for turn in reversed(turns) if turn.start_ns <= moment_ns), None)


def spans_of(turns: Iterable[Turn], program: str) -> Iterator[list[RawSpan]]:
    """`turns` are those of one thread, and each has a call."""
    resource, head = {"service.name": program}, _Head()
    for turn in turns:
        yield list(_spans(turn, head, program, resource))


class _Head:
    """The size of the system prompt and schemas, which shows best while there are few messages."""

    tokens: int | None = None

    def sizes(self, call: Call) -> Attributes:
        if not (call.prompt and (layout := call.prompt.layout()).blocks):
            return {}
        chars = sum(part.chars for part in layout.earlier + layout.new)
        if not layout.earlier and call.input_tokens:
            self.tokens = max(call.input_tokens - chars // _CHARS_PER_TOKEN, 0)
        layout.unseen = self.tokens
        # A system prompt of no length is how any tracer says that it shows none.
        return {names.LAYOUT: as_text(layout), names.MESSAGES_CHARS: chars, names.SYSTEM_CHARS: 0}


def _spans(turn: Turn, head: _Head, program: str, resource: Attributes) -> Iterator[RawSpan]:
    first_call = turn.request.calls[0].id
    trace_id = f"{hashed_id(first_call):016x}{turn.request.span_id:016x}"

    def span(own: int, parent: int | None, step: Turn | Call | ToolUse, attributes: Attributes) -> RawSpan:
        period = step.start_ns, max(step.start_ns, step.end_ns)
        attributes[names.FRAMEWORK] = program
        failed = not isinstance(step, Turn) and step.failed
        return RawSpan(trace_id, own, parent, "", *period, attributes, resource, transcript.SCOPE, failed)

    about: Attributes = {names.OPERATION: "invoke_agent", names.AGENT_NAME: turn.agent}
    if turn.caller is None:
        about |= {names.REQUEST_ID: trace_id, names.CONVERSATION_ID: turn.conversation}
        parent = None
    else:
        about[names.HANDOFF_PURPOSE] = "subtask"
        parent = hashed_id(turn.started_by.id) if turn.started_by else turn.caller.span_id
    turn_id = turn.span_id
    yield span(turn_id, parent, turn, about)
    for call in turn.calls:
        attributes = {names.OPERATION: "chat", **call.facts, **head.sizes(call)}
        yield span(hashed_id(call.id), turn_id, call, attributes)
    for use in turn.tools:
        attributes = {names.OPERATION: "execute_tool", names.TOOL_NAME: use.name, **use.facts}
        yield span(hashed_id(use.id), turn_id, use, attributes)
