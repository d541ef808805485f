"""Replays the recorded calls with changes, and moves their recorded counts by what the simulator says changed.

So a call that no change reaches keeps its counts exactly, and the simulator's own error cancels.
"""

import functools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from typing import NamedTuple, Self

from tollgraph.analysis.cache.calls import load_calls
from tollgraph.analysis.cache.rules import rules_for
from tollgraph.analysis.cache.simulator import Call, Outcome, last_ttl, prefix_of, simulate
from tollgraph.analysis.savings import cache_edits
from tollgraph.analysis.savings.fates import UNTOUCHED, Fates
from tollgraph.analysis.savings.groups import Groups
from tollgraph.analysis.savings.shortening import Piece, Shortening
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Question

# Calls that read less than this share of what they should have get only their own share of any new hits.
_RELIABLE = 0.8
_FEWEST_EXPECTED_HITS = 3


class Plan(NamedTuple):
    """A set of changes, with what they mean in these traces."""

    changes: Changes
    fates: Fates
    hidden: Mapping[str, Collection[str]]  # tools, by agent
    reasoning_factors: Mapping[str, Mapping[str | None, float]]  # by agent, and by the effort that it has now


class NewCounts(NamedTuple):
    request_key: int
    ordinal: int
    is_made: bool
    input_tokens: int = 0
    read_tokens: int = 0
    write_tokens: int = 0
    long_ttl: str | None = None  # a lifetime whose writes have a price of their own
    long_tokens: int = 0


class _Setup(NamedTuple):
    """How a set of changes has one agent make its calls."""

    moved_to: str | None
    caches_prefix: bool
    prefix_tokens: int | None
    caches_history: bool
    ttl: str | None
    service_tier: str | None

    @classmethod
    def of(cls, agent: str, changes: Changes) -> Self:
        return cls(
            changes.move.get(agent),
            agent in changes.cache_prefix,
            changes.cache_prefix.get(agent),
            agent in changes.cache_history,
            changes.cache_ttl.get(agent),
            changes.service_tier.get(agent),
        )


class _Edited(NamedTuple):
    number: int  # among the recorded calls
    call: Call
    place: Callable[[int], int]  # where a position in the recorded prompt is now


def _moved(recorded: int, before: int, after: int, trust: float = 1) -> int:
    """A recorded count moves as the simulated one did, but never past it."""
    if after >= before:
        return min(recorded + round(trust * (after - before)), max(recorded, after))
    return max(recorded + after - before, min(recorded, after))


def _placing(call: Call, first_input: int, lost: int, shortening: Shortening) -> Callable[[int], int]:
    hidden, masked = call.tools_tokens * shortening.hidden_share, shortening.masked_by(call.turn)
    handed_from = min(call.head_tokens, call.input_tokens - lost)
    handed = max(first_input - handed_from, lost, 1)

    def place(position: int) -> int:
        gone = shortening.always.before(position)
        if masked:
            gone += shortening.masks.before(position, masked)
        if hidden:
            gone += hidden * min(position / call.tools_tokens, 1)
        if lost:
            gone += lost * min(max(position - handed_from, 0) / handed, 1)
        return max(round(position - gone), 0)

    return place


