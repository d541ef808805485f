"""The graph as SVG: a file of its own, or an element of the page."""

import math
import re
from importlib import resources

from markupsafe import Markup

from tollgraph.model.edge import Edge
from tollgraph.reports.diagrams.diagram import COLOURS, Arrow, Box, Diagram
from tollgraph.reports.diagrams.layout import LINE_HEIGHT, NOTE_SIZE, Area, Layout, Route, lay_out
from tollgraph.reports.diagrams.text import shorten, width_of

_CAPTION_HEIGHT = 28
_JOIN = Markup("")


def stylesheet() -> str:
    kinds = "".join(
        f".graph .{kind} rect {{ fill: var(--{kind}-fill, {fill}); stroke: var(--{kind}, {line}); }}\n"
        for kind, (fill, line) in COLOURS.items()
    )
    return (resources.files(__package__) / "graph.css").read_text(encoding="utf-8") + kinds


def _rectangle(area: Area, radius: float) -> Markup:
    left, top = area.centre.x - area.width / 2, area.centre.y - area.height / 2
    shape = Markup('<rect x="{:g}" y="{:g}" width="{:g}" height="{:g}" rx="{:g}"/>')
    return shape.format(left, top, area.width, area.height, radius)


def _lines(lines: list[str], area: Area, *, flush_left: bool = False) -> Markup:
    first = area.centre.y - LINE_HEIGHT * (len(lines) - 1) / 2 + 4
    x = area.centre.x - (area.width / 2 - 4 if flush_left else 0)
    text = Markup(
        '<text class="left" x="{:g}" y="{:g}">{}</text>'
        if flush_left
        else '<text x="{:g}" y="{:g}">{}</text>'
    )
    return _JOIN.join(text.format(x, first + LINE_HEIGHT * i, line) for i, line in enumerate(lines))


def _box(box: Box, area: Area) -> Markup:
    shape = _rectangle(area, area.height / 2 if box.kind == "user" else 7)
    group = Markup('<g class="box {}"><title>{}</title>{}{}</g>\n')
    return group.format(box.kind, shorten(box.name, 300), shape, _lines(box.lines, area))


def _head(route: Route, width: float) -> str:
    base, tip = route.curve[-1], route.tip
    scale = (width / 2 + 3.5) / (math.dist(base, tip) or 1)
    dx, dy = (tip.y - base.y) * scale, (base.x - tip.x) * scale
    corners = tip, (base.x + dx, base.y + dy), (base.x - dx, base.y - dy)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)


def _arrow(arrow: Arrow, route: Route, name: str, downwards: bool, selectable: bool) -> Markup:
    start, *rest = (f"{x:g},{y:g}" for x, y in route.curve)
    curve = f"M{start}C{' '.join(rest)}"
    parts = Markup('<path d="{}" stroke-width="{:g}"/><polygon points="{}"/>').format(
        curve, arrow.width, _head(route, arrow.width)
    )
    if route.label:
        # Going down, dot puts a label to the right of its edge, so the text starts on that side.
        parts += _rectangle(route.label, 4) + _lines(arrow.lines, route.label, flush_left=downwards)
    attributes = _JOIN
    if selectable and arrow.edge is not None:
        parts += Markup('<path class="reach" d="{}"/>').format(curve)
        attributes = Markup(' data-edge="{}"').format(arrow.edge)
        if arrow.kind != "loop":
            label = f"{name}: {', '.join(arrow.lines)}"
            attributes += Markup(' tabindex="0" role="button" aria-label="{}"').format(label)
    group = Markup('<g class="arrow {}"{}><title>{}</title>{}</g>\n')
    return group.format(arrow.kind, attributes, name, parts)


def shapes(layout: Layout, *, selectable: bool = False) -> Markup:
    names = {box.id: box.lines[0] for box, _ in layout.boxes}
    arrows = (
        _arrow(arrow, route, Edge(names[arrow.tail], names[arrow.head]).label, layout.downwards, selectable)
        for arrow, route in layout.arrows
    )
    return _JOIN.join([*arrows, *(_box(box, area) for box, area in layout.boxes)])


def to_svg(diagram: Diagram) -> str:
    layout = lay_out(diagram)
    width = max(layout.width, math.ceil(width_of(diagram.caption, NOTE_SIZE)))
    document = Markup(
        '<svg xmlns="http://www.w3.org/2000/svg" class="graph" role="img" width="{width}" height="{height}" '
        'viewBox="0 0 {width} {height}">\n<title>What each handoff between agents costs</title>\n'
        '<style>\n{style}</style>\n<rect width="100%" height="100%" rx="8" fill="#fff"/>\n'
        '<g transform="translate({shift:g})">\n{shapes}</g>\n'
        '<text class="caption" x="{middle:g}" y="{baseline}">{caption}</text>\n</svg>\n'
    )
    return document.format(
        width=width,
        height=layout.height + _CAPTION_HEIGHT,
        style=Markup(_without_variables(stylesheet())),
        shift=(width - layout.width) / 2,
        shapes=shapes(layout),
        middle=width / 2,
        baseline=layout.height + NOTE_SIZE,
        caption=diagram.caption,
    )


def _without_variables(css: str) -> str:
    """Office suites and drawing programs do not know var()."""
    return re.sub(r"var\(--[\w-]+, (#\w+)\)", r"\1", css)
