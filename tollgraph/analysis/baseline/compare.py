"""Variants against a baseline: ratios with intervals, quality, and where the difference comes from."""

import os
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pydantic import Field

from tollgraph.analysis import breakeven_formulas as formulas
from tollgraph.analysis.baseline.outcomes import read_outcomes
from tollgraph.analysis.baseline.pairing import (
    DifferentTools,
    LeftOut,
    PairedTotals,
    Pairing,
    ToolGap,
    combined,
    output_shares,
    ratio,
)
from tollgraph.analysis.baseline.quality import Oracle, Point, Quality
from tollgraph.analysis.baseline.rollouts import RolloutResult, rollout_of
from tollgraph.analysis.baseline.variants import require_variants, variant_names
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Interval, Verdict, verdict
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question

if TYPE_CHECKING:
    from tollgraph.analysis.baseline.scoreboard import Scoreboard

MOST_VARIANTS = 50
_COLUMNS = {"cost": "cost_usd", "latency": "latency_s"}  # in `compared_figures`, where the name differs
_ROUTER = re.compile(r"(?<![a-zA-Z])rout(er?|ing)(?![a-z])|Rout(er?|ing)(?![a-z])")


class Ratio(Interval):
    """A ratio of totals. The means are per task: USD for cost, and seconds for latency."""

    mean: Number | None = None
    baseline_mean: Number | None = None


class Ratios(Result):
    cost: Ratio = Ratio()
    calls: Ratio = Ratio()
    input_tokens: Ratio = Ratio()
    output_tokens: Ratio = Ratio()
    tokens: Ratio = Ratio()
    latency: Ratio = Ratio()
    tool_calls: Ratio = Ratio()
    spawns: Ratio = Ratio()


class VolumePrice(Result):
    """`volume` is the cost ratio with both sides priced on `model`, and `price` is the rest."""

    model: str | None
    volume: Number
    price: Number


class EdgeTax(Result):
    caller: str
    callee: str
    handoffs: int
    median_ms: Number
    wall_time_share: Number | None


class Router(Result):
    agents: list[str]
    cost_share: Number | None


class Variant(Result):
    name: str
    verdict: Verdict = "unknown"
    tasks: int = 0  # where unpaired, the smaller side's requests
    paired: bool = False
    too_few: bool = True
    requests: int = 0
    baseline_requests: int = 0
    ratios: Ratios = Ratios()
    typical_task_ratio: Number | None = None  # the geometric mean of the tasks' cost ratios
    baseline_model: str | None = None
    alpha: Number | None = None
    f: Number | None = None
    r: Number | None = None
    f_star: Number | None = None
    reasoning_share: Number | None = None
    baseline_reasoning_share: Number | None = None
    volume_price: VolumePrice | None = None
    quality: Quality | None = None
    router: Router | None = None
    protocol_tax: list[EdgeTax] = Field(default_factory=list)
    left_out: list[LeftOut] = Field(default_factory=list)
    tool_gap: ToolGap | None = None
    rollout: RolloutResult | None = Field(default=None, description="if it is one, and the baseline is today")


class Comparison(Versioned):
    baseline: str
    variants: list[Variant]
    frontier: list[Point]
    oracle: Oracle | None
    warnings: list[str]


def _ratios(question: Question, sides: PairedTotals, priced: bool) -> Ratios:
    from tollgraph.analysis.baseline.paired_intervals import Sample  # NumPy

    columns = {name: _COLUMNS.get(name, name) for name in Ratios.model_fields if priced or name != "cost"}
    resampled = Sample(question, list(columns.values())).resampled(sides.units)
    return Ratios(
        **{
            name: Ratio(
                **dict(resampled.ratio(column)),
                mean=sides.ours[column] / sides.ours["weight"],
                baseline_mean=sides.theirs[column] / sides.theirs["weight"],
            )
            for name, column in columns.items()
        }
    )


def _typical_task(question: Question) -> float | None:
    typical: float | None = question.value("""
        SELECT exp(avg(ln(ours / theirs))) FROM (
            SELECT sum(cost_usd) FILTER (NOT is_base) AS ours, sum(cost_usd) FILTER (is_base) AS theirs
            FROM compared_figures GROUP BY pair
        ) WHERE ours > 0 AND theirs > 0
    """)
    return typical


def _volume_price(question: Question, pricer: Pricer, cost_ratio: float) -> VolumePrice | None:
    question.run(sql("analysis/baseline/on_strong_model"))
    question.add_prices("strong_call", pricer)
    row = question.row("""
        SELECT min(model) AS model, ratio(sum(usd) FILTER (NOT is_base), sum(usd) FILTER (is_base)) AS volume
        FROM (SELECT *, weight * if(operation = 'chat', rated_usd, cost_usd) AS usd FROM strong_call_priced)
    """)
    return VolumePrice(**row, price=cost_ratio / row["volume"]) if row["volume"] else None


def _router(question: Question, named: Sequence[str]) -> Router | None:
    rows = question.rows("""
        SELECT agent, ratio(sum(weight * cost_usd), sum(sum(weight * cost_usd)) OVER ()) AS share
        FROM compared_call WHERE NOT is_base GROUP BY agent ORDER BY agent
    """)
    routers = [row for row in rows if (row["agent"] in named if named else _ROUTER.search(row["agent"]))]
    shares = [row["share"] for row in routers]
    share = None if None in shares else sum(shares)
    return Router(agents=[row["agent"] for row in routers], cost_share=share) if routers else None


