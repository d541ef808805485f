"""Wording that `compare` and `breakeven` share."""

from collections.abc import Sequence

from tollgraph.analysis.baseline.pairing import LeftOut, ToolGap
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Verdict
from tollgraph.model.gaps import GAPS
from tollgraph.reports.numbers import UNKNOWN, number

GRAPH = "the graph"
TOO_FEW = f"A verdict needs at least {FEWEST_TASKS} tasks, or as many requests on each side."


def factor(value: float | None) -> str:
    """A ratio, with the digits to tell it from 1."""
    if value is not None and 0.95 < value < 1.05 and value != 1:
        return f"{value:.3f}"
    return f"{value:.2f}" if value is not None and 1 <= value < 10 else number(value)


def ends(low: float | None, high: float | None, joiner: str = " to ") -> str:
    return UNKNOWN if low is None else f"{factor(low)}{joiner}{factor(high)}"


def sample(units: int, paired: bool) -> str:
    return counted(units, "task") if paired else f"{counted(units, 'request')} on the smaller side"


def answer(
    subject: str, baseline: str, verdict: Verdict, ratio: Sequence[float | None], units: int, paired: bool
) -> str:
    """`ratio` is the cost ratio and its two ends."""
    value, low, high = ratio
    interval = "" if low is None else f"95% interval {ends(low, high)}; "
    size = f"{factor(value)}× {baseline} ({interval}{sample(units, paired)})"
    if verdict == "unknown":
        return f"Too few {'tasks' if paired else 'requests'} to conclude: {subject} cost {size}."
    if verdict == "too close to call":
        return f"It is too close to call: {subject} costs {size}."
    return f"{'The graph' if subject == GRAPH else subject} is {verdict}: {size}."


def left_out(rows: Sequence[LeftOut]) -> list[str]:
    return [
        f"{counted(row.requests, 'request')}{' of ' + counted(row.tasks, 'task') if row.tasks else ''} left out: "
        f"{GAPS[row.reason].reason}."
        for row in rows
    ]


def fixes(rows: Sequence[LeftOut]) -> list[str]:
    return list(dict.fromkeys(GAPS[row.reason].fix for row in rows))


def tool_gap(gap: ToolGap, baseline: str, variant: str) -> str:
    sides = ((baseline, gap.baseline_lacks), (variant, gap.variant_lacks))
    lacks = "; ".join(f"{name} lacks {', '.join(tools)}" for name, tools in sides if tools)
    return f"In {counted(gap.pairs, 'pair')}, {lacks}."
