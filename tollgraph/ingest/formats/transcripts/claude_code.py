"""Claude Code's transcripts: a line for each block of a message, and a file for each subagent."""

import re
from collections import OrderedDict, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tollgraph.ingest.attributes.values import count, text
from tollgraph.ingest.dialects import transcript
from tollgraph.ingest.formats import times
from tollgraph.ingest.formats.transcripts.history import History
from tollgraph.ingest.formats.transcripts.turns import MAIN, UNNAMED, Call, ToolUse, Turn, spans_of, turn_at
from tollgraph.ingest.formats.values import period
from tollgraph.ingest.model import RawSpan
from tollgraph.model import conventions as names
from tollgraph.model import gaps
from tollgraph.prompts.fingerprints import checksum
from tollgraph.prompts.layout import key_of_use
from tollgraph.providers.content import as_json, listed, mapping, text_of

Line = dict[str, Any]

PROGRAM = "claude-code"
_BOOKKEEPING = {"summary": "leafUuid", "file-history-snapshot": "messageId"}
# Claude Code writes these in the user's name.
_NOT_A_PROMPT = ("<task-notification>", "[Request interrupted")
# Its own helpers have their job in their id, as in acompact-946d2b.
_HELPER = re.compile(r"a([a-z_]+)-[0-9a-f]+").fullmatch
_INPUT_COUNTS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
# A stream opens with an output count of a few tokens, and only its last event has the real one.
_LARGEST_PLACEHOLDER = 64
_REMEMBERED_LINES = 50_000


def matches(line: Line) -> bool:
    kind = line.get("type")
    if not isinstance(kind, str):
        return False
    if "sessionId" in line:
        return "parentUuid" in line or (
            kind in ("user", "assistant") and isinstance(line.get("message"), dict)
        )
    return kind in _BOOKKEEPING and _BOOKKEEPING[kind] in line


@dataclass(slots=True, eq=False)
class _Thread:
    """The main conversation, or one subagent's."""

    agent_id: str | None
    name: str | None = None
    tool_use_id: str | None = None  # of the tool call that started it
    history: History = field(default_factory=History)
    heard_ns: int = 0  # when its latest message was written
    asked: tuple[int, int] | None = None  # the time and checksum of a prompt that has no answer yet
    turns: list[Turn] = field(default_factory=list)
    prompts: list[int | None] = field(default_factory=list)  # the checksum of each turn's


@dataclass(slots=True)
class _Delegation:
    use: ToolUse
    agent_type: str | None
    agent_id: str | None = None
    last_usage: dict[str, Any] | None = None


