"""An agent that often does its work again on a stronger model."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("escalation"):
        if not finding.by_design:
            yield Remedy.of(
                finding,
                is_bound=True,
                title=f"Let {edge.callee} escalate less often",
                change="Tighten the test by which it escalates. The figure is for no escalations at all",
                place=evidence.place_of(edge.callee),
                risk="Answers may get worse: watch the pass rate"
                if evidence.profile.value("SELECT count(passed) FROM requests")
                else "Effect on quality unknown: no outcomes are recorded",
                changes=Changes(remove_escalations={edge.ends.option: 1}),
            )
