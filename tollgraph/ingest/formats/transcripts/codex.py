"""Codex's rollouts: a file for each thread, with a running total of its tokens."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from tollgraph.ingest.attributes.values import count, dig, text
from tollgraph.ingest.dialects import transcript
from tollgraph.ingest.formats import times
from tollgraph.ingest.formats.transcripts.history import History
from tollgraph.ingest.formats.transcripts.turns import MAIN, UNNAMED, Call, ToolUse, Turn, spans_of, turn_at
from tollgraph.ingest.formats.values import period
from tollgraph.ingest.model import Attributes, RawSpan
from tollgraph.model import conventions as names
from tollgraph.prompts.layout import key_of_use
from tollgraph.providers.content import as_json, listed, mapping, text_of

Line = dict[str, Any]

PROGRAM = "codex"
_KINDS = ("session_meta", "turn_context", "event_msg", "response_item", "compacted", "token_usage_record")
_COUNTS = {
    "input_tokens": names.INPUT_TOKENS,
    "output_tokens": names.OUTPUT_TOKENS,
    "cached_input_tokens": names.CACHE_READ_TOKENS,
    "cache_write_input_tokens": names.CACHE_WRITE_TOKENS,
    "reasoning_output_tokens": names.REASONING_TOKENS,
}
# A fork copies its parent's lines at once, and no call is answered so soon.
_COPYING_NS = 10**9


def matches(line: Line) -> bool:
    return line.get("type") in _KINDS and isinstance(line.get("payload"), dict)


def parent_of(meta: Line) -> str | None:
    """The thread that started this one, or that it is a fork of."""
    spawner = dig(meta, "source", "subagent", "thread_spawn", "parent_thread_id")
    return text(spawner or meta.get("parent_thread_id") or meta.get("forked_from_id"))


def _subagent_name(meta: Line) -> str | None:
    if not (kind := dig(meta, "source", "subagent")):
        return None
    role = meta.get("agent_role") or dig(kind, "thread_spawn", "agent_role") or dig(kind, "other")
    return text(role) or text(kind) or UNNAMED


@dataclass(slots=True)
class _Thread:
    id: str | None = None
    parent_id: str | None = None
    subagent: str | None = None
    created_ns: int = 0
    is_fork: bool = False
    settings: Attributes = field(default_factory=dict)
    history: History = field(default_factory=History)
    heard_ns: int = 0
    asked_ns: int | None = None  # when the user wrote, if no call has followed yet
    answer: Call | None = None  # the call whose items are being written, and whose usage is yet to come
    items_follow: bool = False  # Early versions write a call's usage before its items.
    waiting: list[tuple[str, str, int]] = field(default_factory=list)  # the tool calls of `answer`
    results: dict[str, tuple[int, Attributes]] = field(default_factory=dict)  # and those that have ended
    asked_for: dict[str, tuple[str, str]] = field(default_factory=dict)  # by call id: tool and arguments
    uses: dict[str, ToolUse] = field(default_factory=dict)
    total: Line = field(default_factory=dict)
    totals: set[str] = field(default_factory=set)
    unpaired: tuple[str, Line] | None = None  # Later versions state each call's usage in two kinds of line.
    turns: list[Turn] = field(default_factory=list)


class Session:
    """A thread, and those that it started or that were forked from it. Parents are read first."""

    def __init__(self) -> None:
        self._threads: list[_Thread] = []
        self._by_id: dict[str | None, _Thread] = {}
        self._is_new_file = True

    def begin_file(self, about: Line) -> None:
        self._is_new_file = True

    def add(self, line: Line) -> None:
        """Raises ValueError for a line that cannot be read."""
        kind, payload = line["type"], line.get("payload")
        if kind not in _KINDS:
            return
        if not isinstance(payload, dict):
            raise ValueError("it has no payload")
        now = period(times.to_ns(line.get("timestamp")), 0)[0]
        if self._is_new_file or (kind == "session_meta" and self._is_another(payload)):
            self._begin_thread(payload if kind == "session_meta" else {}, now)
        thread, event = self._threads[-1], payload.get("type")
        if kind == "session_meta":
            thread.is_fork |= text(payload.get("id")) != thread.id
        elif kind == "turn_context":
            thread.settings[names.REQUEST_MODEL] = payload.get("model")
            thread.settings[names.EFFORT] = payload.get("effort")
            thread.settings[names.SERVICE_TIER] = payload.get("service_tier")
            thread.items_follow = False
        elif kind == "response_item":
            _add_item(thread, payload, now)
        elif kind == "compacted":
            thread.history = History().asking(str(now)).add("assistant", text_of(payload.get("message")))
            thread.items_follow = False
        elif kind == "token_usage_record":
            self._add_usage(thread, kind, mapping(payload.get("usage")), now)
        elif event in ("user_message", "task_started", "turn_started"):
            thread.asked_ns, thread.heard_ns, thread.answer, thread.items_follow = now, now, None, False
        elif event == "token_count":
            self._add_count(thread, mapping(payload.get("info")), now)

    def _is_another(self, meta: Line) -> bool:
        """Whether files were joined here. A fork also holds the first line of each thread that it copies."""
        thread = self._threads[-1]
        return text(meta.get("id")) != thread.id and bool(thread.turns or not thread.parent_id)

    def _begin_thread(self, meta: Line, now: int) -> None:
        is_fork = bool(meta.get("forked_from_id"))
        thread = _Thread(text(meta.get("id")), parent_of(meta), _subagent_name(meta), now, is_fork)
        thread.settings[names.PROVIDER] = meta.get("model_provider")
        self._threads.append(thread)
        self._by_id[thread.id], self._is_new_file = thread, False

    def _add_count(self, thread: _Thread, info: Line, now: int) -> None:
        total, before = mapping(info.get("total_token_usage")), thread.total
        if total == before or not total:  # The last count is repeated when a call begins.
            return
        if None in (count(total.get("input_tokens")), count(total.get("output_tokens"))):
            raise ValueError("its running total is not a count")
        thread.total = total
        thread.totals.add(as_json(total))
        usage = mapping(info.get("last_token_usage")) or {
            name: (count(total[name]) or 0) - (count(before.get(name)) or 0)
            for name in _COUNTS
            if name in total
        }
        if usage.get("input_tokens") or usage.get("output_tokens"):  # Else it is Codex's estimate of a size.
            self._add_usage(thread, "token_count", usage, now)

    def _is_copy(self, thread: _Thread, kind: str, now: int) -> bool:
        if thread.turns or not thread.parent_id:
            return False
        if now < thread.created_ns:
            return True
        if kind == "token_count" and (parent := self._by_id.get(thread.parent_id)):
            return as_json(thread.total) in parent.totals
        return thread.is_fork and now - thread.created_ns < _COPYING_NS

    def _add_usage(self, thread: _Thread, kind: str, usage: Line, now: int) -> None:
        counts = {attribute: usage.get(name) for name, attribute in _COUNTS.items() if usage.get(name)}
        if thread.unpaired and thread.unpaired[1] == counts:
            thread.unpaired = None if thread.unpaired[0] != kind else thread.unpaired
            if thread.unpaired is None or kind != "token_count":
                return
        thread.unpaired = kind, counts
        items_follow = thread.answer is None
        call = thread.answer or _begin_call(thread, now)
        thread.answer, thread.items_follow = None, items_follow
        if self._is_copy(thread, kind, now):
            thread.waiting.clear()
            return
        call.id = f"{thread.id} {now} {as_json(counts)}"
        call.input_tokens = count(usage.get("input_tokens")) or 0
        call.facts = thread.settings | {attribute: usage.get(name) for name, attribute in _COUNTS.items()}
        if thread.asked_ns or not thread.turns:
            start_ns = min(thread.asked_ns or call.start_ns, call.start_ns)
            thread.turns.append(Turn(thread.subagent or MAIN, thread.id, start_ns))
            thread.asked_ns = None
        thread.turns[-1].calls.append(call)
        _place_uses(thread)

    def spans(self) -> Iterator[list[RawSpan]]:
        for position, thread in enumerate(self._threads):
            parent = self._by_id.get(thread.parent_id) if thread.subagent and thread.parent_id else None
            if parent and any(parent is earlier for earlier in self._threads[:position]):
                for turn in thread.turns:
                    turn.caller = turn_at(parent.turns, turn.start_ns)
            yield from spans_of(thread.turns, PROGRAM)


def _begin_call(thread: _Thread, now: int) -> Call:
    call = Call("", min(thread.heard_ns or now, now), now, thread.history)
    thread.history = thread.history.sent()
    return call


def _add_item(thread: _Thread, item: Line, now: int) -> None:
    kind, role = str(item.get("type")), item.get("role")
    call_id = text(item.get("call_id")) or ""
    if kind.endswith("_output"):
        _add_result(thread, call_id, item.get("output"), now)
    elif kind == "message" and role == "user":
        content = item.get("content")
        thread.history = thread.history.asking(str(now)).add(
            "user", text_of(content), media=_has_image(content)
        )
        thread.heard_ns = now
    elif kind == "reasoning" or kind.endswith("_call") or role == "assistant":
        if not thread.items_follow:
            thread.answer = thread.answer or _begin_call(thread, now)
            thread.answer.end_ns = now
        said = "" if kind == "reasoning" else text_of(item)
        thread.history = thread.history.add("assistant", said)
        if kind == "reasoning":
            thread.history = thread.history._replace(thinking=True)
        elif call_id:
            name = text(item.get("name")) or kind.removesuffix("_call")
            thread.asked_for[call_id] = name, said
            thread.waiting.append((call_id, name, now))
            if thread.items_follow:
                _place_uses(thread)


def _add_result(thread: _Thread, call_id: str, output: Any, now: int) -> None:
    said, media = text_of(output), _has_image(output)
    name, arguments = thread.asked_for.pop(call_id, (None, ""))
    key = key_of_use(name, arguments, said) if name and not media else None
    thread.history = thread.history.add("tool", said, name, key, media=media)
    thread.heard_ns = now
    facts = {transcript.USE_KEY: key, transcript.RESULT_CHARS: len(said)}
    if use := thread.uses.pop(call_id, None):
        use.end_ns, use.facts = now, facts
    elif name:
        thread.results[call_id] = now, facts


def _place_uses(thread: _Thread) -> None:
    """A tool call belongs to a turn only once the usage of its call shows that it is no copy."""
    for call_id, name, start_ns in thread.waiting if thread.turns else ():
        end_ns, facts = thread.results.pop(call_id, (start_ns, {}))
        use = ToolUse(f"{thread.id} {call_id}", name, start_ns, end_ns, thread.turns[-1], facts)
        use.turn.tools.append(use)
        if not facts:
            thread.uses[call_id] = use
    thread.waiting.clear()


def _has_image(parts: Any) -> bool:
    return any(mapping(part).get("type") == "input_image" for part in listed(parts))