def _protocol_tax(question: Question, sides: PairedTotals) -> list[EdgeTax]:
    rows = question.rows("""
        SELECT caller, callee, count(*) AS handoffs, median(protocol_tax_ns) / 1e6 AS median_ms,
               sum(weight * protocol_tax_ns) / 1e9 AS seconds
        FROM all_handoffs JOIN compared USING (request_key)
        WHERE NOT is_base AND owns AND protocol_tax_ns IS NOT NULL
        GROUP BY ALL ORDER BY seconds DESC, caller, callee
    """)
    return [EdgeTax(**row, wall_time_share=ratio(row["seconds"], sides.ours["latency_s"])) for row in rows]


def _variant(
    name: str, pairing: Pairing, scoreboard: "Scoreboard", routers: Sequence[str], pricer: Pricer
) -> Variant:
    known: dict[str, Any] = {"left_out": pairing.left_out(), "tool_gap": pairing.tool_gap()}
    if not pairing.measured:
        return Variant(name=name, **known)
    question, sides = pairing.question, combined(pairing.measured.values())
    ours, theirs = sides.ours, sides.theirs
    priced, too_few = not ours["unpriced_calls"] + theirs["unpriced_calls"], sides.units < FEWEST_TASKS
    ratios = _ratios(question, sides, priced)
    alpha, f, r = output_shares(sides)
    return Variant(
        **known,
        name=name,
        verdict="unknown" if too_few else verdict(ratios.cost.low, ratios.cost.high),
        tasks=sides.units,
        paired=sides.paired,
        too_few=too_few,
        requests=int(ours["requests"]),
        baseline_requests=int(theirs["requests"]),
        ratios=ratios,
        typical_task_ratio=_typical_task(question) if priced and sides.paired else None,
        baseline_model=sides.model,
        alpha=alpha,
        f=f,
        r=r,
        f_star=None if alpha is None else formulas.f_star(alpha, r),
        reasoning_share=ratio(ours["reasoning_tokens"], ours["output_tokens"]),
        baseline_reasoning_share=ratio(theirs["reasoning_tokens"], theirs["output_tokens"]),
        volume_price=None
        if ratios.cost.value is None
        else _volume_price(question, pricer, ratios.cost.value),
        quality=scoreboard.add(name, pairing, sides.paired),
        router=_router(question, routers) if priced else None,
        protocol_tax=_protocol_tax(question, sides),
    )


def _chosen(profile: Profile, baseline: str, variants: Sequence[str]) -> list[str]:
    require_variants(profile, baseline, variants)
    names = [name for name in dict.fromkeys(variants or variant_names(profile, baseline)) if name != baseline]
    if not names:
        raise TollgraphError(f"There is nothing to compare {baseline} with. Name or record another variant.")
    if len(names) > MOST_VARIANTS:
        raise TollgraphError(
            f"There are {len(names):,} variants. Name up to {MOST_VARIANTS} after the baseline."
        )
    return names


def compare(
    profile: Profile,
    baseline: str = BASELINE_VARIANT,
    variants: Sequence[str] = (),
    results: str | os.PathLike[str] | None = None,
    *,
    routers: Sequence[str] = (),
    keep_unfair: bool = False,
) -> Comparison:
    """Each variant against the baseline; with none named, all of them.

    `results` is a file of outcomes. `routers` are the agents that only route; by default, those named so.
    `keep_unfair` keeps the pairs whose sides had different domain tools.
    """
    from tollgraph.analysis.baseline.scoreboard import Scoreboard  # NumPy

    if only := profile.filters.variant:
        profile, variants = profile.narrowed(variant=None), [*variants, only]
    if not profile.value("SELECT count(*) FROM all_requests"):
        profile.require_requests()
    names = _chosen(profile, baseline, variants)
    routers = [routers] if isinstance(routers, str) else routers
    agents = [row["agent"] for row in profile.rows("SELECT DISTINCT agent FROM all_calls")] if routers else []
    for agent in set(routers) - set(agents):
        raise TollgraphError(f"No agent named {agent} made a call.{did_you_mean(agent, agents)}")
    outcomes, warnings = ([], []) if results is None else read_outcomes(profile, results, baseline)
    scoreboard, pricer, found = Scoreboard(baseline, outcomes), Pricer(profile.config), []
    for name in names:
        # The sides of a rollout are one app, so tools differ only where the change is to hide them.
        rollout = rollout_of(profile, baseline, name)
        tools: DifferentTools = "note" if keep_unfair or rollout else "leave out"
        # With no prices at all, the other ratios still stand.
        with Pairing(profile, baseline, name, different_tools=tools, unpriced_will_do=True) as pairing:
            variant = _variant(name, pairing, scoreboard, routers, pricer)
        found.append(variant.model_copy(update={"rollout": rollout and rollout.at(variant.ratios.cost)}))
    return Comparison(
        baseline=baseline,
        variants=found,
        frontier=scoreboard.frontier(),
        oracle=scoreboard.oracle(),
        warnings=[*profile.warnings, *warnings],
    )
