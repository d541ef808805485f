"""An agent whose output nothing reads."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for output in evidence.unused_outputs:
        known = evidence.profile.config.agents.get(output.agent)
        is_leaf = all(edge.caller != output.agent or not edge.delegations for edge in evidence.edges)
        if output.goes_unread and is_leaf and not (known and (known.required or known.auxiliary)):
            yield Remedy(
                kind="discarded",
                title=f"Try doing without {output.agent}",
                caller=next(edge.caller for edge in evidence.edges if edge.callee == output.agent),
                callee=output.agent,
                evidence=f"{output.outputs_discarded:,} of {output.outputs_seen:,} outputs are in no later "
                "prompt, tool call or answer",
                request=output.example_request,
                change="Drop it, or mark it as required in the config",
                place=evidence.place_of(output.agent),
                risk="Code that is not traced may read its output",
                changes=Changes(drop=[output.agent]),
            )
