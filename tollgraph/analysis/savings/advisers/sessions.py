"""A coding agent's session that is never cleared, and subagents that search on the dearest model."""

from collections.abc import Iterator

from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.model.conventions import USER
from tollgraph.model.edge import Edge

# What a summary and a few files add to a new session's first prompt.
_ROOM_TOKENS = 30_000
_FEWEST_LONG_TURNS = 3
_FRESH_START = """
    SELECT quantile_disc(tokens, 0.25)
    FROM (
        SELECT arg_min(h.first_input_tokens, h.start_ns) AS tokens
        FROM handoffs h JOIN requests r USING (request_key)
        WHERE h.caller = $user AND h.callee = $agent GROUP BY r.conversation_id
    )
"""
_LONG_TURNS = """
    SELECT count(*) AS turns, median(first_input_tokens) AS tokens, arg_max(request_id, first_input_tokens) AS request
    FROM handoffs WHERE caller = $user AND callee = $agent AND first_input_tokens > $cap
"""
_FOR_SUBAGENTS = "claude-sonnet-4-6"


def _clearing(evidence: Evidence, agent: AgentFacts) -> Iterator[Remedy]:
    fresh = evidence.profile.value(_FRESH_START, user=USER, agent=agent.name) or 0
    cap = int(round(fresh + _ROOM_TOKENS, -4))
    long = evidence.profile.row(_LONG_TURNS, user=USER, agent=agent.name, cap=cap)
    if fresh and long["turns"] >= _FEWEST_LONG_TURNS:
        yield Remedy.to(
            [agent],
            kind="session",
            is_bound=True,
            title="Start each new task with a short history",
            evidence=f"{long['turns']:,} of {agent.requests:,} turns start with over {cap:,} tokens, typically "
            f"{round(long['tokens'], -3):,.0f}, and every call reads them again. A new session starts with "
            f"{round(fresh, -3):,.0f}",
            request=long["request"],
            change="Clear the session between tasks, and compact it within a long one",
            setting="/clear, /compact" if agent.framework == "claude-code" else "/new, /compact",
            risk="It forgets details and reads some files again, and compacting costs a call",
            changes=Changes(cap_payload={Edge(USER, agent.name).option: cap}),
        )


def _moving(agent: AgentFacts) -> Iterator[Remedy]:
    if agent.framework == "claude-code" and agent.tier == "frontier" and agent.follow_up_share > 0.5:
        yield Remedy.to(
            [agent],
            kind="subagent_model",
            title=f"Run {agent.label} on a smaller model",
            evidence=f"This subagent makes {agent.calls:,} calls, mostly to {agent.model}",
            change=f"Use Sonnet. The figure is for {_FOR_SUBAGENTS}",
            setting="model: sonnet in the subagent's file, or CLAUDE_CODE_SUBAGENT_MODEL=sonnet",
            risk="It may take more calls, or do hard work less well",
            changes=Changes(move={agent.name: _FOR_SUBAGENTS}),
        )


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for agent in evidence.main_agents():
        if agent.is_coding_agent:
            yield from _clearing(evidence, agent) if agent.caller == USER else _moving(agent)
