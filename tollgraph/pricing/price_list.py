"""Prices many calls of one period, one at a time."""

import functools
from bisect import bisect_right
from collections.abc import Mapping
from datetime import datetime

from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, Rates


class _UnitPrices(dict[str, float]):
    """The price formula is linear, so each unit has a price: what one more of it adds."""

    def __init__(self, rates: Rates) -> None:
        self.rates = rates

    def __missing__(self, unit: str) -> float:
        self[unit] = usd = self.rates.usd({unit: 1}) or 0
        return usd


class PriceList:
    def __init__(self, pricer: Pricer, first: datetime, last: datetime) -> None:
        @functools.cache
        def periods_of(key: PriceKey) -> tuple[list[int], list[list[_UnitPrices]]]:
            """The moments at which prices change, and the prices by size before, between and after them."""
            moments, rates = zip(*pricer.periods(pricer.tariff(key), first, last), strict=True)
            changes_ns = [int(moment.timestamp()) * 10**9 for moment in moments[1:]]
            return changes_ns, [list(map(_UnitPrices, sizes)) for sizes in rates]

        self._periods_of = periods_of

    def usd(self, key: PriceKey, start_ns: int, counts: Mapping[str, float]) -> float | None:
        """As `Rates.usd`, at the rates for that time and size. Unknown if there are none."""
        changes_ns, periods = self._periods_of(key)
        sizes = periods[bisect_right(changes_ns, start_ns)]
        for prices in reversed(sizes):
            if counts["input"] > prices.rates.above_tokens or prices is sizes[0]:
                return sum([prices[unit] * n for unit, n in counts.items()]) or prices.rates.usd(counts)
        return None
