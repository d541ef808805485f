"""The config's prices, laid over the catalogue's."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

from tollgraph.config.schema import Model, Price
from tollgraph.model.units import TOKENS, UNITS
from tollgraph.pricing.rates import Rates, Tariff, Term


def _token_rates(price: Price) -> dict[str, float]:
    return {name: rate for name, rate in vars(price).items() if name in TOKENS and rate is not None}


def _in_proportion(rates: Rates, plain: Rates, given: dict[str, float]) -> dict[str, float]:
    """Each rate moves as the nearest given one does. `plain` is the list price of a small, ordinary call."""
    moved = {}
    for name in {*rates.listed, *given}:
        nearest = next((unit for unit in (name, *UNITS[name].part_of) if unit in given), None)
        if nearest is None:
            moved[name] = rates.listed[name]
        elif plain.rate(nearest):
            moved[name] = given[nearest] * (rates.rate(name) / plain.rate(nearest))
        elif name == nearest:
            moved[name] = given[name]
    return moved


def overridden(listed: Tariff, plain: Tariff, name: str, model: Model, terms: Sequence[Term]) -> Tariff:
    """Before its first dated price, a model with no undated one keeps the catalogue's."""
    dated = sorted(model.prices, key=lambda price: price.since)
    factor = math.prod(model.multipliers.get(term.value, 1) for term in terms)
    unpriced = tuple(term for term in terms if term.value not in model.multipliers)
    fees = {unit: usd * 1e6 for unit, usd in model.fees.items()}

    def rates_at(moment: datetime) -> list[Rates]:
        begun = [price for price in dated if price.since <= moment.date()]
        given = model.rates | _token_rates(begun[-1] if begun else model)
        sizes = listed.rates_at(moment)
        if not sizes and not fees and "input" not in given:
            return []
        sizes = sizes or [Rates(0, {}, 0, unpriced)]
        ordinary = (plain.rates_at(moment) or sizes)[0]
        return [
            rates._replace(
                listed=_in_proportion(rates, ordinary, given) | fees,
                list_output=given.get("output", rates.list_output),
            ).with_tokens_times(factor)
            for rates in sizes
        ]

    entry = f'[models."{name}"] in the config'
    if listed.source and model.input is None and not dated:
        return replace(listed, why=f"{listed.why}, with {entry}", rates_at=rates_at)
    changes = [*listed.change_dates, *(price.since for price in dated)]
    return Tariff(
        listed.model if listed.source else name, "config", entry, rates_at, changes, listed.change_times
    )
