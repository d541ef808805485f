"""The report: everything that one look at a graph's bill needs."""

from collections.abc import Sequence
from typing import Any

from tollgraph.analysis.baseline.amplification import Amplification, amplifications_of
from tollgraph.analysis.baseline.pairing import Pairing
from tollgraph.analysis.bill import graph
from tollgraph.analysis.bill.fees import Fee, fees
from tollgraph.analysis.bill.findings import Finding, findings
from tollgraph.analysis.bill.footprint import Footprint, footprint
from tollgraph.analysis.bill.groups import Grouping, group, suggested_keys
from tollgraph.analysis.bill.runaways import Runaway, runaways
from tollgraph.analysis.budgets.violations import ContractResult, contract_results
from tollgraph.analysis.cache.misses import CacheMiss, CacheUse, cache_use
from tollgraph.analysis.content.origins import state_flow
from tollgraph.analysis.content.paid_for import Content, PaidFor, content_bill
from tollgraph.analysis.content.results import StateFlow
from tollgraph.analysis.gaps import gaps, lone_calls
from tollgraph.analysis.results import Causes, Figures, Number, Period, Result, Spread, Versioned, period_of
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES
from tollgraph.profiles.profile import Profile


class Totals(Figures):
    """Means and percentiles are over complete requests."""

    requests: int
    incomplete_requests: int
    cost_per_request_usd: Spread
    calls_per_request: Spread
    tokens_per_request: Spread
    latency_s: Spread  # without time spent waiting for a person
    human_wait_s: Number


class RequestClass(Totals):
    name: str
    causes: Causes
    amplification: Amplification


class BaselineFigures(Amplification):
    """The overall amplification, and what measured baselines cost. That is not in the totals."""

    measured_requests: int
    measured_cost_usd: float | None


class TierShare(Figures):
    name: str


class Scaled(Result):
    """An estimate of all traffic, from sampled traces whose rate is known."""

    requests: Number
    calls: Number
    cost_usd: Number | None


class Report(Versioned):
    period: Period | None
    totals: Totals
    monthly_cost_usd: Number | None
    scaled: Scaled | None
    baseline: BaselineFigures
    causes: Causes
    payload_is_bound: bool
    requests_are_split: bool  # most calls arrived as requests of their own
    percentiles_are_approximate: bool = False  # those of edges and agents, in a large store
    content: list[Content]
    paid_for: list[PaidFor]
    classes: list[RequestClass]
    edges: list[graph.EdgeFigures]
    agents: list[graph.AgentFigures]
    cache: CacheUse
    cache_misses: list[CacheMiss]
    findings: list[Finding]
    runaways: list[Runaway]
    tiers: list[TierShare]
    fees: list[Fee]  # these are in the totals
    paths: list[graph.Path]
    deliveries: list[graph.Delivery]
    flow: StateFlow
    contracts: list[ContractResult]
    footprint: Footprint | None
    grouping: Grouping | None
    suggested_keys: list[str]
    warnings: list[str]


_TOTALS = f"""
    count(*) AS requests, count(*) FILTER (incomplete) AS incomplete_requests,
    spread(r.cost_usd, NOT incomplete) AS cost_per_request_usd, spread(r.calls, NOT incomplete) AS calls_per_request,
    spread(r.input_tokens + r.output_tokens, NOT incomplete) AS tokens_per_request,
    spread(greatest(end_ns - start_ns - human_wait_ns, 0) / 1e9, NOT incomplete) AS latency_s,
    coalesce(sum(human_wait_ns), 0) / 1e9 AS human_wait_s, {FIGURES}, {CAUSE_SUMS}
"""


def scaled_up(profile: Profile) -> Scaled:
    return Scaled(
        **profile.row("""
            SELECT sum(weight) AS requests, sum(weight * calls) AS calls, sum(weight * cost_usd) AS cost_usd
            FROM (SELECT coalesce(sample_weight, 1) AS weight, * FROM requests)
        """)
    )


def _details(profile: Profile) -> dict[str, Any]:
    tiers = profile.rows(f"""
        FROM (SELECT coalesce(tier, 'unknown') AS name, {FIGURES} FROM call_sums GROUP BY tier)
        ORDER BY cost_usd DESC NULLS LAST, calls DESC, name
    """)
    return {
        "agents": graph.agents(profile),
        "tiers": [TierShare(**row) for row in tiers],
        "fees": fees(profile),
        "paths": graph.commonest_paths(profile),
        "deliveries": graph.deliveries(profile),
        "flow": state_flow(profile),
    }


def _no_details() -> dict[str, Any]:
    lists = ("agents", "tiers", "fees", "paths", "deliveries")
    return {**{name: [] for name in lists}, "flow": StateFlow.model_construct()}


def build_report(profile: Profile, by: str | Sequence[str] | None = None, *, details: bool = True) -> Report:
    """The details take a quarter of the time, and the report's first screen shows none of them."""
    whole, *classes = profile.rows(f"""
        FROM (
            SELECT class AS name, {_TOTALS}, coalesce(bool_or(payload_is_bound), false) AS payload_is_bound,
                   bool_or(class_is_declared) AS has_classes, bool_or(sample_weight > 1) AS is_sampled
            FROM requests r GROUP BY ROLLUP (class)
        )
        ORDER BY name IS NOT NULL, cost_usd DESC NULLS LAST, name
    """)
    totals = Totals(**whole)
    with Pairing.of_bill(profile) as pairing:
        (overall, by_class), measured = amplifications_of(pairing), pairing.baseline_figures()
    period, edges = period_of(profile), graph.edges(profile)
    cache, misses = cache_use(profile)
    return Report(
        period=period,
        totals=totals,
        monthly_cost_usd=period.monthly(totals.cost_usd) if period else None,
        scaled=scaled_up(profile) if whole["is_sampled"] else None,
        baseline=BaselineFigures(
            **dict(overall), measured_requests=measured["requests"], measured_cost_usd=measured["cost_usd"]
        ),
        causes=Causes.of(whole),
        payload_is_bound=whole["payload_is_bound"],
        requests_are_split=0 < totals.requests <= 2 * lone_calls(profile),
        percentiles_are_approximate=profile.has_binned_percentiles,
        **content_bill(profile)._asdict(),
        classes=[
            RequestClass(
                **row, causes=Causes.of(row), amplification=by_class.get(row["name"], Amplification())
            )
            for row in classes
        ],
        edges=edges,
        cache=cache,
        cache_misses=misses,
        findings=findings(profile),
        runaways=runaways(profile),
        **(_details(profile) if details else _no_details()),
        contracts=contract_results(profile),
        footprint=footprint(profile),
        grouping=group(profile, by) if by else None,
        suggested_keys=suggested_keys(profile) if totals.requests > 1 and not whole["has_classes"] else [],
        warnings=[*profile.warnings, *map(str, gaps(profile))],
    )
