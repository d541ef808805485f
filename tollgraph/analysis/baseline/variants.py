"""The variants that the traces have."""

from collections.abc import Iterable

from tollgraph.analysis.baseline.pairing import Pairing
from tollgraph.analysis.gaps import first_few
from tollgraph.model.conventions import BASELINE_VARIANT, CONTROL_VARIANT
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.profile import Profile

_HOW = (
    'Label requests with tollgraph.request(task="t-17", variant="graph"), or let tollgraph.run_variants() '
    "run a task file. `tollgraph compare --help` shows how."
)
_NO_BASELINE = (
    "Name another to compare against, or record a single call: `tollgraph compare --help` shows how."
)


def variant_names(profile: Profile, baseline: str = BASELINE_VARIANT) -> list[str]:
    """Those in view, and the baseline if a request in view pairs with it."""
    query = "SELECT DISTINCT variant FROM all_requests WHERE variant IS NOT NULL"
    names = {row["variant"] for row in profile.rows(query)}
    if baseline not in names and profile.value(
        "SELECT count(*) FROM any_requests WHERE variant = $name", name=baseline
    ):
        with Pairing(profile, baseline) as pairing:
            if pairing.baseline_figures()["requests"]:
                names.add(baseline)
    return sorted(names)


def require_variants(profile: Profile, baseline: str, others: Iterable[str] = ()) -> None:
    seen = variant_names(profile, baseline)
    if not seen:
        raise TollgraphError(f"No request has a variant.\n{_HOW}")
    for name in (baseline, *others):
        if name not in seen:
            problem = (
                f"No request has the variant {name}.{did_you_mean(name, seen)}\nSeen: {first_few(seen, 20)}."
            )
            fix = (
                f"For a rollout: tollgraph compare {CONTROL_VARIANT}"
                if CONTROL_VARIANT in seen
                else _NO_BASELINE
            )
            raise TollgraphError(f"{problem}\n{fix}" if name == BASELINE_VARIANT else problem)
