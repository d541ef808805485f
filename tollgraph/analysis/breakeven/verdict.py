"""Does the graph beat one strong call, and what would make it?"""

from typing import Any, Literal

from pydantic import Field

from tollgraph.analysis.baseline import pairing
from tollgraph.analysis.baseline.amplification import (
    Amplification,
    estimated_classes,
    measured_amplifications,
    of_totals,
)
from tollgraph.analysis.baseline.pairing import LeftOut, Sides, ToolGap, ratio
from tollgraph.analysis.baseline.variants import require_variants, variant_names
from tollgraph.analysis.breakeven import formulas
from tollgraph.analysis.breakeven.assumptions import Assumptions, check_range
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Verdict, verdict
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

POOLED = "This pools"


class Bill(Result):
    """Per request. Input includes fees. An estimated baseline reads the request's largest input."""

    input_usd: Number
    output_usd: Number


class ClassVerdict(Amplification):
    name: str
    verdict: Verdict
    f_star: Number | None


class Breakeven(Versioned):
    verdict: Verdict
    baseline_kind: Literal["measured", "estimated"] | None = None  # None from numbers alone
    baseline_model: str | None = None
    paired: bool = False
    tasks: int | None = None  # where unpaired, the smaller side's requests
    too_few: bool = False
    cost_ratio: Number | None = None  # from traces, the observed bill's; None where estimated
    low: Number | None = None
    high: Number | None = None
    alpha: Number | None = None
    f: Number | None = None
    r: Number | None = None
    tax: Number | None = None
    dividend: Number | None = None
    output_cost_ratio: Number | None = None
    model_error: Number | None = None  # output_cost_ratio ÷ cost_ratio − 1
    f_star: Number | None = None
    f_star_low: Number | None = None
    f_star_high: Number | None = None
    feasible: bool | None = None
    graph: Bill | None = None
    baseline: Bill | None = None
    input: formulas.InputForm | None = None
    latency: formulas.Latency | None = None
    misrouting: formulas.Misrouting | None = None
    table: list[formulas.Cell]
    classes: list[ClassVerdict] = Field(default_factory=list)
    left_out: list[LeftOut] = Field(default_factory=list)
    tool_gap: ToolGap | None = None
    warnings: list[str] = Field(default_factory=list)


def _output_model(alpha: float, f: float, r: float | None) -> dict[str, Any]:
    known = {"alpha": alpha, "f": f, "r": r, "tax": alpha - 1}
    known |= {"f_star": formulas.f_star(alpha, r), "feasible": formulas.is_feasible(alpha, r)}
    if r is not None or not f:
        known |= {"dividend": alpha * f * (1 - (r or 0)), "output_cost_ratio": formulas.blend(alpha, f, r)}
    return known


def breakeven_from_numbers(alpha: float, f: float, r: float, **assumed: float | None) -> Breakeven:
    """`assumed` may have rho, alpha_in, f_in and r_in (input); w and theta (latency); q and kappa (misrouting)."""
    check_range("alpha", alpha)
    check_range("f", f)
    given = Assumptions(r=r, **assumed)
    given.require_for_numbers()
    known = _output_model(alpha, f, r)
    cost, price = known["output_cost_ratio"], r
    if given.q is not None:
        known["misrouting"] = wrong = formulas.misrouting(alpha, f, r, given.q, given.kappa, observed=False)
        cost, price = wrong.output_cost_ratio, r + wrong.q * (wrong.kappa - r)
    if given.rho is not None and given.alpha_in is not None:
        shares = (f if given.f_in is None else given.f_in), (r if given.r_in is None else given.r_in)
        known["input"] = form = formulas.with_input(alpha, f, price, given.rho, given.alpha_in, *shares)
        cost = form.cost_ratio
    if given.w is not None:
        known["latency"] = formulas.latency(alpha, f, given.w, given.theta or 0)
    return Breakeven(**known, verdict=verdict(cost, cost), cost_ratio=cost, table=formulas.table(alpha, r))


