"""A caller that starts the same agents side by side, though its requests are of different kinds."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy, in_words
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql

_FEWEST_RUNS_IN_A_CLASS = 3


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    required = {name for name, agent in evidence.profile.config.agents.items() if agent.required}
    for finding, edge in evidence.found("fan_out"):
        query = sql("analysis/savings/advisers/fan_out")
        seen = evidence.sample.row(query, caller=edge.caller, fewest=_FEWEST_RUNS_IN_A_CLASS)
        # Steps in a row may each need the last, and with one kind of request, a fixed team is the design.
        if (seen["together"] or 0) < 2 or seen["classes"] < 2:
            continue
        optional = [agent for agent in seen["agents"] or () if agent not in required]
        if len(optional) < 2:
            continue
        yield Remedy.of(
            finding,
            is_bound=True,
            branches=optional,
            title=f"Let {edge.caller} start only the agents that it needs",
            evidence=f"It starts {in_words(optional)} for {seen['classes']} different classes of request",
            change="Choose among them for each request. The figure is for one of them at a time",
            place=evidence.place_of(edge.caller),
            risk="A request that needs them all gets part of an answer",
            changes=Changes(cap_fan_out={edge.caller: max(round(seen["fan_out"] - len(optional) + 1, 1), 1)}),
        )
