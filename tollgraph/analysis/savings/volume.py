"""How much more an agent writes on another model."""

from tollgraph.analysis.statistics.intervals import FEWEST_TASKS
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile


def volume_factor(profile: Profile, agent: str, from_model: str, to_model: str) -> float | None:
    """The agent's output tokens per run on `to_model` over those on `from_model`, in any variant.

    It compares the same tasks if enough ran on both models, else the same classes. None if each model has
    fewer than ten runs to compare.
    """
    pricer = Pricer(profile.config)
    models = [pricer.tariff(PriceKey(request_model=name)).model for name in (from_model, to_model)]
    everything = profile.narrowed(variant=None) if profile.filters.variant else profile
    rows = everything.rows(
        sql("analysis/savings/volume_factor"), agent=agent, old_model=models[0], new_model=models[1]
    )
    return next((float(row["factor"]) for row in rows if row["factor"] and row["runs"] >= FEWEST_TASKS), None)
