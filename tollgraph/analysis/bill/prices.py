"""The rate that each model in the data resolved to, and why."""

from collections import defaultdict
from collections.abc import Container

from pydantic import Field

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Figures, Number, Result, Versioned
from tollgraph.model.units import FEES, TOKENS
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, Rates
from tollgraph.profiles.engine import FIGURES
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import KEY_COLUMNS, to_moment


class UnitPrice(Result):
    name: str
    quantity: int
    usd: Number  # each for a fee, and per million for tokens


class ModelPrice(Figures):
    """Rates are USD per million tokens, as of the model's last call, for its smallest size of call."""

    seen_as: str | None
    provider: str | None
    model: str | None
    tier: str | None
    source: str | None  # config, biller, catalogue or span
    why: str
    input: Number | None = None
    output: Number | None = None
    cache_read: Number | None = None
    cache_write: Number | None = None
    rates: list[UnitPrice] = Field(default_factory=list)  # of the other kinds of token that its calls had
    fees: list[UnitPrice] = Field(default_factory=list)
    fee_usd: Number = 0  # part of cost_usd
    doubts: list[str] = Field(default_factory=list)  # the units, tiers and regions with no price


class Prices(Versioned):
    models: list[ModelPrice]


def _unit_prices(rates: Rates, seen: dict[str, int], units: Container[str]) -> list[UnitPrice]:
    """Of those that were seen, and have a rate of their own."""
    return [
        UnitPrice(name=name, quantity=quantity, usd=rates.listed[name] / (1e6 if name in FEES else 1))
        for name, quantity in sorted(seen.items())
        if name in units and name in rates.listed
    ]


def resolved_prices(profile: Profile) -> Prices:
    pricer, models = Pricer(profile.config), []
    units_seen: dict[str, dict[str, int]] = defaultdict(dict)
    for unit in profile.rows("""
        SELECT price_key, unit.key AS name, sum(unit.value) AS quantity
        FROM (SELECT price_key, unnest(map_entries(rare_units)) AS unit FROM all_calls) GROUP BY ALL
    """):
        units_seen[unit["price_key"]][unit["name"]] = unit["quantity"]
    for row in profile.rows(f"""
        FROM (
            SELECT price_key, {KEY_COLUMNS}, model, max(tier) AS tier, min(price_source) AS source,
                   min(start_ns) AS first_ns,
                   max(start_ns) AS last_ns, coalesce(sum(fee_usd), 0) AS fee_usd,
                   count_if(price_source = 'biller') AS billed_calls,
                   coalesce(list_sort(list_distinct(flatten(list(DISTINCT doubts)))), []) AS doubts, {FIGURES}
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
        if row["billed_calls"]:
            notes.append(f"but the biller's own charge is used for {counted(row['billed_calls'], 'call')}")
        if any(earlier != sizes for earlier in periods):
            notes.append("other rates applied to some calls")
        seen_as = row["response_model"] or row["request_model"]
        rates: dict[str, object] = {}
        if sizes:
            seen = units_seen[row["price_key"]] | {"requests": row["calls"]}
            rates |= sizes[0].per_million
            rates |= {
                "rates": _unit_prices(sizes[0], seen, TOKENS),
                "fees": _unit_prices(sizes[0], seen, FEES),
            }
        models.append(
            ModelPrice.model_validate({**row, **rates, "seen_as": seen_as, "why": ", ".join(notes)})
        )
    return Prices(models=models)