class Replay:
    """It leaves the table `recent_request` in `question`, and later reads `base_call`."""

    def __init__(self, question: Question) -> None:
        self._question = question
        self.calls = load_calls(question)
        self.by_agent: dict[str, list[Call]] = defaultdict(list)
        self._threads: dict[int, list[int]] = defaultdict(list)
        self._sharing = Groups()  # agents that send the same prefix can warm each other's cache
        senders: dict[Hashable, str] = {}
        for index, call in enumerate(self.calls):
            self.by_agent[call.agent].append(call)
            self._threads[call.thread].append(index)
            for cut in call.cuts:
                if (sender := senders.setdefault(prefix_of(call, cut), call.agent)) != call.agent:
                    self._sharing.join(sender, call.agent)
        self._thread_of = {(call.request_key, call.ordinal): call.thread for call in self.calls}
        self._before = list(simulate(self.calls))
        self._providers = {call.model: call.provider for call in self.calls}
        self._reporting = {call.agent for call in self.calls if call.reports_cache}
        self._steady_heads = functools.cache(lambda agent: cache_edits.steady_heads(self.by_agent[agent]))
        # Advice prices the same setup many times, with other changes beside it.
        self._set_up = functools.lru_cache(2 * len(self.calls))(self._with_setup)
        self._hit_shares = self._measured_hit_shares()

    @functools.cached_property
    def pieces(self) -> dict[int, list[Piece]]:
        by_thread = defaultdict(list)
        for thread, *fields in self._question.tuples(sql("analysis/savings/forecast_pieces")):
            by_thread[thread].append(Piece(*fields))
        return by_thread

    @functools.cached_property
    def _shared_starts(self) -> dict[Hashable, int]:
        return cache_edits.shared_starts(self.calls)

    def _measured_hit_shares(self) -> dict[tuple[str | None, str | None], float]:
        """How much of what should have been read was, by agent and model, and by model alone."""
        pairs = defaultdict(list)
        for call, outcome in zip(self.calls, self._before, strict=True):
            if outcome.read and call.agent in self._reporting:
                for agent in (call.agent, None):
                    pairs[agent, call.model].append((min(call.read_tokens, outcome.read), outcome.read))
        return {
            key: sum(read for read, _ in seen) / sum(expected for _, expected in seen)
            for key, seen in pairs.items()
            if len(seen) >= _FEWEST_EXPECTED_HITS
        }

    def reports_cache(self, agent: str) -> bool:
        return agent in self._reporting

    def trust(self, agent: str, model: str | None) -> float:
        """The share of new hits that can be promised."""
        share = self._hit_shares.get((agent, model), self._hit_shares.get((None, model), 1))
        return 1 if share >= _RELIABLE else share

    def _with_setup(self, index: int, setup: _Setup, model: str | None) -> Call:
        call = self.calls[index]
        if model and model != call.model:
            provider = self._providers.get(model)
            call = call._replace(provider=provider, model=model, rules=rules_for(provider, setup.moved_to))
        if setup.caches_prefix:
            if setup.prefix_tokens is None:
                call = cache_edits.with_marked_start(call, self._shared_starts)
            if steady := self._steady_heads(call.agent).get((call.tools_key, call.system_key)):
                call = cache_edits.with_head(call, steady)
            call = cache_edits.with_marked_head(call, setup.prefix_tokens)
        if setup.caches_history:
            call = cache_edits.with_marked_end(call)
        if setup.ttl is not None:
            call = cache_edits.with_lifetime(call, setup.ttl)
        if setup.service_tier is not None:
            call = call._replace(is_batch=setup.service_tier == "batch")
        return call

    def _edited(
        self, indexes: list[int], fates: Fates, setups: Mapping[str, _Setup], shortening: Shortening
    ) -> Iterator[_Edited]:
        """The calls of one thread that are still made."""
        first_input = self.calls[indexes[0]].input_tokens
        last_made: Call | None = None
        unmade_since: int | None = None
        sooner_ns = 0
        for index in indexes:
            call = self.calls[index]
            fate = fates.get((call.request_key, call.ordinal), UNTOUCHED)
            if not fate.weight or call.turn in shortening.unmade_turns:
                unmade_since = unmade_since or call.start_ns
                continue
            call = self._set_up(index, setups[call.agent], fate.new_model)
            place: Callable[[int], int] = int
            if fate.lost_tokens or not shortening.is_empty:
                place = _placing(call, first_input, fate.lost_tokens, shortening)
                if shortening.hidden_tools:
                    head = (call.tools_key, shortening.hidden_tools), call.system_key
                    call = cache_edits.with_head(call, head)
                if shortening.masks.stretches:
                    call = cache_edits.with_masks(call, shortening)
                call = call._replace(cuts=[cut._replace(tokens=place(cut.tokens)) for cut in call.cuts])
            if unmade_since and last_made:
                sooner_ns += call.start_ns - unmade_since
                call = cache_edits.following(call, last_made)
            if sooner_ns:
                call = call._replace(start_ns=call.start_ns - sooner_ns, ready_ns=call.ready_ns - sooner_ns)
            last_made, unmade_since = call, None
            yield _Edited(index, call, place)

    def _counts(self, edited: _Edited, after: Outcome) -> NewCounts:
        old, before = self.calls[edited.number], self._before[edited.number]
        call, place = edited.call, edited.place
        tokens, is_moved = place(old.input_tokens), call.model != old.model
        read, cached = place(old.read_tokens), place(old.read_tokens + old.write_tokens)
        if not after.is_long_enough and (before.is_long_enough or is_moved):
            read = cached = 0
        elif self.reports_cache(call.agent):
            read = _moved(read, place(before.read), after.read, self.trust(call.agent, call.model))
            if call.rules.bills_writes:
                cached = _moved(cached, place(before.read + before.write), after.read + after.write)
            elif is_moved or not old.write_tokens:
                cached = read
        read = min(read, tokens)
        write = max(min(cached, tokens) - read, 0)
        # A write that the simulator did not expect has the lifetime of the last mark.
        written = after.written or {last_ttl(call): 1}
        long_ttl = next((ttl for ttl in written if call.rules.costs_more(ttl)), None)
        long_tokens = round(write * written[long_ttl] / sum(written.values())) if long_ttl else 0
        return NewCounts(call.request_key, call.ordinal, True, tokens, read, write, long_ttl, long_tokens)

    def _shortenings(self, plan: Plan) -> Iterator[tuple[list[int], Shortening]]:
        """The calls of each thread that the plan touches."""
        changes, nothing = plan.changes, Shortening((), "", plan.changes, (), {})
        reconfigured = {
            *changes.cache_prefix,
            *changes.cache_history,
            *changes.cache_ttl,
            *changes.service_tier,
        }
        shortened = {*changes.mask_tool_results, *changes.cap_repeats, *plan.hidden, *plan.reasoning_factors}
        fated = {self._thread_of.get(call) for call, fate in plan.fates.items() if fate.alters_cache}
        for thread, indexes in self._threads.items():
            agent, shortening = self.calls[indexes[0]].agent, nothing
            if (agent in shortened or changes.cap_tool_result) and thread in self.pieces:
                hidden, factors = plan.hidden.get(agent, ()), plan.reasoning_factors.get(agent, {})
                shortening = Shortening(self.pieces[thread], agent, changes, hidden, factors)
            if agent in reconfigured or thread in fated or not (shortening is nothing or shortening.is_empty):
                yield indexes, shortening

    def counts(self, plan: Plan) -> Iterator[NewCounts]:
        """For the calls that the plan may alter."""
        edited: list[_Edited] = []
        touched: set[int] = set()
        agents, setups = set(), {agent: _Setup.of(agent, plan.changes) for agent in self.by_agent}
        for indexes, shortening in self._shortenings(plan):
            touched.update(indexes)
            agents.add(self.calls[indexes[0]].agent)
            edited += self._edited(indexes, plan.fates, setups, shortening)
        for index in touched.difference(one.number for one in edited):
            yield NewCounts(self.calls[index].request_key, self.calls[index].ordinal, is_made=False)
        groups = set(map(self._sharing.of, agents))
        neighbours = {agent for agent in self.by_agent if self._sharing.of(agent) in groups}
        for index, call in enumerate(self.calls):
            # A call that caches nothing reads nothing either, whatever happens around it.
            if call.agent in neighbours and index not in touched and self._before[index].is_long_enough:
                edited.append(_Edited(index, call, int))
        edited.sort(key=lambda one: (one.call.start_ns, one.number))
        for one, after in zip(edited, simulate(one.call for one in edited), strict=True):
            old, before = self.calls[one.number], self._before[one.number]
            is_same = (
                (after.read, after.written, after.is_long_enough)
                == (before.read, before.written, before.is_long_enough)
                and one.place(old.input_tokens) == old.input_tokens
                and (one.call is old or (one.call.model, last_ttl(one.call)) == (old.model, last_ttl(old)))
            )
            if not is_same:
                yield self._counts(one, after)
