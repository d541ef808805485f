"""The saving that a rollout can be expected to give."""

from typing import Any

from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile


def promise(
    profile: Profile,
    tasks: list[str],
    variants: tuple[str, str],
    measured: float | None,
    forecast: float | None,
) -> dict[str, Any]:
    """From the two cost ratios. Production sends a request once, so no other run leaves it anything in the cache."""
    today, changed = variants
    is_shared = profile.value(sql("experiments/shared_cache"), tasks=tasks, today=today, changed=changed)
    if measured is not None and forecast is not None and is_shared:
        measured = max(measured, forecast)
    return {"shared_cache": is_shared, "promised_saving": None if measured is None else 1 - measured}
