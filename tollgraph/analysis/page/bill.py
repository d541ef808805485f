"""The parts of a report that one view of the page shows."""

from typing import NamedTuple, Self

from tollgraph.analysis.baseline.amplification import amplifications_of
from tollgraph.analysis.baseline.pairing import Pairing
from tollgraph.analysis.bill import graph
from tollgraph.analysis.bill.report import BaselineFigures, Report, RequestClass, Scaled, Totals, scaled_up
from tollgraph.analysis.bill.runaways import Runaway, runaways
from tollgraph.analysis.budgets.violations import ContractResult, contract_results
from tollgraph.analysis.cache.misses import CacheMiss, CacheUse, cache_use
from tollgraph.analysis.content.origins import flow_with
from tollgraph.analysis.content.paid_for import PaidFor, content_bill
from tollgraph.analysis.content.results import DiscardedOutput, Growth
from tollgraph.analysis.gaps import gaps, lone_calls
from tollgraph.analysis.results import Causes, Period, period_of
from tollgraph.profiles.profile import Profile

_SIGNS = """
    SELECT bool_or(payload_is_bound) IS TRUE AS payload_is_bound, bool_or(sample_weight > 1) AS is_sampled FROM requests
"""


def _baseline(profile: Profile, row: RequestClass, has_baselines: bool) -> BaselineFigures:
    """An estimate needs no other class, so the report has it already."""
    if not has_baselines:
        return BaselineFigures(**dict(row.amplification), measured_requests=0, measured_cost_usd=0)
    with Pairing.of_bill(profile) as pairing:
        (overall, _), measured = amplifications_of(pairing), pairing.baseline_figures()
    return BaselineFigures(
        **dict(overall), measured_requests=measured["requests"], measured_cost_usd=measured["cost_usd"]
    )


class Bill(NamedTuple):
    """Each is as in `Report`, or in its `flow`."""

    period: Period | None
    totals: Totals
    monthly_cost_usd: float | None
    scaled: Scaled | None
    baseline: BaselineFigures
    causes: Causes
    payload_is_bound: bool
    requests_are_split: bool
    paid_for: list[PaidFor]
    cache: CacheUse
    cache_misses: list[CacheMiss]
    edges: list[graph.EdgeFigures]
    agents: list[graph.AgentFigures]
    runaways: list[Runaway]
    discarded: list[DiscardedOutput]
    growth: list[Growth]
    contracts: list[ContractResult]
    warnings: list[str]

    @classmethod
    def of(cls, report: Report) -> Self:
        parts = dict(report.flow) | dict(report)
        return cls(*(parts[field] for field in cls._fields))

    @classmethod
    def of_class(cls, profile: Profile, row: RequestClass, *, has_baselines: bool) -> Self:
        """`profile` is narrowed to the class, and `row` is the class in the whole report."""
        period, signs, (cache, misses) = period_of(profile), profile.row(_SIGNS), cache_use(profile)
        flow = flow_with(profile, "discarded", "growth")
        return cls(
            period=period,
            totals=Totals(**dict(row)),
            monthly_cost_usd=period.monthly(row.cost_usd) if period else None,
            scaled=scaled_up(profile) if signs["is_sampled"] else None,
            baseline=_baseline(profile, row, has_baselines),
            causes=row.causes,
            payload_is_bound=signs["payload_is_bound"],
            requests_are_split=row.requests <= 2 * lone_calls(profile),
            paid_for=content_bill(profile).paid_for,
            cache=cache,
            cache_misses=misses,
            edges=graph.edges(profile),
            agents=graph.agents(profile),
            runaways=runaways(profile),
            discarded=flow.discarded,
            growth=flow.growth,
            contracts=contract_results(profile),
            warnings=[*profile.warnings, *map(str, gaps(profile))],
        )
