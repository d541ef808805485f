"""The variants that the traces have."""

from collections.abc import Iterable

from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.profile import Profile

_HOW = (
    'Label requests with tollgraph.request(task="t-17", variant="graph"), or let tollgraph.run_variants() '
    "run a task file. `tollgraph compare --help` shows how."
)
_NO_BASELINE = (
    "Name another to compare against, or record a single call: `tollgraph compare --help` shows how."
)


def variant_names(profile: Profile) -> list[str]:
    query = "SELECT DISTINCT variant FROM all_requests WHERE variant IS NOT NULL ORDER BY variant"
    return [row["variant"] for row in profile.rows(query)]


def require_variants(profile: Profile, wanted: Iterable[str]) -> None:
    seen = variant_names(profile)
    if not seen:
        raise TollgraphError(f"No request has a variant.\n{_HOW}")
    for name in wanted:
        if name not in seen:
            listed = ", ".join(seen[:20]) + ", …" * (len(seen) > 20)
            raise TollgraphError(
                f"No request has the variant {name}.{did_you_mean(name, seen)}\nSeen: {listed}."
                + f"\n{_NO_BASELINE}" * (name == BASELINE_VARIANT)
            )
