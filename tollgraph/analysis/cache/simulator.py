"""Replays calls against their providers' prompt caches, in linear time."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tollgraph.analysis.cache.rules import Rules
from tollgraph.prompts.layout import Layout
from tollgraph.prompts.prompt import Section

# Why a prefix that an earlier call also sent was not read.
Obstacle = Literal["too_short", "not_requested", "out_of_reach", "concurrent", "expired", "other_model"]


class Cut(NamedTuple):
    """A place in a prompt up to which another prompt may be the same."""

    section: Section
    key: Hashable  # stands for the section's text up to here
    tokens: int  # from the start of the prompt
    blocks: int = 0  # how many messages come before it
    ttl: str | None = None  # set where the request has a mark. "" asks for the default lifetime


class Call(NamedTuple):
    request_key: int
    ordinal: int
    agent: str
    thread: int
    turn: int
    start_ns: int
    ready_ns: int  # when its response began, and so when others can read what it wrote
    provider: str | None
    model: str | None
    rules: Rules
    is_batch: bool
    input_tokens: int
    read_tokens: int  # as recorded, like the next two
    write_tokens: int
    reports_cache: bool
    tools_key: Hashable
    system_key: Hashable
    head_tokens: int  # the tools and the system prompt
    cuts: Sequence[Cut]  # from the shortest to the longest
    layout: Layout | None = None
    tools_tokens: int = 0
    system_chars: int = 0


class Outcome(NamedTuple):
    read: int
    written: dict[str, int]  # by lifetime. Empty where the provider does not bill writes
    is_requested: bool  # whether the call is marked, or needs no mark
    is_long_enough: bool  # whether anything that it asks to cache reaches the minimum
    seen: Cut | None  # its longest prefix that an earlier call also sent, on any model
    seen_in: Call | None  # the latest such call
    obstacle: Obstacle | None  # None if `seen` was read, or there is none

    @property
    def write(self) -> int:
        return sum(self.written.values())


@dataclass(slots=True)
class _Entry:
    thread: int
    ready_ns: int
    expires_ns: int
    lifetime_ns: int


def prefix_of(call: Call, cut: Cut) -> Hashable:
    """A change to one section also ends the match for those after it."""
    if cut.section == "tools":
        return (cut.key,)
    if cut.section == "system":
        return call.tools_key, cut.key
    return call.tools_key, call.system_key, cut.key


def _write_points(call: Call) -> list[Cut]:
    rules = call.rules
    if call.is_batch and not rules.caches_batches:
        return []
    if rules.writes_at == "anywhere":
        return list(call.cuts)
    last = call.cuts[-1] if call.cuts and rules.writes_at == "end" else None
    return [cut for cut in call.cuts if cut.ttl is not None or cut is last]


def _ttl(rules: Rules, cut: Cut) -> str:
    return cut.ttl if cut.ttl and cut.ttl in rules.lifetimes else rules.default_ttl


def last_ttl(call: Call) -> str:
    points = _write_points(call)
    return _ttl(call.rules, points[-1]) if points else call.rules.default_ttl


def _size(rules: Rules, cut: Cut) -> int:
    tokens = min(cut.tokens, rules.most or cut.tokens)
    return tokens - tokens % rules.step


class _Cache:
    def __init__(self) -> None:
        self._entries: dict[Hashable, _Entry] = {}  # by model and prefix
        self._last_sender: dict[Hashable, Call] = {}  # by prefix

    def _obstacle(self, call: Call, cut: Cut, prefix: Hashable, points: list[Cut]) -> Obstacle | None:
        rules = call.rules
        if cut.tokens < rules.minimum:
            return "too_short"
        later = next((point for point in points if point.tokens >= cut.tokens), None)
        if later is None:
            return "not_requested"
        entry = self._entries.get((call.provider, call.model, prefix))
        if entry is None:
            sender = self._last_sender[prefix]
            is_elsewhere = (sender.provider, sender.model) != (call.provider, call.model)
            return "other_model" if is_elsewhere else "not_requested"
        if call.start_ns > entry.expires_ns:
            return "expired"
        if call.start_ns < entry.ready_ns and entry.thread != call.thread:
            return "concurrent"
        if rules.look_back and later.blocks - cut.blocks >= rules.look_back:
            return "out_of_reach"
        return None

    def _keep(self, call: Call, prefix: Hashable, seconds: int) -> None:
        """Write an entry, or renew one that is alive."""
        key, lifetime_ns = (call.provider, call.model, prefix), seconds * 10**9
        entry = self._entries.get(key)
        if entry is None or call.start_ns > entry.expires_ns:
            self._entries[key] = _Entry(call.thread, call.ready_ns, call.start_ns + lifetime_ns, lifetime_ns)
        else:
            entry.ready_ns = min(entry.ready_ns, call.ready_ns)
            entry.expires_ns = call.start_ns + entry.lifetime_ns

    def send(self, call: Call) -> Outcome:
        rules, asked = call.rules, _write_points(call)
        points = [cut for cut in asked if cut.tokens >= rules.minimum]
        prefixes = [prefix_of(call, cut) for cut in call.cuts]
        read, seen, seen_in, first_obstacle = 0, None, None, None
        for cut, prefix in zip(reversed(call.cuts), reversed(prefixes), strict=True):
            if sender := self._last_sender.get(prefix):
                obstacle = self._obstacle(call, cut, prefix, points)
                if seen is None:
                    seen, seen_in, first_obstacle = cut, sender, obstacle
                if obstacle is None:
                    read = _size(rules, cut)
                    self._keep(call, prefix, 0)
                    break
        written: dict[str, int] = {}
        covered = read
        for point in points:
            ttl = _ttl(rules, point)
            self._keep(call, prefix_of(call, point), rules.lifetimes[ttl])
            if rules.bills_writes and (size := _size(rules, point)) > covered:
                written[ttl] = written.get(ttl, 0) + size - covered
                covered = size
        for prefix in prefixes:
            self._last_sender[prefix] = call
        is_requested = bool(asked) or not (rules.needs_marks or call.cuts)
        return Outcome(read, written, is_requested, bool(points), seen, seen_in, first_obstacle)


def simulate(calls: Iterable[Call]) -> Iterator[Outcome]:
    """What each call reads and writes, starting from empty caches. The calls are in order of their start."""
    return map(_Cache().send, calls)
