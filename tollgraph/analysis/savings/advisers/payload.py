"""An agent that is handed other agents' working notes and tool results, as well as their answers."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql

_SPARE_SHARE = 0.2
# An agent that runs more often works through a list, and each item is what it is there to read.
_MOST_RUNS_PER_REQUEST = 1.5


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("payload"):
        handed = evidence.sample.row(sql("analysis/savings/advisers/payload"), **edge.ends._asdict())
        if not handed["tokens"] or handed["spare"] < _SPARE_SHARE * handed["tokens"]:
            continue
        if handed["runs_per_request"] > _MOST_RUNS_PER_REQUEST and 2 * handed["results"] < handed["spare"]:
            continue
        spare = "tool results" if 2 * handed["results"] > handed["spare"] else "working notes"
        cap = int(-(-handed["needed"] // 100) * 100)
        yield Remedy.of(
            finding,
            is_bound=False,
            title=f"Send {edge.callee} less",
            evidence=f"It starts with {handed['tokens']:,.0f} tokens, of which about {handed['spare']:,.0f} "
            f"can be other agents' {spare}",
            change=f"Pass on the other agents' answers without their {spare}",
            place=evidence.place_of(edge.caller) or evidence.place_of(edge.callee),
            risk=f"{edge.callee} may miss a detail",
            changes=Changes(cap_payload={edge.ends.option: cap}),
        )