def _bill(side: dict[str, float]) -> Bill:
    read, written = side["cost_usd"] - side["output_usd"], side["output_usd"]
    return Bill(input_usd=max(read, 0) / side["weight"], output_usd=written / side["weight"])


def _input_form(sides: Sides, alpha: float, f: float, r: float | None) -> formulas.InputForm | None:
    ours, theirs = sides.ours, sides.theirs
    their_usd = theirs["cost_usd"] - theirs["output_usd"]
    if their_usd <= 0 or not (theirs["input_tokens"] and ours["input_tokens"]):
        return None
    other_price = ratio(ours["other_input_usd"], ours["other_input_tokens"])
    return formulas.with_input(
        *(alpha, f, r),
        rho=their_usd / theirs["cost_usd"],
        alpha_in=ours["input_tokens"] / theirs["input_tokens"],
        f_in=ours["other_input_tokens"] / ours["input_tokens"],
        r_in=ratio(other_price, their_usd / theirs["input_tokens"]),
    )


def _latency(sides: Sides, alpha: float, f: float, given: Assumptions) -> formulas.Latency | None:
    """θ is the part of the observed time that writing does not explain."""
    ours, theirs = sides.ours, sides.theirs
    strong = ratio(theirs.get("call_s"), theirs["output_tokens"]) or ratio(
        ours["call_s"] - ours["other_call_s"], ours["output_tokens"] - ours["other_output_tokens"]
    )
    w = ratio(ratio(ours["other_call_s"], ours["other_output_tokens"]), strong) or None
    observed = ratio(ours["latency_s"], theirs.get("latency_s"))
    theta = observed - formulas.blend(alpha, f, w) if observed and (w or not f) else None
    w, theta = (w if given.w is None else given.w), (theta if given.theta is None else given.theta)
    return None if w is None and theta is None else formulas.latency(alpha, f, w, theta and round(theta, 12))


def _misrouting(profile: Profile, sides: Sides, given: Assumptions) -> formulas.Misrouting | None:
    """Escalated calls leave α and f, and come back as q and κ, so that they count once."""
    seen, theirs = profile.row(sql("analysis/breakeven/misrouting")), sides.theirs
    price = ratio(theirs["output_usd"], theirs["output_tokens"])
    r = ratio(ratio(seen["cheap_usd"], seen["cheap_tokens"]), price) if seen["cheap_tokens"] else given.r
    written = sides.ours["output_tokens"] - seen["escalated_tokens"]
    if not price or r is None or written <= 0 or (given.q is None and not seen["misrouted_tokens"]):
        return None
    q, kappa = given.q, given.kappa
    if seen["misrouted_tokens"]:
        q = seen["misrouted_tokens"] / seen["cheap_tokens"] if q is None else q
        kappa = r + seen["escalated_usd"] / price / seen["misrouted_tokens"] if kappa is None else kappa
    alpha, f = written / theirs["output_tokens"], seen["cheap_tokens"] / written
    return formulas.misrouting(alpha, f, r, q or 0, kappa, observed=given.q is None)


def _explained(profile: Profile, sides: Sides, given: Assumptions) -> dict[str, Any]:
    """The formulas, fed from the current pairing."""
    known: dict[str, Any] = {"graph": _bill(sides.ours), "baseline": _bill(sides.theirs)}
    alpha, f, r = pairing.output_shares(sides)
    r = r if f else given.r
    known["table"] = formulas.table(alpha, r)
    if alpha is None or f is None:
        return known
    return known | {
        **_output_model(alpha, f, r),
        "input": _input_form(sides, alpha, f, r),
        "latency": _latency(sides, alpha, f, given),
        "misrouting": _misrouting(profile, sides, given),
    }


def _class_verdict(name: str, found: Amplification, units: int = FEWEST_TASKS) -> ClassVerdict:
    return ClassVerdict(
        **dict(found),
        name=name,
        verdict=verdict(found.low, found.high) if units >= FEWEST_TASKS else "unknown",
        f_star=None if found.alpha is None else formulas.f_star(found.alpha, found.r),
    )


