"""Paths as folded stacks, the text format that speedscope and flamegraph.pl read."""

from collections.abc import Sequence

from tollgraph.analysis.page.stacks import Stack
from tollgraph.analysis.page.trimmed_graph import Measure, amount_of
from tollgraph.reports.diagrams.text import clean


def to_folded(stacks: Sequence[Stack], measure: Measure) -> str:
    """Viewers want whole numbers, so cost is in millionths of a dollar."""
    lines = []
    for stack in stacks:
        # The format has no escape for its separator, so a full-width semicolon stands in.
        frames = ";".join(clean(agent).replace(";", "；") for agent in stack.agents)
        if weight := round((amount_of(stack, measure) or 0) * (1e6 if measure == "cost" else 1)):
            lines.append(f"{frames} {weight}\n")
    return "".join(lines)
