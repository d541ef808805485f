"""A caller that starts the same agents side by side, whatever it is asked."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("fan_out"):
        seen = evidence.sample.row(sql("analysis/savings/advisers/fan_out"), caller=edge.caller)
        if (seen["together"] or 0) < 2:
            continue  # steps that follow one another are a pipeline, and each may need the last
        cap = round(max(seen["fan_out"] - seen["together"] / 2, 1), 1)
        yield Remedy.of(
            finding,
            title="Fan out only as far as needed",
            change=f"Choose among {', '.join(seen['agents'])} per request; priced as if half are skipped",
            risk="A request that needs them all gets part of an answer",
            changes=Changes(cap_fan_out={edge.caller: cap}),
        )
