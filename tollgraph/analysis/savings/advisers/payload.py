"""An agent that is sent everything that earlier agents wrote."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("payload"):
        needed = evidence.sample.value(sql("analysis/savings/advisers/payload"), **edge.ends._asdict())
        cap = int(float(f"{needed:.2g}"))
        yield Remedy.of(
            finding,
            title=f"Send {edge.callee} less",
            evidence=f"{edge.first_input_tokens or 0:,.0f} tokens in, {edge.payload_growth:.1f}× the entry size",
            change=f"Pass only the request and the results that {edge.caller} was given; cap at {cap:,} tokens",
            risk=f"{edge.callee} may miss a detail",
            changes=Changes(cap_payload={edge.ends.option: cap}),
        )
