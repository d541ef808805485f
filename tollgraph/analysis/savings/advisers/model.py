"""An agent on a strong model that only ever gives a label, a route or a verdict."""

import re
from collections.abc import Iterator

from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.advisers.effort import lower_effort
from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql

# The longest mean answer that counts as a label, by the model's tier.
_LABEL_TOKENS = {"mid": 40, "frontier": 80}
_FITS_A_SMALL_MODEL_TOKENS = 32_000
_SMALL_SIBLINGS = [
    (r"^claude-.*", "claude-haiku-4-5"),
    (r"^(gpt-4o|gpt-4\.1)($|-20).*", r"\1-mini"),
    (r"^gpt-4($|-).*", "gpt-4.1-mini"),
    (r"^gpt-5(\.[12])?($|-).*", "gpt-5-mini"),
    (r"^gpt-[5-9].*", "gpt-5.4-mini"),
    (r"^o[13]($|-).*", "o4-mini"),
    (r"^(gemini-[\d.]+)-pro(-preview)?.*", r"\1-flash\2"),
]


def _smaller_models(evidence: Evidence, agent: AgentFacts) -> Iterator[str]:
    """Of the same provider. One that the app already uses comes first."""
    for other in evidence.agents.values():
        if other.tier == "fast" and other.model and other.provider == agent.provider:
            yield other.model
    for pattern, sibling in _SMALL_SIBLINGS:
        if found := re.match(pattern, agent.model or ""):
            yield found.expand(sibling)
            return


def _gives_labels(evidence: Evidence, agent: AgentFacts) -> bool:
    return (
        agent.answer_tokens <= _LABEL_TOKENS.get(agent.tier or "", -1)
        and agent.models == 1
        and agent.follow_up_share < 0.1
        and agent.largest_input_tokens <= _FITS_A_SMALL_MODEL_TOKENS
        and evidence.sample.value(sql("analysis/savings/advisers/model"), agent=agent.name)
    )


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for agent in evidence.main_agents():
        # Less reasoning is the smaller step, and the one to try first.
        if lower_effort(agent) or not _gives_labels(evidence, agent):
            continue
        for model in _smaller_models(evidence, agent):
            changes = Changes(move={agent.name: model})
            if evidence.saving_usd(changes) >= agent.cost_usd / 3:
                yield Remedy.to(
                    [agent],
                    kind="model",
                    title=f"Move {agent.label} to a smaller model",
                    evidence=f"It uses {agent.model} for answers of {agent.answer_tokens:,.0f} tokens",
                    change=f"Use {model}",
                    setting=settings.setting_for(agent, settings.MODEL, model),
                    risk="A wrong choice here can spoil all that follows it",
                    changes=changes,
                )
                break
