"""Two agents that go back and forth, because the first handoff lacked something."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Row

_NEARLY_ALWAYS = 0.9
_QUESTION_SIZE = 0.7


def _look_like_questions(loops: Row) -> bool:
    """A set number of rounds is the app's choice. So are subtasks and reviews, whose every turn is a full answer."""
    return bool(loops["usual_share"] < _NEARLY_ALWAYS and (loops["asking_size"] or 1) < _QUESTION_SIZE)


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for finding, edge in evidence.found("loops"):
        loops = evidence.sample.row(sql("analysis/savings/advisers/loops"), **edge.ends._asdict())
        if loops["declared_share"] > 0.5:
            seen, risk = "declared as clarifications", "The first handoff grows"
        elif loops["usual_share"] is not None and _look_like_questions(loops):
            seen = "each after a short answer, as if to a question"
            risk = 'If they are subtasks or reviews, this saves nothing: declare purpose="subtask"'
        else:
            continue
        yield Remedy.of(
            finding,
            is_bound=True,
            title=f"Spare {edge.caller} and {edge.callee} their questions",
            evidence=f"{finding.evidence}, {seen}",
            change="Send what is asked for the first time, and hold the handoff to a contract",
            place=evidence.place_of(edge.caller),
            risk=risk,
            changes=Changes(remove_loops={edge.ends.option: 1}),
        )
