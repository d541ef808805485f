"""The rate that each model in the data resolved to, and why."""

from tollgraph.analysis.results import Figures, Number, Versioned
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import FIGURES
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import KEY_COLUMNS, to_moment


class ModelPrice(Figures):
    """Rates are USD per million tokens, as of the model's last call, for its smallest size of call."""

    seen_as: str | None
    provider: str | None
    model: str | None
    tier: str | None
    source: str | None  # config, catalogue or span
    why: str
    input: Number | None = None
    output: Number | None = None
    cache_read: Number | None = None
    cache_write: Number | None = None


class Prices(Versioned):
    models: list[ModelPrice]


def resolved_prices(profile: Profile) -> Prices:
    pricer, models = Pricer(profile.config), []
    for row in profile.rows(f"""
        FROM (
            SELECT {KEY_COLUMNS}, model, max(tier) AS tier, min(price_source) AS source, min(start_ns) AS first_ns,
                   max(start_ns) AS last_ns, {FIGURES}
            FROM all_calls GROUP BY ALL HAVING sum(calls + unpriced_calls) > 0 OR sum(cost_usd) > 0
        ) ORDER BY cost_usd DESC NULLS FIRST, calls DESC, {KEY_COLUMNS}
    """):
        tariff = pricer.tariff(PriceKey(*(row[name] for name in PriceKey._fields)))
        periods = [
            sizes
            for _, sizes in pricer.periods(tariff, to_moment(row["first_ns"]), to_moment(row["last_ns"]))
        ]
        sizes = periods[-1]
        notes = [tariff.why, *(f"dearer above {rates.above_tokens:,} input tokens" for rates in sizes[1:])]
        if not sizes and tariff.source:
            notes.append("which has no token prices")
        if row["source"] == "span":
            notes.append("so the cost that the spans carry is used")
        if any(earlier != sizes for earlier in periods):
            notes.append("other rates applied to some calls")
        seen_as = row["response_model"] or row["request_model"]
        rates = sizes[0].per_million if sizes else {}
        models.append(
            ModelPrice.model_validate({**row, **rates, "seen_as": seen_as, "why": ", ".join(notes)})
        )
    return Prices(models=models)