class Session:
    def __init__(self) -> None:
        self._threads: dict[str | None, _Thread] = {None: _Thread(None)}
        self._after: OrderedDict[str | None, tuple[_Thread, History]] = OrderedDict()  # by a line's id
        self._calls: dict[str, Call] = {}
        self._uses: dict[str, ToolUse] = {}
        self._arguments: dict[str, str] = {}  # of the tool calls that have no result yet
        self._delegations: dict[str, _Delegation] = {}
        self._given: dict[int, list[_Delegation]] = defaultdict(list)  # by the checksum of their prompt
        self._about: Line = {}

    def begin_file(self, about: Line) -> None:
        """`about` is what the file's .meta.json holds."""
        self._about = about

    def add(self, line: Line) -> None:
        """Raises ValueError for a line that cannot be read."""
        own, parent = text(line.get("uuid")), text(line.get("parentUuid"))
        kind = line["type"]
        if own is None and kind not in ("user", "assistant"):
            return
        thread = self._thread_of(line, own, parent)
        if own in self._after:  # A resumed session or a forked subagent copies earlier lines.
            if self._after[own][0] is not thread:
                thread.history = self._after[own][1]
            elif kind == "assistant":
                self._add_answer(thread, line, is_copy=True)
            return
        if kind == "assistant":
            self._add_answer(thread, line)
        elif kind == "user":
            self._add_message(thread, line, parent)
        elif line.get("subtype") == "compact_boundary":
            thread.history = History()
        if own:
            self._after[own] = thread, thread.history
            if len(self._after) > _REMEMBERED_LINES:
                self._after.popitem(last=False)

    def _thread_of(self, line: Line, own: str | None, parent: str | None) -> _Thread:
        if not line.get("isSidechain"):
            return self._threads[None]
        agent_id = text(line.get("agentId"))
        if agent_id is None:  # Early versions kept subagents in the main file.
            if parent in self._after and self._after[parent][0].agent_id:
                return self._after[parent][0]
            agent_id = own or UNNAMED
        if agent_id not in self._threads:
            name, use_id = text(self._about.get("agentType")), text(self._about.get("toolUseId"))
            self._threads[agent_id] = _Thread(agent_id, name, use_id)
        return self._threads[agent_id]

    def _add_message(self, thread: _Thread, line: Line, parent: str | None) -> None:
        content, now = line["message"]["content"], _time(line)
        blocks = [mapping(block) for block in listed(content)]
        results = [block for block in blocks if block.get("type") == "tool_result"]
        others = [block for block in blocks if block.get("type") != "tool_result"]
        said = content if isinstance(content, str) else text_of(others)
        thread.heard_ns = max(thread.heard_ns, now)
        for result in results:
            self._add_result(thread, result, mapping(line.get("toolUseResult")), now)
        if line.get("isCompactSummary"):
            thread.history = History().asking(str(now)).add("assistant", said)
        elif use := self._uses.get(text(line.get("sourceToolUseID")) or ""):  # such as a skill's text
            thread.history = thread.history.add("tool", said, use.name)
        elif said or others:
            if not (results or line.get("isMeta") or said.lstrip().startswith(_NOT_A_PROMPT)):
                thread.asked = now, checksum([said])
                if parent in self._after:  # The user may have gone back, and a helper starts from its caller.
                    thread.history = self._after[parent][1]
            thread.history = thread.history.asking(str(now)).add("user", said, media=_has_media(others))

    def _add_result(self, thread: _Thread, result: Line, outcome: Line, now: int) -> None:
        use_id, said = text(result.get("tool_use_id")) or "", text_of(result.get("content"))
        use, media, key = self._uses.get(use_id), _has_media(result.get("content")), None
        if use and (arguments := self._arguments.pop(use_id, None)) is not None:
            key = None if media else key_of_use(use.name, arguments, said)
            use.end_ns, use.failed = now, result.get("is_error") is True
            use.facts |= {transcript.USE_KEY: key, transcript.RESULT_CHARS: len(said)}
        if delegation := self._delegations.get(use_id):
            delegation.agent_id, delegation.last_usage = (
                text(outcome.get("agentId")),
                mapping(outcome.get("usage")),
            )
        thread.history = thread.history.add("tool", said, use.name if use else None, key, media=media)

    def _add_answer(self, thread: _Thread, line: Line, *, is_copy: bool = False) -> None:
        message, now = line["message"], _time(line)
        is_made_up, failed = message.get("model") == "<synthetic>", bool(line.get("isApiErrorMessage"))
        if is_made_up and not failed:
            return
        call_id = text(message.get("id")) or text(line.get("requestId")) or text(line.get("uuid"))
        if call_id is None:
            raise ValueError("its answer has no id")
        if not (call := self._calls.get(call_id)):
            call = Call(call_id, min(thread.heard_ns or now, now), now, None if failed else thread.history)
            self._calls[call_id] = call
            self._turn(thread, line, call.start_ns).calls.append(call)
            if not failed:
                thread.history = thread.history.sent()
        call.end_ns, call.failed = max(call.end_ns, now), failed
        thread.heard_ns = max(thread.heard_ns, now)
        if failed:
            return
        _note_usage(call, message)
        for block in () if is_copy else map(mapping, listed(message.get("content"))):
            thread.history = thread.history.add("assistant", text_of(block))
            if block.get("type") in ("thinking", "redacted_thinking"):
                thread.history = thread.history._replace(thinking=True)
            elif block.get("type") == "tool_use" and thread.turns:
                self._add_use(thread.turns[-1], block, now)

    def _turn(self, thread: _Thread, line: Line, start_ns: int) -> Turn:
        if thread.asked or not thread.turns:
            asked_ns, prompt = thread.asked or (start_ns, None)
            thread.turns.append(Turn(MAIN, text(line.get("sessionId")), min(asked_ns, start_ns)))
            thread.prompts.append(prompt)
            thread.asked = None
        return thread.turns[-1]

    def _add_use(self, turn: Turn, block: Line, now: int) -> None:
        use_id, arguments = text(block.get("id")), mapping(block.get("input"))
        if use_id is None or use_id in self._uses:
            return
        use = ToolUse(use_id, text(block.get("name")) or "(unnamed)", now, now, turn)
        self._uses[use_id], self._arguments[use_id] = use, as_json(arguments)
        turn.tools.append(use)
        if use.name in ("Task", "Agent"):
            self._delegations[use_id] = _Delegation(use, text(arguments.get("subagent_type")))
            self._given[checksum([str(arguments.get("prompt"))])].append(self._delegations[use_id])

    def spans(self) -> Iterator[list[RawSpan]]:
        main, *subagents = self._threads.values()
        reported = defaultdict(list)
        for delegation in self._delegations.values():
            reported[delegation.agent_id].append(delegation)
        for thread in subagents:
            self._join(thread, main, reported[thread.agent_id])
        started = {turn.started_by for thread in subagents for turn in thread.turns}
        for delegation in self._delegations.values():
            if delegation.use not in started and (delegation.agent_id or delegation.last_usage):
                delegation.use.facts[transcript.CAVEAT] = gaps.MISSING_SUBAGENT
        for thread in self._threads.values():
            yield from spans_of(thread.turns, PROGRAM)

    def _join(self, thread: _Thread, main: _Thread, reported: list[_Delegation]) -> None:
        """Names a subagent's turns, and puts each below the tool call or the turn that started it."""
        helper = _HELPER(thread.agent_id or "")
        name = thread.name
        for turn, prompt in zip(thread.turns, thread.prompts, strict=True):
            is_first = turn is thread.turns[0]
            stated = self._delegations.get(thread.tool_use_id or "") if is_first else None
            alike = [one for one in self._given.get(prompt or 0, ()) if one.agent_id is None]
            earlier = [one for one in reported or alike if one.use.start_ns <= turn.start_ns]
            delegation = stated or (earlier[-1] if earlier else None)
            if (
                delegation
                and delegation.use.turn.request is not turn
                and (is_first or not _has(thread, delegation))
            ):
                turn.started_by, turn.caller = delegation.use, delegation.use.turn
                delegation.agent_id = delegation.agent_id or (
                    None if delegation.last_usage else thread.agent_id
                )
                name = name or delegation.agent_type or "general-purpose"
                _complete(turn.calls[-1], delegation.last_usage or {})
            else:
                turn.caller = turn_at(main.turns, turn.start_ns)
            turn.agent = name or (helper[1] if helper else UNNAMED)


