"""The part of a graph that fits in one picture: its costliest agents and edges, and what that leaves out."""

from collections.abc import Sequence
from typing import Literal

from tollgraph.analysis.bill.graph import AgentFigures, EdgeFigures
from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.page.bill import Bill
from tollgraph.analysis.results import Figures, Result

USER = "(user)"
MOST_AGENTS = 16
MOST_EDGES = 26
# A costly agent brings its callers along, however cheap, unless it takes more than this to reach it.
_MOST_CALLERS = 3
_MOST_STUBS = 3

Measure = Literal["cost", "tokens", "calls"]


class Folded(Result):
    """The agents that are not drawn, and the drawn ones that hand to them and take over from them."""

    agents: int
    amount: float | None
    is_floor: bool
    callers: list[str]
    callees: list[str]


class Outline(Result):
    measure: Measure
    total: float
    shown: float  # what the drawn edges own
    is_floor: bool
    agents: list[AgentFigures]
    edges: list[EdgeFigures]
    all_agents: int
    all_edges: int
    folded: Folded | None


def measure_of(totals: Figures) -> Measure:
    """What sizes stand for: dollars if there are any, else the best that is known."""
    if totals.cost_usd:
        return "cost"
    return "tokens" if totals.input_tokens + totals.output_tokens else "calls"


def amount_of(row: Figures, measure: Measure) -> float | None:
    return {"cost": row.cost_usd, "tokens": row.input_tokens + row.output_tokens, "calls": row.calls}[measure]


def is_floor_of(row: Figures, measure: Measure) -> bool:
    """Whether its amount leaves a call out. A call with no price still has its tokens."""
    return {"cost": row.is_floor, "tokens": row.calls_without_usage > 0, "calls": False}[measure]


def sum_of(rows: Sequence[Figures], measure: Measure) -> float | None:
    """Rows with no calls cost 0, and must not turn a sum of unknown costs into 0."""
    known = sum(amount_of(row, measure) or 0 for row in rows)
    return None if not known and any(amount_of(row, measure) is None for row in rows) else known


def _ways_in(edges: Sequence[EdgeFigures]) -> dict[str, EdgeFigures]:
    """Each agent's costliest edge from another, preferring those that are not only returns."""
    ways: dict[str, EdgeFigures] = {}
    for edge in sorted(edges, key=lambda edge: edge.returns + edge.clarifications >= edge.handoffs):
        if edge.caller != edge.callee:
            ways.setdefault(edge.callee, edge)
    return ways


def _kept_agents(names: Sequence[str], edges: Sequence[EdgeFigures]) -> set[str]:
    kept, ways_in, pairs = {USER}, _ways_in(edges), {(edge.caller, edge.callee) for edge in edges}
    for name in names:
        if not (room := MOST_AGENTS + 1 - len(kept)):
            break
        chain: list[str] = []
        while name not in kept and name not in chain and len(chain) <= _MOST_CALLERS + 1:
            chain.append(name)
            if name not in ways_in or any((caller, name) in pairs for caller in kept):
                break
            name = ways_in[name].caller
        kept.update(chain if len(chain) <= min(room, _MOST_CALLERS + 1) else chain[:1])
    return kept


def outline(report: Report | Bill) -> Outline:
    measure = measure_of(report.totals)
    agents = sorted(report.agents, key=lambda agent: -(amount_of(agent, measure) or 0))
    edges = sorted(report.edges, key=lambda edge: -(amount_of(edge, measure) or 0))
    # A caller that is not traced itself has no row among the agents.
    kept = _kept_agents([*(agent.name for agent in agents), *(edge.caller for edge in edges)], edges)
    inside = [edge for edge in edges if edge.caller in kept and edge.callee in kept]
    ways_in = _ways_in(inside)
    chosen = sorted(inside, key=lambda edge: ways_in.get(edge.callee) is not edge)[:MOST_EDGES]
    drawn = [edge for edge in edges if any(edge is other for other in chosen)]
    folded = None
    if hidden := [agent for agent in agents if agent.name not in kept]:
        leaving = [edge.caller for edge in edges if edge.caller in kept and edge.callee not in kept]
        entering = [edge.callee for edge in edges if edge.caller not in kept and edge.callee in kept]
        folded = Folded(
            agents=len(hidden),
            amount=sum_of(hidden, measure),
            is_floor=any(is_floor_of(agent, measure) for agent in hidden),
            callers=list(dict.fromkeys(leaving))[:_MOST_STUBS],
            callees=[name for name in dict.fromkeys(entering) if name not in ways_in],
        )
    return Outline(
        measure=measure,
        total=amount_of(report.totals, measure) or 0,
        shown=sum_of(drawn, measure) or 0,
        is_floor=is_floor_of(report.totals, measure),
        agents=[agent for agent in agents if agent.name in kept],
        edges=drawn,
        all_agents=len(agents),
        all_edges=len(edges),
        folded=folded,
    )
