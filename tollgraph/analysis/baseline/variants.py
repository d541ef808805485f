"""The variants that the traces have."""

from collections.abc import Iterable

from tollgraph.analysis.gaps import first_few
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
            problem = (
                f"No request has the variant {name}.{did_you_mean(name, seen)}\nSeen: {first_few(seen, 20)}."
            )
            raise TollgraphError(f"{problem}\n{_NO_BASELINE}" if name == BASELINE_VARIANT else problem)