def _has(thread: _Thread, delegation: _Delegation) -> bool:
    return any(turn.started_by is delegation.use for turn in thread.turns)


def _time(line: Line) -> int:
    return period(times.to_ns(line.get("timestamp")), 0)[0]


def _has_media(blocks: Any) -> bool:
    return any(mapping(block).get("type") in ("image", "document") for block in listed(blocks))


def _output(usage: Any) -> int:
    return count(mapping(usage).get("output_tokens")) or 0


def _note_usage(call: Call, message: Line) -> None:
    """Every line of an answer repeats its usage, with the output count that was known by then."""
    usage, known = mapping(message.get("usage")), call.facts.get(transcript.RESPONSE)
    if known and (not usage or _output(usage) < _output(known["usage"])):
        return
    is_final = (
        message.get("stop_reason")
        or "server_tool_use" in usage  # which only the last event has
        or _output(usage) > _LARGEST_PLACEHOLDER
        or (known and (_output(usage) > _output(known["usage"]) or not call.facts[transcript.CAVEAT]))
    )
    call.input_tokens = sum(count(usage.get(name)) or 0 for name in _INPUT_COUNTS)
    kept = {key: message.get(key) for key in ("id", "model", "diagnostics")}
    call.facts = {
        transcript.RESPONSE: kept | {"type": "message", "usage": usage},
        transcript.CAVEAT: None if is_final or not usage else gaps.PLACEHOLDER_OUTPUT,
        names.PROVIDER: _platform(call.id),
    }


def _platform(message_id: str) -> str | None:
    """A model of another maker, behind a gateway, is priced by its name alone."""
    platforms = (("msg_bdrk_", "aws.bedrock"), ("msg_vrtx_", "gcp.vertex_ai"), ("msg_01", "anthropic"))
    return next((platform for start, platform in platforms if message_id.startswith(start)), None)


def _complete(call: Call, usage: Line) -> None:
    """A subagent's result states the usage of its last call, with the real output count."""
    known = call.facts.get(transcript.RESPONSE)
    if known and usage and all(usage.get(name) == known["usage"].get(name) for name in _INPUT_COUNTS):
        _note_usage(call, known | {"usage": known["usage"] | {"output_tokens": usage.get("output_tokens")}})
