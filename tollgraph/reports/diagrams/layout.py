"""Where everything goes, by Graphviz's dot, which comes inside the pygraphviz wheel.

dot gets sizes and never text, so no name can upset it and the result does not depend on this machine's fonts.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

from tollgraph.reports.diagrams.diagram import NAME_SIZE, Arrow, Box, Diagram
from tollgraph.reports.diagrams.text import width_of

NOTE_SIZE = 12
LINE_HEIGHT = 15
# What the page has room for beside an edge's details.
_ROOM = 880
_MARGIN = 12
_POINTS_PER_INCH = 72


class Point(NamedTuple):
    x: float
    y: float


@dataclass(frozen=True)
class Area:
    centre: Point
    width: float
    height: float


@dataclass(frozen=True)
class Route:
    curve: list[Point]  # a start, then three points for each Bézier segment
    tip: Point
    label: Area | None


@dataclass(frozen=True)
class Layout:
    width: int
    height: int
    downwards: bool
    boxes: list[tuple[Box, Area]]
    arrows: list[tuple[Arrow, Route]]


def _box_size(box: Box) -> tuple[int, int]:
    name, *notes = box.lines
    widths = [width_of(name, NAME_SIZE) + 8, *(width_of(note, NOTE_SIZE) for note in notes)]
    return math.ceil(max(widths)) + 16, 32 + LINE_HEIGHT * len(notes)


def _label_size(arrow: Arrow) -> tuple[int, int]:
    width = max(width_of(line, NOTE_SIZE) for line in arrow.lines)
    return math.ceil(width) + 6, LINE_HEIGHT * len(arrow.lines) + 4


def _source(diagram: Diagram, direction: str) -> str:
    lines = [
        f'digraph {{ rankdir={direction} nodesep=0.2 ranksep=0.5 node [shape=box fixedsize=true label=""]'
    ]
    for box in diagram.boxes:
        width, height = (side / _POINTS_PER_INCH for side in _box_size(box))
        lines.append(f"{box.id} [width={width:.3f} height={height:.3f}]")
    for index, arrow in enumerate(diagram.arrows):
        label = ""
        if arrow.lines:
            width, height = _label_size(arrow)
            # A label lies beside its edge. The gap keeps it clear of that edge, and further from the next.
            gap = math.ceil(1.4 * arrow.width) + 2
            width, height = (width + gap, height + 4) if direction == "TB" else (width + 4, height + gap)
            size = f'fixedsize="true" width="{width}" height="{height}"'
            label = f'label=<<table border="0" {size}><tr><td></td></tr></table>>'
        # An arrow that leads back is laid out forwards, so that it cannot turn the graph upside down.
        is_back = arrow.kind in ("loop", "return")
        ends = f"{arrow.head} -> {arrow.tail} [dir=back" if is_back else f"{arrow.tail} -> {arrow.head} ["
        lines.append(f"{ends} id={index} arrowsize={0.8 + arrow.width / 14:.2f} {label}]")
    return "\n".join([*lines, "}"])


def _lay_out(diagram: Diagram, direction: str) -> Layout:
    import pygraphviz

    graph = pygraphviz.AGraph(string=_source(diagram, direction))
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str) -> Point:
        x, y = map(float, text.split(",")[-2:])
        return Point(round(x - left + _MARGIN, 1), round(top - y + _MARGIN, 1))

    def route(arrow: Arrow, spline: str, label: str) -> Route:
        tip, *curve = spline.split()
        points = [point(text) for text in (reversed(curve) if tip.startswith("s") else curve)]
        return Route(points, point(tip), Area(point(label), *_label_size(arrow)) if arrow.lines else None)

    placed = {int(edge.attr["id"]): edge.attr for edge in graph.edges()}
    return Layout(
        math.ceil(right - left) + 2 * _MARGIN,
        math.ceil(top - bottom) + 2 * _MARGIN,
        direction == "TB",
        [(box, Area(point(graph.get_node(box.id).attr["pos"]), *_box_size(box))) for box in diagram.boxes],
        [
            (arrow, route(arrow, placed[index]["pos"], placed[index]["lp"]))
            for index, arrow in enumerate(diagram.arrows)
        ],
    )


def lay_out(diagram: Diagram) -> Layout:
    """Top to bottom, unless left to right needs much less shrinking."""
    down = _lay_out(diagram, "TB")
    if down.width <= _ROOM:
        return down
    across = _lay_out(diagram, "LR")
    return across if across.width < 0.9 * down.width else down
