"""An agent that is handed other agents' working notes and tool results, as well as their answers."""

from collections import defaultdict
from collections.abc import Iterator

from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.remedy import Evidence, Remedy, in_words
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql

_SPARE_SHARE = 0.2
# An agent that runs more often works through a list, and each item is what it is there to read.
_MOST_RUNS_PER_REQUEST = 1.5


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    # One change in a caller spares all that it hands to.
    alike = defaultdict(list)
    for finding, edge in evidence.found("payload"):
        handed = evidence.sample.row(sql("analysis/savings/advisers/payload"), **edge.ends._asdict())
        if not handed["tokens"] or handed["spare"] < _SPARE_SHARE * handed["tokens"]:
            continue
        if handed["runs_per_request"] > _MOST_RUNS_PER_REQUEST and 2 * handed["results"] < handed["spare"]:
            continue
        spare = "tool results" if 2 * handed["results"] > handed["spare"] else "working notes"
        alike[edge.caller, spare].append((finding, edge, handed))
    for (caller, spare), group in alike.items():
        finding, first, handed = group[0]
        callees = in_words([edge.callee for _, edge, _ in group])
        caps = {edge.ends.option: int(-(-own["needed"] // 100) * 100) for _, edge, own in group}
        sender = evidence.agents.get(caller)
        yield Remedy.of(
            finding,
            is_bound=False,
            title=f"Send {callees} less",
            evidence=f"{'The first' if len(group) > 1 else 'It'} starts with {handed['tokens']:,.0f} tokens, "
            f"of which about {handed['spare']:,.0f} can be other agents' {spare}",
            change=f"Pass on the other agents' answers without their {spare}",
            place=evidence.place_of(caller) or evidence.place_of(first.callee),
            setting=settings.setting_for(sender, settings.HANDED_ON)
            if sender and spare == "tool results"
            else None,
            risk=f"{callees} may miss a detail",
            changes=Changes(cap_payload=caps),
        )
