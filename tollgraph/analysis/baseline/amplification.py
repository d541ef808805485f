"""Amplification: a request's cost as a multiple of the same work done in a single call."""

from collections.abc import Sequence
from typing import Any, Literal

from tollgraph.analysis.baseline import pairing
from tollgraph.analysis.baseline.pairing import Sides, ratio
from tollgraph.analysis.results import Number, Result
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import add_prices


class Split(Result):
    """calls × size × price is the cost ratio: its value if measured, its low end if estimated."""

    calls: Number
    size: Number
    price: Number


class Amplification(Result):
    baseline_kind: Literal["measured", "estimated", "mixed"] | None = None
    baseline_model: str | None = None  # None where classes differ
    requests: int = 0  # those in the ratio: complete, with every call priced
    value: Number | None = None  # only where measured
    low: Number | None = None  # a 95% interval where measured, else the ends of the estimate
    high: Number | None = None
    alpha: Number | None = None
    f: Number | None = None
    r: Number | None = None
    split: Split | None = None
    tasks: int | None = None  # only where paired


def of_totals(classes: Sequence[dict[str, Any]]) -> Amplification:
    """A ratio of totals over one class or several, from rows like those of estimates.sql."""
    if not classes:
        return Amplification()
    total = {
        key: sum(float(row[key]) for row in classes) for key in classes[0] if key not in ("class", "model")
    }
    models = {row["model"] for row in classes}
    model = models.pop() if len(models) == 1 else None
    known: dict[str, Any] = {
        "baseline_kind": "estimated",
        "baseline_model": model,
        "requests": total["requests"],
    }
    if model:
        known["alpha"] = ratio(total["output_tokens"], total["single_output_tokens"])
        known["f"] = ratio(total["other_output_tokens"], total["output_tokens"])
        known["r"] = ratio(
            total["other_output_usd"] * total["single_output_tokens"],
            total["other_output_tokens"] * total["single_output_usd"],
        )
    cheap, dear = sorted(("entry", "largest"), key=lambda end: total[f"{end}_usd"])
    if total[f"{cheap}_usd"] and total["tokens"]:
        low = total["cost_usd"] / total[f"{dear}_usd"]
        calls, tokens = total["calls"] / total["single_calls"], total["tokens"] / total[f"{dear}_tokens"]
        known |= {"low": low, "high": total["cost_usd"] / total[f"{cheap}_usd"]}
        known["split"] = Split(calls=calls, size=tokens / calls, price=low / tokens)
    return Amplification(**known)


def estimated_classes(profile: Profile, request_key: int | None = None) -> list[dict[str, Any]]:
    """Per class, the sums of its requests and of the single calls that would stand in for them."""
    profile.connection.execute("SET VARIABLE baseline_model = ?::VARCHAR", [profile.config.baseline.model])
    profile.connection.execute("SET VARIABLE only_request = ?::UBIGINT", [request_key])
    profile.connection.execute(sql("analysis/baseline/single_calls"))
    add_prices(profile.connection, "single_call", Pricer(profile.config))
    return [
        row | {"single_calls": row["requests"]} for row in profile.rows(sql("analysis/baseline/estimates"))
    ]


def _as_estimate(sides: Sides) -> dict[str, Any]:
    """Measured totals as an estimate whose ends agree, scaled to the graph's requests."""
    ours, theirs = sides.ours, sides.theirs
    graph = ("calls", "cost_usd", "tokens", "output_tokens", "other_output_tokens", "other_output_usd")
    figures = {
        **{key: ours[key] for key in graph},
        **{f"single_{key}": theirs[key] for key in ("calls", "output_tokens", "output_usd")},
        **dict.fromkeys(("entry_usd", "largest_usd"), theirs["cost_usd"]),
        **dict.fromkeys(("entry_tokens", "largest_tokens"), theirs["tokens"]),
    }
    scale = ours["requests"] / ours["weight"]
    return {"model": sides.model, "requests": ours["requests"]} | {k: v * scale for k, v in figures.items()}


def _measured(sides: Sides, low: float | None = None, high: float | None = None) -> Amplification:
    point = of_totals([_as_estimate(sides)])
    value = ratio(sides.ours["cost_usd"], sides.theirs["cost_usd"])
    known = {"baseline_kind": "measured", "value": value, "low": low, "high": high}
    return Amplification.model_validate(
        dict(point) | known | {"tasks": sides.units if sides.paired else None}
    )


def measured_amplifications(
    profile: Profile, classes: dict[str, Sides]
) -> tuple[Amplification, dict[str, Amplification]]:
    """Overall and by class, for the current pairing."""
    from tollgraph.analysis.baseline.paired_intervals import Units  # NumPy, which most reports do not need

    units = Units(profile, ["cost_usd"])

    def with_interval(sides: Sides, name: str | None = None) -> Amplification:
        cost = units.resampled(sides, name).ratio("cost_usd")
        return _measured(sides, cost.low, cost.high)

    by_class = {name: with_interval(sides, name) for name, sides in classes.items()}
    if len(classes) == 1:
        return next(iter(by_class.values())), by_class
    return with_interval(pairing.combined(classes.values())), by_class


def _measured_classes(profile: Profile) -> dict[str, Sides]:
    has_baselines = profile.value("SELECT count(*) FROM all_requests WHERE NOT in_bill(variant)")
    return pairing.pair(profile, BASELINE_VARIANT) if has_baselines else {}


def amplifications(profile: Profile) -> tuple[Amplification, dict[str, Amplification]]:
    """Overall, and by class. A class that is missing has no baseline."""
    measured = _measured_classes(profile)
    estimated = [row for row in estimated_classes(profile) if row["class"] not in measured]
    by_class = {row["class"]: of_totals([row]) for row in estimated}
    if not measured:
        return of_totals(estimated), by_class
    overall, measured_by_class = measured_amplifications(profile, measured)
    if estimated:
        mixed = of_totals([*estimated, *map(_as_estimate, measured.values())])
        overall = mixed.model_copy(update={"baseline_kind": "mixed"})
    return overall, by_class | measured_by_class


def request_amplification(profile: Profile, request_key: int) -> Amplification:
    """Measured against the mean baseline of its task, or of its class where that is not paired."""
    own = f"request_key = {request_key:d} AND NOT is_base"
    if _measured_classes(profile):
        faced = f"is_base AND pair IN (SELECT pair FROM work WHERE {own})"
        for sides in pairing.totals(profile, f"({own}) OR ({faced})").values():
            scale = sides.ours["weight"] / sides.theirs["weight"]
            sides.theirs = {key: value * scale for key, value in sides.theirs.items()}
            return _measured(sides)
    return of_totals(estimated_classes(profile, request_key))
