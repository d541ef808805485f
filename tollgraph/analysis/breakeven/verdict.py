"""Does the graph beat one strong call, and what would make it?"""

from typing import Any, Literal

from pydantic import Field

from tollgraph.analysis import breakeven_formulas as formulas
from tollgraph.analysis.baseline.amplification import (
    Amplification,
    amplifications_of,
    measured_amplifications,
)
from tollgraph.analysis.baseline.pairing import (
    LeftOut,
    PairedTotals,
    Pairing,
    ToolGap,
    combined,
    output_shares,
    ratio,
)
from tollgraph.analysis.baseline.variants import require_variants, variant_names
from tollgraph.analysis.breakeven.assumptions import Assumptions, check_range
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Verdict, verdict
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError
from tollgraph.model.gaps import GAPS
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

Remedy = Literal[
    "more_tasks", "measure", "has_room", "cut_input", "any_saving",
    "cut", "cut_or_raise_f", "cut_or_add_cheap", "cut_or_drop_dear", "only_cut",
]  # fmt: skip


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
    pooling: str | None = Field(default=None, exclude=True)  # the warning that several variants are mixed

    def remedy(self) -> tuple[Remedy, dict[str, float]] | None:
        """What would change the verdict, and the figures to quote. None fits a mixture of variants."""
        cost, form, f, r = self.cost_ratio or self.low, self.input, self.f, self.r
        if not cost or self.too_few or self.pooling:
            return None
        if self.verdict == "too close to call" and self.baseline_kind:
            return ("more_tasks" if self.baseline_kind == "measured" else "measure"), {}
        if self.verdict == "cheaper":
            return "has_room", {"times": 1 / (self.cost_ratio or self.high or cost)}
        if form and form.rho * form.input_ratio >= 1:
            return "cut_input", {"times": form.rho * form.input_ratio}
        if cost <= 1:
            return "any_saving", {}
        cut = {"cut": 1 - 1 / cost}
        assumed = self.misrouting if self.baseline_kind is None else None
        needed = (form or assumed or self).f_star
        if needed is not None and f is not None and f < needed <= 1:
            return "cut_or_raise_f", cut | {"needed": needed, "f": f}
        if f is None or r is None:
            return ("cut_or_add_cheap" if f == 0 else "cut"), cut
        return ("cut_or_drop_dear" if r > 1 and (self.alpha or 1) < 1 else "only_cut"), cut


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


def _input_form(sides: PairedTotals, alpha: float, f: float, r: float | None) -> formulas.InputForm | None:
    ours, theirs = sides.ours, sides.theirs
    their_usd = theirs["cost_usd"] - theirs["output_usd"]
    if their_usd <= 0 or not (theirs["input_tokens"] and ours["input_tokens"]):
        return None
    other_price = ratio(ours["other_input_usd"], ours["other_input_tokens"])
    return formulas.with_input(
        alpha,
        f,
        r,
        rho=their_usd / theirs["cost_usd"],
        alpha_in=ours["input_tokens"] / theirs["input_tokens"],
        f_in=ours["other_input_tokens"] / ours["input_tokens"],
        r_in=ratio(other_price, their_usd / theirs["input_tokens"]),
    )


def _latency(sides: PairedTotals, alpha: float, f: float, given: Assumptions) -> formulas.Latency | None:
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


def _misrouting(pairing: Pairing, sides: PairedTotals, given: Assumptions) -> formulas.Misrouting | None:
    """Escalated calls are counted in q and κ, and so are taken out of α and f."""
    seen, theirs = pairing.question.row(sql("analysis/breakeven/misrouting")), sides.theirs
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


def _explained(pairing: Pairing | None, sides: PairedTotals, given: Assumptions) -> dict[str, Any]:
    """The formulas. Only misrouting needs the pairing that `sides` are the totals of."""
    known: dict[str, Any] = {"graph": _bill(sides.ours), "baseline": _bill(sides.theirs)}
    alpha, f, r = output_shares(sides)
    r = r if f else given.r
    known["table"] = formulas.table(alpha, r)
    if alpha is None or f is None:
        return known
    return known | {
        **_output_model(alpha, f, r),
        "input": _input_form(sides, alpha, f, r),
        "latency": _latency(sides, alpha, f, given),
        "misrouting": _misrouting(pairing, sides, given) if pairing else None,
    }


