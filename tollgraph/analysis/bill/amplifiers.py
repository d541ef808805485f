"""The figures of an edge that multiply its cost, and their words in findings, tables, diagrams and diffs."""

from typing import Literal, NamedTuple

from tollgraph.analysis.bill.graph import EdgeFigures


class Amplifier(NamedTuple):
    figure: str  # an attribute of EdgeFigures
    unit: Literal["share", "times", "count"]
    sentence: str
    short: str  # for a diagram
    notable_from: float = 0


# By the cause that each feeds.
AMPLIFIERS = {
    "escalation": Amplifier("escalation_rate", "share", "escalates in {} of runs", "escalates {}"),
    "loops": Amplifier("loop_rate", "share", "{} of handoffs loop", "loops {}"),
    "payload": Amplifier("payload_growth", "times", "starts at {} the entry size", "payload {}", 1.5),
    "fan_out": Amplifier("fan_out", "count", "one of {} branches", "fan-out {}", 1.5),
    "retries": Amplifier("rerun_rate", "share", "{} of runs fail and are run again", "re-runs {}"),
}
_REPEATS = Amplifier("loop_rate", "share", "{} of handoffs are repeats", "repeats {}")
_CLARIFICATIONS = Amplifier("loop_rate", "share", "{} of handoffs are clarifications", "clarifies {}")
_FAILURES = Amplifier("failed_share", "share", "{} of attempts fail", "fails {}")


def amplifier_of(edge: EdgeFigures, cause: str) -> Amplifier:
    if cause == "loops":
        return _CLARIFICATIONS if edge.clarifications == edge.loops else _REPEATS
    if cause == "retries" and not edge.rerun_rate and (edge.retry_rate or 0) >= 0.05:
        return _FAILURES
    return AMPLIFIERS[cause]
