"""Chooses each call's tariff: the config first, then the catalogue."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta

from tollgraph.config.schema import Config, Model
from tollgraph.pricing.overrides import overridden
from tollgraph.pricing.rates import PriceKey, Rates, Tariff, Term, midnight

_MAX_DAYS = 4_000
# Bedrock's price depends on this prefix, which the name in the answer lacks.
_INFERENCE_PROFILE = re.compile(r"(global|us|us-gov|eu|apac|au|jp)\.")


class Pricer:
    def __init__(self, config: Config, on_date: date | None = None) -> None:
        """With `on_date`, every call gets that day's prices."""
        self._discount = config.discount
        self._models = {name.lower(): (name, model) for name, model in config.models.items()}
        self._aliases = {name.lower(): target for name, target in config.aliases.models.items()}
        self._on_date = on_date

    def _names(self, key: PriceKey) -> list[str]:
        given = [name for name in (key.response_model, key.request_model) if name]
        if _INFERENCE_PROFILE.match(given[-1] if given else "") and given[0] in given[-1]:
            given.reverse()
        # An alias is the user's word, so it outranks the name that the provider answered with.
        return [self._aliases[name.lower()] for name in given if name.lower() in self._aliases] + given

    def _entries(self, key: PriceKey, listed: Tariff) -> list[tuple[str, Model]]:
        names = [*self._names(key), listed.model or ""]
        return [self._models[name.lower()] for name in names if name.lower() in self._models]

    def _listed(self, key: PriceKey, terms: Sequence[Term] = ()) -> Tariff:
        from tollgraph.pricing import catalogue  # slow to import

        names = self._names(key)
        for name in names:
            if found := catalogue.find(key.provider, name):
                return catalogue.tariff(*found, name, terms, self._discount)
        if not names:
            return Tariff(None, None, "the span names no model")
        return Tariff(names[0], None, "in neither the config nor the catalogue")

    def tariff(self, key: PriceKey) -> Tariff:
        plain = self._listed(key)
        entries = [(name, model) for name, model in self._entries(key, plain) if model.has_prices]
        if entries:
            name, model = entries[0]
            listed = self._listed(key, [term for term in key.terms if term.value not in model.multipliers])
            tariff = overridden(listed, plain, name, model, key.terms)
        else:
            tariff = self._listed(key, key.terms) if key.terms else plain
        if any(name and name.lower() in self._aliases for name in (key.response_model, key.request_model)):
            return replace(tariff, why=f"alias; {tariff.why}")
        return tariff

    def entry_name(self, key: PriceKey) -> str | None:
        """The name under [models] at which this key's price is set, or should be."""
        listed = self._listed(key)
        entries = sorted(self._entries(key, listed), key=lambda entry: not entry[1].has_prices)
        return entries[0][0] if entries else listed.model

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