def _class_verdict(name: str, found: Amplification, units: int = FEWEST_TASKS) -> ClassVerdict:
    return ClassVerdict(
        **dict(found),
        name=name,
        verdict=verdict(found.low, found.high) if units >= FEWEST_TASKS else "unknown",
        f_star=None if found.alpha is None else formulas.f_star(found.alpha, found.r),
    )


def _measured(pairing: Pairing, given: Assumptions) -> dict[str, Any]:
    from tollgraph.analysis.baseline.paired_intervals import F_STAR_FIGURES, Sample  # NumPy

    classes, sides = pairing.measured, combined(pairing.measured.values())
    overall, by_class = measured_amplifications(pairing)
    known = _explained(pairing, sides, given)
    if known.get("f") and known["r"] is not None and known["r"] < 1:
        ends = Sample(pairing.question, F_STAR_FIGURES).resampled(sides.units).f_star()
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
        "left_out": pairing.left_out(),
        "tool_gap": pairing.tool_gap(),
    }


def _estimated(pairing: Pairing, given: Assumptions) -> dict[str, Any]:
    if not pairing.estimates and pairing.split_classes:
        raise TollgraphError(
            f"The requests look split, so there is no whole one to judge.\n{GAPS['one_call'].fix}"
        )
    if not pairing.estimates:
        raise TollgraphError(
            "No request is complete, with usage and a price for every call and for the baseline's model.\n"
            "`tollgraph report` says what is missing. Or give the figures: --alpha 3 --f 0.7 --r 0.1"
        )
    sides = combined(pairing.against_estimates().values())
    return _explained(pairing, sides, given) | _estimated_verdict(*amplifications_of(pairing))


def _estimated_verdict(overall: Amplification, by_class: dict[str, Amplification]) -> dict[str, Any]:
    return {
        "verdict": verdict(overall.low, overall.high),
        "baseline_kind": "estimated",
        "baseline_model": overall.baseline_model,
        "low": overall.low,
        "high": overall.high,
        "classes": [_class_verdict(name, found) for name, found in by_class.items()],
    }


def estimated_breakevens(profile: Profile) -> dict[str | None, Breakeven]:
    """For traces with no measured baseline: of each class that has one, and under None of them all.

    A class's estimate needs no other class, so one pairing serves them all. Misrouting and pooling are left out.
    """
    with Pairing(profile, baseline=None) as pairing:
        if not pairing.estimates:
            return {}
        sides, (overall, by_class) = pairing.against_estimates(), amplifications_of(pairing)

    def judged(totals: PairedTotals, found: Amplification, classes: dict[str, Amplification]) -> Breakeven:
        known = _explained(None, totals, Assumptions()) | _estimated_verdict(found, classes)
        return Breakeven(**known, warnings=profile.warnings)

    return {
        None: judged(combined(sides.values()), overall, by_class),
        **{name: judged(sides[name], found, {name: found}) for name, found in by_class.items()},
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
    known: dict[str, Any] = {}
    if baseline != variant and (baseline in names or baseline != BASELINE_VARIANT):
        paired = profile.narrowed(variant=None) if variant else profile
        require_variants(paired, baseline)
        with Pairing(paired, baseline, variant, different_tools="note") as pairing:
            if pairing.measured:
                known = _measured(pairing, given)
            else:
                warnings.append(f"No {baseline} request is usable and shares a task or class with the graph.")
    if not known:
        with Pairing(profile, baseline=None) as pairing:
            known = _estimated(pairing, given)
    if len(pooled := [name for name in names if name not in (baseline, BASELINE_VARIANT)]) > 1:
        known["pooling"] = f"This pools {len(pooled)} variants. Choose one, as in --variant {pooled[0]}."
        warnings.append(known["pooling"])
    if given.r is not None and known.get("f"):
        warnings.append("--r is not used, since the traces give r. It is for a graph on one model.")
    return Breakeven(**known, warnings=warnings)
