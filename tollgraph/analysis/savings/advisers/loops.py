"""An agent that is handed to more than once in a request."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("loops"):
        if edge.clarifications == edge.loops:
            title = f"Spare {edge.caller} and {edge.callee} their clarifications"
            change = "Send what is needed the first time, and hold this edge to a contract"
            risk = "The first handoff grows"
        else:
            title = f"Hand to {edge.callee} once, if it can be done"
            change = "If the repeats supply what was missing, send it the first time and add a contract"
            risk = 'If they are subtasks or reviews, this saves nothing: declare purpose="subtask"'
        changes = Changes(remove_loops={edge.ends.option: 1})
        yield Remedy.of(finding, title=title, change=change, risk=risk, changes=changes)
