"""An agent that reasons at length, to give a short answer."""

import re
from collections.abc import Iterator

from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes

_REASONING_SHARE = 0.75
_LEAST_REASONING_TOKENS = 300
_SHORT_ANSWER_TOKENS = 300
_SMALL_BUDGET = 1_024  # the least that Anthropic takes
_LOW = ("none", "minimal", "low")
# These reason unless told otherwise, and take a level. Gemini 2.5 takes only a budget.
_TAKES_A_LEVEL = re.compile(r"gpt-[5-9]|gpt-oss|(^|/)o\d|gemini-[3-9]|claude")
_TAKES_A_BUDGET = re.compile(r"gemini-2\.5")


def lower_effort(agent: AgentFacts) -> str | None:
    """The level or budget to try, if the agent's reasoning is out of proportion and can be turned down."""
    reasoning, answer, model = agent.reasoning_tokens, agent.answer_tokens, agent.model or ""
    if reasoning < max(_LEAST_REASONING_TOKENS, _REASONING_SHARE * (reasoning + answer)):
        return None
    if answer > _SHORT_ANSWER_TOKENS or agent.effort in _LOW or agent.models > 1:
        return None
    if (agent.effort or "").isdecimal() or _TAKES_A_BUDGET.search(model):
        return str(_SMALL_BUDGET) if reasoning > _SMALL_BUDGET else None
    return "low" if agent.effort or _TAKES_A_LEVEL.search(model) else None


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for agent in evidence.main_agents():
        if not (level := lower_effort(agent)):
            continue
        is_budget = level.isdecimal()
        now = f", at effort {agent.effort}" if agent.effort and not is_budget else ""
        yield Remedy.to(
            [agent],
            kind="effort",
            title=f"Let {agent.label} reason less",
            evidence=f"It reasons for {agent.reasoning_tokens:,.0f} tokens to write {agent.answer_tokens:,.0f}{now}",
            change=f"Set its thinking budget to {level}"
            if is_budget
            else f"Set its reasoning effort to {level}",
            setting=settings.setting_for(
                agent, settings.THINKING_BUDGET if is_budget else settings.EFFORT, level
            ),
            risk="A short answer can still be a hard one",
            changes=Changes(effort={agent.name: level}),
        )
