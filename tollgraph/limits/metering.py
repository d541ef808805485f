"""A live call's cost and tier, by the same prices as a report. Importing it loads the price catalogue."""

import functools
from datetime import UTC, datetime
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.model import conventions as names
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, Rates
from tollgraph.pricing.tiers import tier_of_family, tier_of_price
from tollgraph.tracer.call import ModelCall

_KEY_NAMES = (names.PROVIDER, names.REQUEST_MODEL, names.RESPONSE_MODEL, names.SERVICE_TIER, names.SPEED)


def _known(call: ModelCall) -> dict[str, Any]:
    return call.attributes | {name: value for name, value in call.facts.items() if value is not None}


def _key(call: ModelCall) -> PriceKey:
    known = _known(call)
    return PriceKey(*(str(known[name]) if known.get(name) else None for name in _KEY_NAMES))


def _usd(rates: Rates, known: dict[str, float]) -> float:
    """The arithmetic of the SQL macro `rated`."""
    read, written = known.get(names.CACHE_READ_TOKENS, 0), known.get(names.CACHE_WRITE_TOKENS, 0)
    return (
        (known.get(names.INPUT_TOKENS, 0) - read - written) * rates.input
        + read * rates.cache_read
        + written * rates.cache_write
        + known.get(names.CACHE_WRITE_1H_TOKENS, 0) * (rates.cache_write_1h - rates.cache_write)
        + known.get(names.INPUT_AUDIO_TOKENS, 0) * (rates.input_audio - rates.input)
        + known.get(names.OUTPUT_TOKENS, 0) * rates.output
        + known.get(names.OUTPUT_AUDIO_TOKENS, 0) * (rates.output_audio - rates.output)
        + known.get(names.WEB_SEARCHES, 0) * rates.searches
        + rates.requests
    ) / 1e6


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
        reached = [rates for rates in sizes if known.get(names.INPUT_TOKENS, 0) > rates.above_tokens]
        return _usd((reached or sizes[:1])[-1], known) if sizes else known.get(names.COST) or None

    def tier(self, call: ModelCall) -> str | None:
        key = _key(call)
        tariff = self._tariff(key)
        named = self._configured_tier(key) or call.attributes.get(names.TIER)
        if tier := named or (tier_of_family(tariff.model) if tariff.model else None):
            return tier
        sizes = tariff.rates_at(datetime.now(UTC))
        return tier_of_price(sizes[0].list_output) if sizes else None