def _measured(profile: Profile, classes: dict[str, Sides], given: Assumptions) -> dict[str, Any]:
    from tollgraph.analysis.baseline.paired_intervals import F_STAR_FIGURES, Units  # NumPy

    sides = pairing.combined(classes.values())
    overall, by_class = measured_amplifications(profile, classes)
    known = _explained(profile, sides, given)
    if known.get("f") and known["r"] is not None and known["r"] < 1:
        ends = Units(profile, F_STAR_FIGURES).resampled(sides).f_star()
        known["f_star_low"], known["f_star_high"] = ends or (None, None)
    if (error := ratio(known.get("output_cost_ratio"), overall.value)) is not None:
        known["model_error"] = round(error - 1, 12)
    answer = _class_verdict("", overall, sides.units).verdict
    return known | {
        "verdict": "dearer" if sides.ours["cost_usd"] and not sides.theirs["cost_usd"] else answer,
        "baseline_kind": "measured",
        "baseline_model": sides.model,
        "paired": sides.paired,
        "tasks": sides.units,
        "too_few": sides.units < FEWEST_TASKS,
        "cost_ratio": overall.value,
        "low": overall.low,
        "high": overall.high,
        "classes": [_class_verdict(name, found, classes[name].units) for name, found in by_class.items()],
        "left_out": pairing.left_out(profile),
        "tool_gap": pairing.tool_gap(profile),
    }


def _estimated(profile: Profile, given: Assumptions) -> dict[str, Any]:
    rows = estimated_classes(profile)
    if not rows:
        raise TollgraphError(
            "No request is complete, with usage and a price for every call and for the baseline's model.\n"
            "`tollgraph report` says what is missing. Or give the figures: --alpha 3 --f 0.7 --r 0.1"
        )
    profile.connection.execute(sql("analysis/baseline/compared_with_estimate"))
    profile.connection.execute(sql("analysis/baseline/paired_totals"))
    classes, overall = pairing.totals(profile), of_totals(rows)
    for row in rows:
        classes[row["class"]].theirs = {
            "weight": row["requests"],
            "cost_usd": float(row["largest_usd"]),
            "output_usd": float(row["single_output_usd"]),
            "output_tokens": row["single_output_tokens"],
            "input_tokens": row["largest_tokens"] - row["single_output_tokens"],
        }
    return _explained(profile, pairing.combined(classes.values()), given) | {
        "verdict": verdict(overall.low, overall.high),
        "baseline_kind": "estimated",
        "baseline_model": overall.baseline_model,
        "low": overall.low,
        "high": overall.high,
        "classes": [_class_verdict(row["class"], of_totals([row])) for row in rows],
    }


def breakeven(profile: Profile, baseline: str = BASELINE_VARIANT, **assumed: float | None) -> Breakeven:
    """From traces: over the classes with a measured baseline, or else against the estimated one.

    `assumed` may have w, theta, q and kappa, which outrank what is measured, and r for a graph with f = 0.
    """
    given = Assumptions(**assumed)
    given.require_for_traces()
    profile.require_requests()
    variant, warnings = profile.filters.variant, list(profile.warnings)
    names = variant_names(profile)
    classes = {}
    if baseline != variant and (baseline in names or baseline != BASELINE_VARIANT):
        paired = profile.narrowed(variant=None) if variant else profile
        require_variants(paired, [baseline])
        classes = pairing.pair(paired, baseline, variant, check_tools=True, keep_unfair=True)
        if not classes:
            warnings.append(f"No {baseline} request is usable and shares a task or class with the graph.")
    known = _measured(paired, classes, given) if classes else _estimated(profile, given)
    if len(pooled := [name for name in names if name not in (baseline, BASELINE_VARIANT)]) > 1:
        warnings.append(f"{POOLED} {len(pooled)} variants. Choose one, as in --variant {pooled[0]}.")
    if given.r is not None and known.get("f"):
        warnings.append("--r is not used, since the traces give r. It is for a graph on one model.")
    return Breakeven(**known, warnings=warnings)
