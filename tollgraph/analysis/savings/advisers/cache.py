"""A prompt cache that is not asked for, that a changing prefix breaks, or that runs out between calls."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce
from operator import or_
from typing import NamedTuple

from tollgraph.analysis.cache.misses import CacheMiss, cache_misses
from tollgraph.analysis.cache.misses_words import THINGS
from tollgraph.analysis.cache.rules import Rules, rules_for
from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import LEAST_SAVING, NO_RISK, Evidence, Remedy, named
from tollgraph.model.changes import Changes

# A further step is advised only if it adds this share to the saving.
_WORTH_A_STEP = 0.05
_WRITES_COST_MORE = "Writing to the cache costs extra, so it saves less if calls become rarer"


class _Step(NamedTuple):
    """One thing to do, because of one reason for misses."""

    miss: CacheMiss
    change: str
    setting: str | None
    changes: Changes
    risk: str = _WRITES_COST_MORE


def _steadying(agent: AgentFacts, misses: Sequence[CacheMiss]) -> Iterator[_Step]:
    """Tools that come and go are left alone, since the model would be told something else without that."""
    changes = Changes(cache_prefix={agent.name: None})
    for miss in misses:
        if miss.reason == "tools_changed" and miss.kind == "order":
            setting = settings.setting_for(agent, settings.TOOLS)
            yield _Step(miss, "Send the tools in one fixed order", setting, changes, NO_RISK)
        elif miss.position is not None:
            thing = (
                "what varies"
                if miss.kind == "text"
                else f"the {THINGS[miss.kind or 'text'].split(' ', 1)[1]}"
            )
            change = f"Move {thing} from the system prompt to the user's message"
            risk = "Earlier messages must keep the value that they were sent with"
            yield _Step(miss, change, settings.setting_for(agent, settings.SYSTEM_PROMPT), changes, risk)


def _markings(agent: AgentFacts, miss: CacheMiss) -> list[_Step]:
    head, history = Changes(cache_prefix={agent.name: None}), Changes(cache_history=[agent.name])
    one, both = (settings.setting_for(agent, s) for s in (settings.SYSTEM_CACHE_MARK, settings.CACHE_MARKS))
    last = _Step(miss, "Mark the last message for caching", both, history)
    if miss.start_tokens:
        split = "Split the message into two blocks where it starts to vary, and mark the first"
        block = settings.setting_for(agent, settings.BLOCK_CACHE_MARK)
        return [
            _Step(miss, f"{split} for caching", block, head),
            last,
            _Step(miss, f"{split} and the last message for caching", block, head | history),
        ]
    return [
        _Step(miss, "Mark the end of the system prompt for caching", one, head),
        last,
        _Step(miss, "Mark the system prompt and the last message for caching", both, head | history),
    ]


def _lengthening(agent: AgentFacts, miss: CacheMiss, rules: Rules) -> _Step:
    ttl = max(rules.lifetimes, key=rules.lifetimes.__getitem__)
    spellings = {
        "marks": settings.CACHE_LIFETIME,
        "end": settings.OPENAI_CACHE_LIFETIME,
        "anywhere": settings.OPENAI_CACHE_RETENTION,
    }[rules.writes_at]
    setting = settings.setting_for(agent, spellings, ttl)
    risk = _WRITES_COST_MORE if rules.bills_writes else "The provider keeps data from the prompts for longer"
    changes = Changes.given(cache_ttl={agent.name: ttl})
    return _Step(miss, f"Ask for a cache lifetime of {ttl}", setting, changes, risk)


def _together(steps: Sequence[_Step]) -> Changes:
    return reduce(or_, (step.changes for step in steps), Changes())


def _best_steps(evidence: Evidence, agent: AgentFacts, misses: Sequence[CacheMiss]) -> list[_Step]:
    """Every plan is priced, since a mark or a longer lifetime loses money on thin traffic."""
    rules = rules_for(agent.provider, agent.model)
    if agent.is_coding_agent:  # It sets its own marks, and writes its own system prompt.
        misses = [miss for miss in misses if miss.reason == "expired"]
    steady = list(_steadying(agent, misses))
    plans = [steady]
    if unmarked := next((miss for miss in misses if miss.reason == "not_requested"), None):
        # Steadying the prefix is priced with a mark after it, which these calls do not have yet.
        markings = _markings(agent, unmarked)
        plans = [[*steady, marking] for marking in markings if marking.changes.cache_prefix or not steady]
    expired = next((miss for miss in misses if miss.reason == "expired"), unmarked)
    if expired and len(rules.lifetimes) > 1:
        plans += [[*plan, _lengthening(agent, expired, rules)] for plan in plans]
    best: list[_Step] = []
    best_usd = 0.0
    for plan in filter(None, plans):
        if (usd := evidence.saving_usd(_together(plan))) > best_usd * (1 + _WORTH_A_STEP):
            best, best_usd = plan, usd
    return best


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    avoidable = defaultdict(list)
    for miss in cache_misses(evidence.profile):
        if miss.avoidable and (miss.cost_usd or 0) >= LEAST_SAVING / 4 * evidence.bill_usd:
            avoidable[miss.agent].append(miss)
    # Agents that need the same steps share a fix.
    alike: dict[tuple[str, ...], list[tuple[AgentFacts, list[_Step]]]] = defaultdict(list)
    for agent in evidence.main_agents(fewest_calls=3):
        if steps := _best_steps(evidence, agent, avoidable[agent.name]):
            alike[tuple(f"{step.change} {step.setting} {agent.is_coding_agent}" for step in steps)].append(
                (agent, steps)
            )
    for group in alike.values():
        agents, steps = [agent for agent, _ in group], group[0][1]
        changes = _together([step for _, own in group for step in own])
        seen = " ".join(dict.fromkeys(step.miss.detail for step in steps)).rstrip(".")
        yield Remedy.to(
            agents,
            kind="context" if changes.cache_history and not changes.cache_prefix else "cache",
            certain=True,
            title=f"Let {named(agents)} use the prompt cache",
            evidence=seen if len(agents) == 1 else f"In {agents[0].label}: {seen[0].lower()}{seen[1:]}",
            change=". ".join(dict.fromkeys(step.change for step in steps)),
            setting="; ".join(dict.fromkeys(step.setting for step in steps if step.setting)) or None,
            risk=steps[-1].risk,
            changes=changes,
            # Marks can be added from outside, but text cannot be moved or split.
            needs_code=any(
                step.miss.reason == "system_changed" or step.miss.start_tokens
                for _, own in group
                for step in own
            ),
        )
