"""The graph as a Mermaid flowchart."""

import re

from tollgraph.reports.diagrams.diagram import COLOURS, Diagram

# Everything in ASCII that could be syntax, Markdown, maths, an icon or HTML, and the marks of Mermaid's own escapes.
_SPECIAL = re.compile(r"""[!"#$&'*:;<=>@\[\\\]^_`{|}~ﬂ°¶ß]|%(?=%)|^[-+]|(?<=\d)[.)](?= )""")


def _label(lines: list[str]) -> str:
    escaped = (_SPECIAL.sub(lambda found: f"#{ord(found[0])};", line) for line in lines)
    return f'"{"<br>".join(escaped)}"'


def to_mermaid(diagram: Diagram) -> str:
    lines = [f"%% {diagram.caption}"]
    for box in diagram.boxes:
        shape = "([{}])" if box.kind == "user" else "({})"
        lines.append(f"{box.id}{shape.format(_label(box.lines))}:::{box.kind}")
    for arrow in diagram.arrows:
        line = "-.->" if arrow.kind in ("loop", "stub") else "-->"
        label = f"|{_label(arrow.lines)}|" if arrow.lines else ""
        lines.append(f"{arrow.tail} {line}{label} {arrow.head}")
    lines += [
        f"linkStyle {i} stroke:#8590a2,stroke-width:{arrow.width:g}px"
        for i, arrow in enumerate(diagram.arrows)
    ]
    for kind in dict.fromkeys(box.kind for box in diagram.boxes):
        fill, outline = COLOURS[kind]
        lines.append(f"classDef {kind} fill:{fill},stroke:{outline},color:#171c26")
    return "flowchart TB\n" + "".join(f"    {line}\n" for line in lines)
