"""What a price is, once the catalogue's and the config's forms are flattened."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

from tollgraph.model.units import DEARER_PARTS, TOKENS, UNITS, billed_quantities

# What providers call a tier, speed or region that has the ordinary price.
_ORDINARY = {"default", "standard", "standard_only", "auto", "normal", "on_demand", "unspecified"}
_ORDINARY |= {"global", "not_available"}


class Term(NamedTuple):
    """Something about how a call was served that may change its token rates."""

    kind: str
    value: str

    def __str__(self) -> str:
        return f"{self.kind} {self.value}"


class PriceKey(NamedTuple):
    """Everything about a call, other than its time and size, that chooses its price."""

    provider: str | None = None
    request_model: str | None = None
    response_model: str | None = None
    service_tier: str | None = None
    speed: str | None = None
    region: str | None = None

    @property
    def terms(self) -> tuple[Term, ...]:
        given = {"service tier": self.service_tier, "speed": self.speed, "region": self.region}
        return tuple(
            Term(kind, value.lower())
            for kind, value in given.items()
            if value and value.lower() not in _ORDINARY
        )


class Rates(NamedTuple):
    """For calls with more input than `above_tokens`."""

    above_tokens: int
    listed: dict[str, float]  # USD per million, for the units that have a rate of their own
    list_output: float  # before discounts, size tiers and service tiers: what tells a dearer model
    unpriced_terms: tuple[Term, ...] = ()  # those that these rates take no account of

    def rate(self, name: str) -> float:
        """A unit with no rate of its own costs the same as the unit that it is part of."""
        return next((self.listed[unit] for unit in (name, *UNITS[name].part_of) if unit in self.listed), 0)

    @property
    def per_million(self) -> dict[str, float]:
        return {name: self.rate(name) for name in UNITS}

    @property
    def unpriced_units(self) -> list[str]:
        """Those that make a call's cost uncertain. Most models have no fee for a request."""
        needed = (name for name, unit in UNITS.items() if name in DEARER_PARTS or not unit.part_of)
        priced = {whole for name in self.listed for whole in (name, *UNITS[name].part_of)}
        return [name for name in needed if name not in priced and name != "requests"]

    def with_tokens_times(self, factor: float) -> "Rates":
        """Tiers and regions leave fees as they are."""
        return self._replace(
            listed={name: r * factor if name in TOKENS else r for name, r in self.listed.items()}
        )

    def usd(self, counts: Mapping[str, float]) -> float | None:
        """Unknown if all that was used has no rate."""
        usd = sum(self.rate(name) * n for name, n in billed_quantities(counts).items()) / 1e6
        return None if not usd and any(map(counts.get, self.unpriced_units)) else usd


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
