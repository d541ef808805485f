"""Amplification: a request's cost as a multiple of the same work done in a single call."""

from collections.abc import Sequence
from typing import Any, Literal

from tollgraph.analysis.baseline.pairing import PairedTotals, Pairing, combined, ratio
from tollgraph.analysis.results import Number, Result
from tollgraph.profiles.profile import Profile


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
    # Where measured, the two costs per request whose ratio is `value`.
    mean_usd: Number | None = None
    baseline_mean_usd: Number | None = None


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


def _as_estimate(sides: PairedTotals) -> dict[str, Any]:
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


def _measured(sides: PairedTotals, low: float | None = None, high: float | None = None) -> Amplification:
    point = of_totals([_as_estimate(sides)])
    value = ratio(sides.ours["cost_usd"], sides.theirs["cost_usd"])
    known = {"baseline_kind": "measured", "value": value, "low": low, "high": high}
    known["mean_usd"] = sides.ours["cost_usd"] / sides.ours["weight"]
    known["baseline_mean_usd"] = sides.theirs["cost_usd"] / sides.theirs["weight"]
    return Amplification.model_validate(
        dict(point) | known | {"tasks": sides.units if sides.paired else None}
    )


def measured_amplifications(pairing: Pairing) -> tuple[Amplification, dict[str, Amplification]]:
    from tollgraph.analysis.baseline.paired_intervals import Sample  # NumPy, which most reports do not need

    sample = Sample(pairing.question, ["cost_usd"])

    def with_interval(sides: PairedTotals, name: str | None = None) -> Amplification:
        cost = sample.resampled(sides.units, name).ratio("cost_usd")
        return _measured(sides, cost.low, cost.high)

    by_class = {name: with_interval(sides, name) for name, sides in pairing.measured.items()}
    if len(by_class) == 1:
        return next(iter(by_class.values())), by_class
    return with_interval(combined(pairing.measured.values())), by_class


def amplifications_of(pairing: Pairing) -> tuple[Amplification, dict[str, Amplification]]:
    """Overall, and by class. A class that is missing has no baseline."""
    estimated = {row["class"]: of_totals([row]) for row in pairing.estimates}
    if not pairing.measured:
        return of_totals(pairing.estimates), estimated
    overall, measured = measured_amplifications(pairing)
    if estimated:
        mixed = of_totals([*pairing.estimates, *map(_as_estimate, pairing.measured.values())])
        overall = mixed.model_copy(update={"baseline_kind": "mixed"})
    return overall, estimated | measured


def amplifications(profile: Profile) -> tuple[Amplification, dict[str, Amplification]]:
    with Pairing.of_bill(profile) as pairing:
        return amplifications_of(pairing)


def request_amplification(profile: Profile, request_key: int) -> Amplification:
    """Measured against the mean baseline of its task, or of its class where that is not paired."""
    with Pairing.of_bill(profile, request_key) as pairing:
        if not pairing.measured:
            return of_totals(pairing.estimates)
        sides = combined(pairing.measured.values())
    scale = sides.ours["weight"] / sides.theirs["weight"]
    sides.theirs = {key: value * scale for key, value in sides.theirs.items()}
    return _measured(sides)
