"""Which variant to ship, going by a comparison."""

import re
from typing import Literal

from tollgraph.analysis.baseline.compare import Comparison, Variant, compare
from tollgraph.analysis.baseline.variants import variant_names
from tollgraph.analysis.results import Number, Result
from tollgraph.model.conventions import BASELINE_VARIANT, CONTROL_VARIANT
from tollgraph.profiles.profile import Profile

MOST_VARIANTS = 8
# The most of its pass rate that a variant may lose, as in `try` by default.
MARGIN = 0.05
# The labels that `try` and `optimize` give their runs. Their own verdicts allow for the designs that they raced.
_TRIAL_LABEL = re.compile(r"(today|changed|reference)-[0-9a-f]{8}")

Decision = Literal["ship", "trade_off", "quality_unknown", "undecided", "keep"]


class Choice(Result):
    comparison: Comparison
    folded_variants: int
    decision: Decision
    variant: Variant | None  # the one that the decision is about
    least_change: Number | None  # the low end of its change in pass rate


def _least_change(variant: Variant) -> float | None:
    change = variant.quality and variant.quality.pass_rate_change
    return change.low if change else None


def _decide(comparison: Comparison) -> tuple[Decision, Variant | None]:
    judged = [variant for variant in comparison.variants if variant.verdict != "unknown"]
    judged.sort(key=lambda variant: variant.ratios.cost.value or 0)
    scored = [(variant, low) for variant in judged if (low := _least_change(variant)) is not None]
    for variant, low in scored:
        if variant.verdict == "cheaper" and low > -MARGIN:
            return "ship", variant
    for variant, low in scored:
        if low > 0:
            return "trade_off", variant
    for variant in judged:
        if variant.verdict == "cheaper" and _least_change(variant) is None:
            return "quality_unknown", variant
    return "keep" if judged else "undecided", None


def choice_from(comparison: Comparison, folded_variants: int = 0) -> Choice:
    decision, variant = _decide(comparison)
    return Choice(
        comparison=comparison,
        folded_variants=folded_variants,
        decision=decision,
        variant=variant,
        least_change=_least_change(variant) if variant else None,
    )


def choice(profile: Profile) -> Choice | None:
    """Against the measured baseline, else a rollout's control, else the first variant. None with fewer than two."""
    names = [name for name in variant_names(profile) if not _TRIAL_LABEL.fullmatch(name)]
    names.sort(key=lambda name: (name != BASELINE_VARIANT, name != CONTROL_VARIANT))
    if len(names) < 2:
        return None
    return choice_from(compare(profile, names[0], names[1:MOST_VARIANTS]), len(names[MOST_VARIANTS:]))
