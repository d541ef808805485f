"""The graph in Graphviz's DOT language."""

from tollgraph.reports.diagrams.diagram import COLOURS, Diagram

# Graphviz expands \N and &amp; inside a label.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
_STYLES = {"loop": ' style=dashed color="#b93a26" fontcolor="#b93a26"', "stub": " style=dotted"}


def _label(lines: list[str]) -> str:
    return 'label="' + "\\n".join(line.translate(_ESCAPES) for line in lines) + '"'


def to_dot(diagram: Diagram) -> str:
    lines = [
        f"graph [fontname=Helvetica fontsize=11 {_label([diagram.caption])}]",
        'node [fontname=Helvetica fontsize=12 shape=box style="rounded,filled"]',
        'edge [fontname=Helvetica fontsize=11 color="#8590a2"]',
    ]
    for box in diagram.boxes:
        fill, outline = COLOURS[box.kind]
        lines.append(f'{box.id} [{_label(box.lines)} fillcolor="{fill}" color="{outline}"]')
    for arrow in diagram.arrows:
        style = f"penwidth={arrow.width:g}{_STYLES.get(arrow.kind, '')}"
        lines.append(f"{arrow.tail} -> {arrow.head} [{_label(arrow.lines)} {style}]")
    return "digraph agents {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"
