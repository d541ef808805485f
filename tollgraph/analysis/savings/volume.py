"""How much more an agent writes on another model, or at another effort."""

from typing import NamedTuple

from tollgraph.analysis.statistics.intervals import FEWEST_TASKS
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

_EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")


class Reasoning(NamedTuple):
    factors: dict[str | None, float]  # what multiplies an agent's reasoning, by the effort that it has now
    is_bound: bool  # some are not measured, and take all of it away
    rises_unmeasured: bool  # some calls would reason more, by an unknown amount, and are left as they are


def _in_any_variant(profile: Profile) -> Profile:
    return profile.narrowed(variant=None) if profile.filters.variant else profile


def volume_factor(profile: Profile, agent: str, from_model: str, to_model: str) -> float | None:
    """The agent's output tokens per run on `to_model` over those on `from_model`, in any variant.

    It compares the same tasks if enough ran on both models, else the same classes. None if each model has
    fewer than ten runs to compare.
    """
    pricer = Pricer(profile.config)
    models = [pricer.tariff(PriceKey(request_model=name)).model for name in (from_model, to_model)]
    rows = _in_any_variant(profile).rows(
        sql("analysis/savings/volume_factor"), agent=agent, old_model=models[0], new_model=models[1]
    )
    return next((float(row["factor"]) for row in rows if row["factor"] and row["runs"] >= FEWEST_TASKS), None)


def _is_higher(level: str, than: str | None) -> bool:
    if than in _EFFORTS and level in _EFFORTS:
        return _EFFORTS.index(level) > _EFFORTS.index(than)
    return than is not None and than.isdecimal() and level.isdecimal() and int(level) > int(than)


def reasoning_at(profile: Profile, agent: str, level: str) -> Reasoning:
    level = "none" if level == "0" else level
    query = sql("analysis/savings/reasoning_factor")
    now = anywhere = profile.rows(query, agent=agent, level=level)
    if profile.filters.variant:
        anywhere = _in_any_variant(profile).rows(query, agent=agent, level=level)
    measured = {
        row["effort"]: float(row["factor"])
        for row in anywhere
        if row["factor"] is not None and row["measured_calls"] >= FEWEST_TASKS
    }
    unmeasured = {row["effort"] for row in now} - set(measured)
    lowered = {effort for effort in unmeasured if not _is_higher(level, effort)}
    return Reasoning(
        measured | dict.fromkeys(lowered, 0.0), bool(lowered) and level != "none", lowered != unmeasured
    )
