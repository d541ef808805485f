"""Chooses each call's tariff: the config first, then the catalogue."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from tollgraph.config.schema import Config, Model, Price
from tollgraph.pricing import catalogue
from tollgraph.pricing.rates import PriceKey, Rates, Tariff, for_every_unit, midnight

_MAX_DAYS = 4_000


def _config_rates(price: Price) -> list[Rates]:
    if price.input is None or price.output is None:
        return []
    return [Rates(0, for_every_unit(vars(price)), price.output)]


def _overridden(listed: Tariff, name: str, model: Model) -> Tariff:
    """Before its first dated price, a model with no undated one keeps the catalogue's."""
    dated = sorted(model.prices, key=lambda price: price.since)

    def rates_at(moment: datetime) -> list[Rates]:
        begun = [price for price in dated if price.since <= moment.date()]
        return _config_rates(begun[-1] if begun else model) or listed.rates_at(moment)

    changes = [*listed.change_dates, *(price.since for price in dated)]
    why = f'[models."{name}"] in the config'
    return Tariff(
        listed.model if listed.source else name, "config", why, rates_at, changes, listed.change_times
    )


class Pricer:
    def __init__(self, config: Config, on_date: date | None = None) -> None:
        """With `on_date`, every call gets that day's prices."""
        self._discount = config.discount
        self._models = {name.lower(): (name, model) for name, model in config.models.items()}
        self._aliases = {name.lower(): target for name, target in config.aliases.models.items()}
        self._on_date = on_date

    def _names(self, key: PriceKey) -> list[str]:
        given = [name for name in (key.response_model, key.request_model) if name]
        # An alias is the user's word, so it outranks the name that the provider answered with.
        return [self._aliases[name.lower()] for name in given if name.lower() in self._aliases] + given

    def _entries(self, key: PriceKey, listed: Tariff) -> list[tuple[str, Model]]:
        names = [*self._names(key), listed.model or ""]
        return [self._models[name.lower()] for name in names if name.lower() in self._models]

    def _listed(self, key: PriceKey) -> Tariff:
        names = self._names(key)
        for name in names:
            if found := catalogue.find(key.provider, name):
                return catalogue.tariff(*found, key, self._discount)
        if not names:
            return Tariff(None, None, "the span names no model")
        return Tariff(names[0], None, "in neither the config nor the catalogue")

    def tariff(self, key: PriceKey) -> Tariff:
        tariff = self._listed(key)
        for name, model in self._entries(key, tariff):
            if model.input is not None or model.prices:
                tariff = _overridden(tariff, name, model)
                break
        if any(name and name.lower() in self._aliases for name in (key.response_model, key.request_model)):
            return replace(tariff, why=f"alias; {tariff.why}")
        return tariff

    def configured_tier(self, key: PriceKey) -> str | None:
        return next((model.tier for _, model in self._entries(key, self._listed(key)) if model.tier), None)

    def periods(
        self, tariff: Tariff, first: datetime, last: datetime
    ) -> Iterator[tuple[datetime, list[Rates]]]:
        """Each moment from `first` to `last` at which rates begin, with those rates by size."""
        changes = {midnight(day) for day in tariff.change_dates}
        if tariff.change_times:
            days = (last.date() - timedelta(n) for n in range(min((last - first).days + 2, _MAX_DAYS)))
            changes |= {datetime.combine(d, t, t.tzinfo or UTC) for d in days for t in tariff.change_times}
        for moment in [first, *sorted(change for change in changes if first < change <= last)]:
            priced_at = datetime.combine(self._on_date, moment.timetz()) if self._on_date else moment
            yield moment, tariff.rates_at(priced_at)
