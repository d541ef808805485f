"""An agent that rereads its own history at the full price."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("context"):
        yield Remedy.of(
            finding,
            title=f"Cache {edge.callee}'s history",
            change="Only append to its messages, and mark the last one for caching",
            risk="Cache writes cost more than plain input, so short runs lose",
            changes=Changes(cache_history=[edge.callee]),
        )
