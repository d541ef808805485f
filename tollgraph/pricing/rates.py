"""What a price is, once the catalogue's and the config's forms are flattened."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from tollgraph.model.units import UNITS, billed_quantities


class PriceKey(NamedTuple):
    """Everything about a call, other than its time and size, that chooses its price."""

    provider: str | None = None
    request_model: str | None = None
    response_model: str | None = None
    service_tier: str | None = None
    speed: str | None = None


class Rates(NamedTuple):
    """For calls with more input than `above_tokens`."""

    above_tokens: int
    per_million: dict[str, float]  # USD, for every unit
    list_output: float  # before discounts, size tiers and service tiers: what tells a dearer model

    def usd(self, counts: Mapping[str, float]) -> float:
        return sum(self.per_million[name] * n for name, n in billed_quantities(counts).items()) / 1e6


def for_every_unit(given: Mapping[str, float | None]) -> dict[str, float]:
    """A unit with no rate of its own costs the same as the unit that it is part of."""
    rates: dict[str, float] = {}
    for name, unit in UNITS.items():
        inherited = rates[unit.part_of[0]] if unit.part_of else 0
        rates[name] = inherited if (rate := given.get(name)) is None else rate
    return rates


@dataclass(frozen=True)
class Tariff:
    """How one model is priced, and how we know."""

    model: str | None  # one name for all of a model's spellings
    source: Literal["config", "catalogue"] | None
    why: str
    rates_at: Callable[[datetime], list[Rates]] = lambda _moment: []
    change_dates: list[date] = field(default_factory=list)
    change_times: list[time] = field(default_factory=list)  # every day


def midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
