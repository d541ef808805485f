"""Work that nobody waits for, at the price of work that somebody does."""

from collections import defaultdict
from collections.abc import Iterator

from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.analysis.savings.remedy import Evidence, Remedy, named
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Row

_NEARLY_ALL = 0.95
_FEWEST_DAYS = 3
_WORDS = {
    "flex": ("Ask for the flex tier, with a longer timeout", "Calls are slower, and some must be sent again"),
    "batch": ("Send its calls through the batch API", "An answer can take up to a day"),
}


def _why_nobody_waits(evidence: Evidence, agent: AgentFacts, signs: Row) -> str | None:
    known = evidence.profile.config.agents.get(agent.name)
    if known and known.can_wait is not None:
        return "The config says that this work can wait" if known.can_wait else None
    if signs["has_reader"]:
        return None
    if signs["beside_slow_share"] >= _NEARLY_ALL:
        return "These requests already wait for other calls on a slower tier"
    if signs["scheduled_share"] >= _NEARLY_ALL and signs["days"] >= _FEWEST_DAYS:
        return (
            "These requests come at the same time each day, with no user and no stream, like a scheduled job"
        )
    return None


def _tier(evidence: Evidence, agent: AgentFacts) -> str | None:
    # In a tool loop or a chain of agents, every step would wait for a batch of its own.
    stands_alone = agent.follow_up_share == 0 and len(evidence.agents) == 1
    for tier in ("flex", "batch") if stands_alone else ("flex",):
        if evidence.saving_usd(Changes(service_tier={agent.name: tier})) > 0:
            return tier
    return None


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    signs = {
        row["agent"]: row for row in evidence.profile.rows(sql("analysis/savings/advisers/service_tier"))
    }
    alike = defaultdict(list)
    for agent in evidence.main_agents():
        why = _why_nobody_waits(evidence, agent, signs[agent.name]) if agent.name in signs else None
        if why and (tier := _tier(evidence, agent)):
            alike[tier, why].append(agent)
    for (tier, why), agents in alike.items():
        change, risk = _WORDS[tier]
        yield Remedy.to(
            agents,
            kind="service_tier",
            certain=True,
            title=f"Run {named(agents)} at {tier} prices",
            evidence=why,
            change=change,
            setting=settings.setting_for(agents[0], settings.FLEX if tier == "flex" else settings.BATCH),
            risk=risk,
            changes=Changes(service_tier={agent.name: tier for agent in agents}),
            needs_code=tier == "batch",
        )
