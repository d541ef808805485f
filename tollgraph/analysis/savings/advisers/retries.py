"""Attempts that fail and are billed."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("retries"):
        if finding.cost_usd:
            yield Remedy.of(
                finding,
                is_bound=True,
                title=f"Stop {edge.callee} failing",
                change="Find why billed attempts fail: a token limit, a schema or a timeout",
                place=evidence.place_of(edge.callee),
                risk="Some failures are the provider's, and will stay",
                changes=Changes(remove_retries={edge.ends.option: 1}),
            )
