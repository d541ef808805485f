"""How an edge's handoffs vary, and which requests show it."""

from collections.abc import Sequence
from typing import Literal

from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.results import Number, Result
from tollgraph.profiles.engine import text_table
from tollgraph.profiles.profile import Profile

BINS = 16
_DRAWN = "handoffs JOIN drawn_edges USING (caller, callee)"
_HISTOGRAMS = f"""
    WITH seen AS (
        UNPIVOT (
            SELECT edge, cost_usd::DOUBLE AS cost_usd, first_input_tokens::DOUBLE AS first_input_tokens,
                   handoff_ns / 1e9 AS duration_s
            FROM {_DRAWN} WHERE owns AND NOT incomplete
        ) ON cost_usd, first_input_tokens, duration_s INTO NAME quantity VALUE value
    ), summary AS (
        SELECT edge, quantity, quantile_cont(value, [0.5, 0.95]) AS quantiles, max(value) AS largest
        FROM seen GROUP BY ALL
    )
    SELECT edge, quantity, quantiles[1] AS p50, quantiles[2] AS p95, largest,
           histogram(least(floor(value / largest * {BINS}), {BINS - 1})::INT) AS bins
    FROM seen JOIN summary USING (edge, quantity)
    WHERE largest > 0
    GROUP BY edge, quantity, quantiles, largest
    ORDER BY quantity = 'duration_s', quantity
"""
_SAMPLES = f"""
    SELECT edge, request_id AS id, trace_id, cost_usd, if(place = requests, 'costliest', 'typical') AS kind
    FROM (
        SELECT edge, request_id, trace_id, sum(cost_usd) AS cost_usd, count(*) OVER (PARTITION BY edge) AS requests,
               row_number() OVER (PARTITION BY edge ORDER BY sum(cost_usd) NULLS FIRST, request_id) AS place
        FROM {_DRAWN} GROUP BY edge, request_id, trace_id
    )
    WHERE place IN (requests, (requests + 1) // 2)
    ORDER BY place
"""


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


class Variation(Result):
    histograms: list[Histogram]
    samples: list[Sample]


def variations(profile: Profile, edges: Sequence[EdgeFigures]) -> list[Variation]:
    """One for each edge, in order."""
    names = [[str(index), edge.caller, edge.callee] for index, edge in enumerate(edges)]
    text_table(profile.connection, "drawn_edges", ["edge", "caller", "callee"], names)
    histograms, samples = profile.rows(_HISTOGRAMS), profile.rows(_SAMPLES)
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
