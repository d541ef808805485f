"""The geometry of the page's charts."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from tollgraph.analysis.baseline.quality import Point
from tollgraph.analysis.history.diff import Diff

_STEPS = 1_000
# The plotting area of the frontier, in its own pixels.
LEFT, RIGHT, TOP, BOTTOM = 46, 384, 20, 226
_LABEL_ROOM = 13


def size(part: float | None, whole: float | None) -> str:
    """The class that sets `--size` to this share. The security policy allows no style attribute."""
    share = part / whole if part and whole else 0
    return f"s{round(min(max(share, 0), 1) * _STEPS)}"


def size_rules() -> str:
    return "".join(f".s{step}{{--size:{step * 100 / _STEPS:g}%}}" for step in range(_STEPS + 1))


def round_up(value: float | None) -> float:
    """The end of an axis: a round figure with a round half."""
    if not value:
        return 1
    unit = 10.0 ** math.floor(math.log10(value))
    return next(
        step * unit for step in (1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10) if step * unit >= value * (1 - 1e-9)
    )


def histogram(counts: Sequence[int]) -> str:
    """A path of bars, each 10 wide, in a box 20 high."""
    tallest = max(counts)
    return "".join(
        f"M{10 * i} 20h9v-{max(1, round(20 * n / tallest))}h-9z" for i, n in enumerate(counts) if n
    )


class Step(NamedTuple):
    part: str
    usd: float
    low: float


def waterfall(change: Diff) -> tuple[list[Step], float, float]:
    """The steps from the old bill to the new, and the axis's ends."""
    parts = sorted(change.change_usd, key=lambda pair: -abs(pair[1]))
    levels = list(itertools.accumulate((usd for _, usd in parts), initial=change.old.cost_usd))
    steps = [Step(*part, min(ends)) for part, ends in zip(parts, itertools.pairwise(levels), strict=True)]
    return steps, min(0, *levels), max(levels)


class Mark(NamedTuple):
    number: int
    point: Point
    x: float
    y: float
    low: float
    high: float
    label: tuple[float, float]


def frontier(points: Sequence[Point]) -> tuple[list[Mark], float]:
    """Each variant with a known cost, numbered as in the table, and the end of the cost axis."""
    most = round_up(1.05 * max(point.cost_per_task_usd or 0 for point in points))
    marks = []
    for number, point in enumerate(points, 1):
        if point.cost_per_task_usd is not None and (rate := point.pass_rate).value is not None:
            x = round(LEFT + (RIGHT - LEFT) * point.cost_per_task_usd / most, 1)
            ends = (rate.value if end is None else end for end in (rate.value, rate.low, rate.high))
            y, low, high = (round(BOTTOM - (BOTTOM - TOP) * share, 1) for share in ends)
            marks.append(Mark(number, point, x, y, low, high, (x, y)))
    taken = [mark.label for mark in marks]
    for index, mark in enumerate(marks):
        beside = (
            (mark.x + side * _LABEL_ROOM, mark.y + _LABEL_ROOM * row) for row in _ROWS for side in (1, -1)
        )
        free = (spot for spot in beside if TOP <= spot[1] <= BOTTOM and _is_clear(spot, taken))
        taken.append(next(free, (mark.x + _LABEL_ROOM, mark.y)))
        marks[index] = mark._replace(label=taken[-1])
    return marks, most


_ROWS = sorted(range(-8, 9), key=abs)


def _is_clear(spot: tuple[float, float], taken: Sequence[tuple[float, float]]) -> bool:
    return all(max(abs(spot[0] - x), abs(spot[1] - y)) >= _LABEL_ROOM - 0.1 for x, y in taken)
