"""A live call's cost and tier, by the same prices as a report. Importing it loads the price catalogue."""

import functools
from datetime import UTC, datetime
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.model import conventions as names
from tollgraph.model.units import UNITS
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.pricing.tiers import tier_of_family, tier_of_price
from tollgraph.tracer.call import ModelCall

_KEY_NAMES = (names.PROVIDER, names.REQUEST_MODEL, names.RESPONSE_MODEL, names.SERVICE_TIER, names.SPEED)


def _known(call: ModelCall) -> dict[str, Any]:
    return call.attributes | {name: value for name, value in call.facts.items() if value is not None}


def _key(call: ModelCall) -> PriceKey:
    known = _known(call)
    return PriceKey(*(str(known[name]) if known.get(name) else None for name in _KEY_NAMES))


class Meter:
    def __init__(self, config: Config) -> None:
        pricer = Pricer(config)
        self._tariff = functools.lru_cache(maxsize=256)(pricer.tariff)
        self._configured_tier = functools.lru_cache(maxsize=256)(pricer.configured_tier)
        self._tariff(PriceKey(request_model="gpt-4o"))  # so that the app's first call does not wait for it

    def cost_usd(self, call: ModelCall) -> float | None:
        known = _known(call)
        if not (known.get(names.INPUT_TOKENS) or known.get(names.OUTPUT_TOKENS)):
            return known.get(names.COST) or None
        sizes = self._tariff(_key(call)).rates_at(datetime.now(UTC))
        counts = {name: known.get(unit.attribute, 0) if unit.attribute else 1 for name, unit in UNITS.items()}
        reached = [rates for rates in sizes if counts["input"] > rates.above_tokens]
        return (reached or sizes[:1])[-1].usd(counts) if sizes else known.get(names.COST) or None

    def tier(self, call: ModelCall) -> str | None:
        key = _key(call)
        tariff = self._tariff(key)
        named = self._configured_tier(key) or call.attributes.get(names.TIER)
        if tier := named or (tier_of_family(tariff.model) if tariff.model else None):
            return tier
        sizes = tariff.rates_at(datetime.now(UTC))
        return tier_of_price(sizes[0].list_output) if sizes else None
