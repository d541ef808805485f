"""How an edge's handoffs vary, and which requests show it."""

from collections.abc import Sequence
from typing import Literal

from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.results import Number, Result
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

BINS = 16


class Histogram(Result):
    """Handoffs in equal bins from 0 to the largest. Incomplete requests are left out."""

    quantity: Literal["cost_usd", "first_input_tokens", "duration_s"]
    p50: Number
    p95: Number
    largest: Number
    counts: list[int]


class Sample(Result):
    kind: Literal["typical", "costliest"]
    id: str
    link: str | None
    cost_usd: float | None  # on this edge
    is_floor: bool
    request_cost_usd: float | None
    request_is_floor: bool


class Variation(Result):
    histograms: list[Histogram]
    samples: list[Sample]


def variations(profile: Profile, edges: Sequence[EdgeFigures]) -> list[Variation]:
    """One for each edge, in order."""
    names = [[str(index), edge.caller, edge.callee] for index, edge in enumerate(edges)]
    with profile.question() as question:
        question.add_table("drawn_edges", ["edge", "caller", "callee"], names)
        histograms = question.rows(sql("analysis/page/histograms"), bins=BINS)
        samples = question.rows(sql("analysis/page/samples"))
    return [
        Variation(
            histograms=[
                Histogram(**row, counts=[row["bins"].get(place, 0) for place in range(BINS)])
                for row in histograms
                if row["edge"] == edge
            ],
            samples=[
                Sample(**row, link=profile.config.link(row["trace_id"]))
                for row in samples
                if row["edge"] == edge
            ],
        )
        for edge, _, _ in names
    ]
