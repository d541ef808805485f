"""What every diagram of the graph says: its boxes, arrows and words, with no positions and no escaping."""

from dataclasses import dataclass
from typing import Literal

from tollgraph.analysis.bill.graph import AgentFigures
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.page.trimmed_graph import Measure, Outline, amount_of, is_floor_of
from tollgraph.model.conventions import UNATTRIBUTED
from tollgraph.reports.diagrams.text import fit
from tollgraph.reports.numbers import at_least, count, money, share_of
from tollgraph.reports.phrases import amplifiers

NAME_SIZE = 14
_NAME_WIDTH = 190
_THINNEST, _THICKEST = 1.25, 13
_FOLDED = "folded"
# Fill and outline, by a box's kind.
COLOURS = {
    "fast": ("#dcf3ec", "#12805f"),
    "mid": ("#dfeafc", "#2a63c4"),
    "frontier": ("#f1e2fa", "#8a3fbf"),
    "unknown": ("#f1f2f4", "#6b7280"),
    "idle": ("#ffffff", "#6b7280"),
    "user": ("#ffffff", "#6b7280"),
    "folded": ("#ffffff", "#6b7280"),
}
WHOLES = {"cost": "the bill", "tokens": "the tokens", "calls": "the calls"}


@dataclass(frozen=True)
class Box:
    id: str
    kind: str
    lines: list[str]
    name: str


@dataclass(frozen=True)
class Arrow:
    """A `loop` is the way back of an edge that repeats. A `stub` leads to or from the folded agents."""

    tail: str
    head: str
    kind: Literal["handoff", "return", "loop", "stub"]
    lines: list[str]
    width: float = _THINNEST
    edge: int | None = None  # its place in the outline


@dataclass(frozen=True)
class Diagram:
    boxes: list[Box]
    arrows: list[Arrow]
    caption: str


def amount(value: float | None, measure: Measure, is_floor: bool = False) -> str:
    if measure == "calls":
        return counted(int(value or 0), "call")
    return at_least(money(value) if measure == "cost" else f"{count(value)} tokens", is_floor, "≥")


def _with_share(value: float | None, is_floor: bool, outline: Outline) -> str:
    parts = amount(value, outline.measure, is_floor), share_of(value, outline.total)
    return " · ".join(filter(None, parts))


def _agent_box(id: str, agent: AgentFigures, outline: Outline) -> Box:
    tiers = sorted(agent.tier_mix, key=lambda tier: -agent.tier_mix[tier])
    words = " + ".join(tiers).replace("unknown", "tier ?") or "no calls"
    lines = [fit(agent.name, NAME_SIZE, _NAME_WIDTH), words]
    if tiers:
        measure = outline.measure
        lines[1] += f" · {amount(amount_of(agent, measure), measure, is_floor_of(agent, measure))}"
    return Box(id, tiers[0] if tiers else "idle", lines, agent.name)


def _arrows(outline: Outline, ids: dict[str, str]) -> list[Arrow]:
    largest = max((amount_of(edge, outline.measure) or 0 for edge in outline.edges), default=0) or 1
    pairs = {(edge.caller, edge.callee) for edge in outline.edges}
    arrows = []
    for index, edge in enumerate(outline.edges):
        if edge.caller == edge.callee == UNATTRIBUTED:
            continue
        tail, head = ids[edge.caller], ids[edge.callee]
        value, notes = amount_of(edge, outline.measure), amplifiers(edge, short=True)
        # Where an edge already leads back, the two make the loop.
        loop = None if (edge.callee, edge.caller) in pairs else notes.pop("loops", None)
        is_return = edge.returns == edge.handoffs > 0
        lines = [
            _with_share(value, is_floor_of(edge, outline.measure), outline),
            *(["returns"] if is_return else []),
            *notes.values(),
        ]
        width = round(max(_THINNEST, _THICKEST * (value or 0) / largest), 2)
        arrows.append(Arrow(tail, head, "return" if is_return else "handoff", lines, width, index))
        if loop:
            arrows.append(Arrow(head, tail, "loop", [loop], 2, index))
    return arrows


def _caption(outline: Outline) -> str:
    whole = WHOLES[outline.measure]
    total = money(outline.total) if outline.measure == "cost" else count(outline.total)
    total = at_least(total, outline.is_floor)
    if len(outline.edges) == outline.all_edges:
        return f"Each edge is as wide as its share of {whole} ({total})."
    return (
        f"{len(outline.agents)} of {outline.all_agents:,} agents and {len(outline.edges)} of "
        f"{outline.all_edges:,} edges are drawn. They hold {share_of(outline.shown, outline.total) or 'none'} "
        f"of {whole} ({total})."
    )


def diagram(outline: Outline) -> Diagram:
    ids = {agent.name: f"a{index}" for index, agent in enumerate(outline.agents)}
    boxes = [_agent_box(ids[agent.name], agent, outline) for agent in outline.agents]
    callers = [edge.caller for edge in outline.edges] + (outline.folded.callers if outline.folded else [])
    for index, name in enumerate(dict.fromkeys(name for name in callers if name not in ids)):
        ids[name] = f"u{index}"
        boxes.insert(index, Box(ids[name], "user", [fit(name, NAME_SIZE, _NAME_WIDTH)], name))
    arrows = _arrows(outline, ids)
    if folded := outline.folded:
        name = counted(folded.agents, "more agent")
        boxes.append(
            Box(_FOLDED, _FOLDED, [name, _with_share(folded.amount, folded.is_floor, outline)], name)
        )
        arrows += [Arrow(ids[caller], _FOLDED, "stub", []) for caller in folded.callers]
        arrows += [Arrow(_FOLDED, ids[callee], "stub", []) for callee in folded.callees]
    return Diagram(boxes, arrows, _caption(outline))
