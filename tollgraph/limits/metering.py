"""A live call's cost and tier, by the same prices as a report. Importing it loads the price catalogue."""

import functools
from datetime import UTC, datetime
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.model import conventions as names
from tollgraph.model.units import UNITS, rare_counts
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.pricing.tiers import tier_of_family, tier_of_price
from tollgraph.tracer.call import ModelCall

_KEY_NAMES = (
    names.PROVIDER, names.REQUEST_MODEL, names.RESPONSE_MODEL, names.SERVICE_TIER, names.SPEED, names.REGION,
)  # fmt: skip
_UNIT_NAMES = {unit.attribute: name for name, unit in UNITS.items()}


def _known(call: ModelCall) -> dict[str, Any]:
    return call.attributes | {name: value for name, value in call.facts.items() if value is not None}


def _key(known: dict[str, Any]) -> PriceKey:
    return PriceKey(*(str(known[name]) if known.get(name) else None for name in _KEY_NAMES))


class Meter:
    def __init__(self, config: Config) -> None:
        pricer = Pricer(config)
        self._tariff = functools.lru_cache(maxsize=256)(pricer.tariff)
        self._configured_tier = functools.lru_cache(maxsize=256)(pricer.configured_tier)
        self._rates = functools.lru_cache(maxsize=256)(lambda key, minute: self._tariff(key).rates_at(minute))
        self._tariff(PriceKey(request_model="gpt-4o"))  # so that the app's first call does not wait for it

    def cost_usd(self, call: ModelCall) -> float | None:
        """With what other models did for the call on the provider's side."""
        costs = [self._usd(known) for known in (_known(call), *call.helpers)]
        return None if all(usd is None for usd in costs) else sum(usd or 0 for usd in costs)

    def _usd(self, known: dict[str, Any]) -> float | None:
        tariff = self._tariff(key := _key(known))
        billed: float | None = known.get(names.BILLED_USD)
        if billed == 0 or (billed and tariff.source != "config"):
            return billed
        counts = {_UNIT_NAMES[name]: n for name, n in known.items() if n and name in _UNIT_NAMES}
        sizes = self._rates(key, datetime.now(UTC).replace(second=0, microsecond=0)) if counts else []
        reached = [rates for rates in sizes if counts.get("input", 0) > rates.above_tokens] or sizes[:1]
        rated = reached[-1].usd(counts | rare_counts(counts) | {"requests": 1}) if reached else None
        return rated if rated is not None else billed or known.get(names.COST) or None

    def tier(self, call: ModelCall) -> str | None:
        key = _key(_known(call))
        tariff = self._tariff(key)
        named = self._configured_tier(key) or call.attributes.get(names.TIER)
        if tier := named or (tier_of_family(tariff.model) if tariff.model else None):
            return tier
        sizes = tariff.rates_at(datetime.now(UTC))
        return tier_of_price(sizes[0].list_output) if sizes else None
