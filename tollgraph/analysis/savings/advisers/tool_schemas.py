"""Tools whose schemas are sent with every call, and which are never called."""

from collections import defaultdict
from collections.abc import Iterator

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.remedy import FEWEST_CALLS, Evidence, Remedy, in_words, named
from tollgraph.analysis.savings.tool_roles import must_stay_on_offer
from tollgraph.model.changes import UNUSED_TOOLS, Changes

# A few tools that go unused are what any agent keeps for rare cases.
_FEWEST_UNUSED = 5


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    offers = defaultdict(list)
    for offer in evidence.profile.rows("FROM tool_offers ORDER BY name"):
        offers[offer["agent"]].append(offer)
    alike = defaultdict(list)
    for agent in evidence.main_agents():
        never = [offer for offer in offers[agent.name] if offer["is_known"] and not offer["times_called"]]
        spare = [
            o["name"]
            for o in never
            if o["offered_calls"] >= FEWEST_CALLS and not must_stay_on_offer(o["name"])
        ]
        if len(spare) >= _FEWEST_UNUSED:
            alike[tuple(spare)].append((agent, UNUSED_TOOLS if len(spare) == len(never) else ",".join(spare)))
    for names, group in alike.items():
        agents = [agent for agent, _ in group]
        first = agents[0]
        yield Remedy.to(
            agents,
            kind="tool_schemas",
            title=f"Offer {named(agents)} fewer tools",
            evidence=f"{len(names)} of {first.label}'s {len(offers[first.name])} tools were never called in "
            f"{counted(first.requests, 'request')}: {in_words(names)}",
            change="Leave out those that it has no use for, or load them on demand",
            setting=settings.setting_for(first, settings.TOOLS),
            risk="A rarer kind of request may need one of them",
            changes=Changes(hide_tools={agent.name: hidden for agent, hidden in group}),
        )
