"""The causes into which every dollar is split.

To add one, add its row here and its rule to profiles/build/14_causes.sql. Columns, JSON keys, words and
colours follow from the row.
"""

from typing import NamedTuple


class Cause(NamedTuple):
    label: str
    meaning: str  # a few words, beside its figure
    definition: str  # a sentence or two, for the glossary
    colour: str
    takes_whole_calls: bool = False  # and not a part of each call


# A caller that always starts this many agents side by side has a fixed fan-out.
FAN_OUT_AGENTS = 3

CAUSES = {
    "core": Cause(
        "core", "one path through the graph", "What one average path through the graph costs.", "#8590a2"
    ),
    "fan_out": Cause(
        "fan-out",
        "extra branches",
        "How many runs a caller starts. As a cause, the branches beyond one.",
        "#3b7be0",
    ),
    "payload": Cause(
        "payload",
        "rereading upstream state",
        "Input inherited from upstream. Its growth is a run's first input over the request's.",
        "#17a08a",
    ),
    "context": Cause(
        "context", "an agent's own history", "An agent rereading its own growing history.", "#8aa82b"
    ),
    "escalation": Cause(
        "escalation",
        "moving up a tier",
        "Moving to a dearer model. The rate is the share of runs that do.",
        "#9d5bd2",
        takes_whole_calls=True,
    ),
    "loops": Cause(
        "loops",
        "asking again",
        "Asking the same agent again. The rate is the share of handoffs that do.",
        "#e2673f",
        takes_whole_calls=True,
    ),
    "retries": Cause(
        "retries",
        "failed attempts and runs",
        "A failed attempt, or a run started again. The rate is failed attempts per call.",
        "#cf9a12",
        takes_whole_calls=True,
    ),
}
