"""What tollgraph.toml may hold."""

import datetime
import os
from typing import Annotated, Any, Self
from urllib.parse import quote

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError, field_validator, model_validator

from tollgraph.config.budgets import Budget, ScopeName, one_table_each, totals_have_owners
from tollgraph.config.caps import Cap, ClassName
from tollgraph.config.contracts import Contract
from tollgraph.config.dialect import DialectNames
from tollgraph.config.footprint import FootprintFactors
from tollgraph.config.rollout import Rollout, RolloutName, within_the_traffic
from tollgraph.config.section import Amount, EdgeName, Purpose, Section, Tier
from tollgraph.config.source import find_config, read_toml
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.model.units import FEES, TOKENS

Rate = Annotated[Amount, Field(le=100_000)]
_TABLES = BeforeValidator(one_table_each)


class Price(Section):
    """USD per million tokens."""

    input: Rate | None = None
    output: Rate | None = None
    cache_read: Rate | None = None
    cache_write: Rate | None = None

    @model_validator(mode="after")
    def _whole(self) -> Self:
        given = (self.input, self.output, self.cache_read, self.cache_write)
        if None in given[:2] and any(rate is not None for rate in given):
            raise ValueError("a price needs both input and output (0 if free)")
        return self


class DatedPrice(Price):
    since: datetime.date
    input: Rate
    output: Rate


class Model(Price):
    tier: Tier | None = None
    prices: list[DatedPrice] = Field(default_factory=list)
    rates: dict[str, Rate] = Field(default_factory=dict)  # USD per million, for other kinds of token
    fees: dict[str, Rate] = Field(default_factory=dict)  # USD each
    multipliers: dict[str, Annotated[Amount, Field(le=100)]] = Field(default_factory=dict)

    @field_validator("multipliers")
    @classmethod
    def _in_lower_case(cls, multipliers: dict[str, float]) -> dict[str, float]:
        return {term.lower(): factor for term, factor in multipliers.items()}

    @model_validator(mode="after")
    def _known_units(self) -> Self:
        for table, given, known in (("rates", self.rates, TOKENS), ("fees", self.fees, FEES)):
            for name in given:
                if name not in known:
                    raise ValueError(f"{table} has no unit {name}.{did_you_mean(name, list(known))}")
        return self

    @property
    def has_prices(self) -> bool:
        return self.input is not None or any((self.prices, self.rates, self.fees, self.multipliers))


class Aliases(Section):
    models: dict[str, str] = Field(default_factory=dict)
    agents: dict[str, str] = Field(default_factory=dict)


class Baseline(Section):
    model: str | None = None


class Agent(Section):
    auxiliary: bool = False
    team: str | None = None
    # The reason why this agent must stay, whatever it costs.
    required: str | None = None
    can_wait: bool | None = Field(
        None, description="Whether its answers may be slow, so that `advise` can offer flex or batch prices."
    )


class EdgeSettings(Section):
    purpose: Purpose | None = None


class ClassRule(Section):
    """Names the class of requests that declare none. Every condition given must hold."""

    name: str
    agent: str | None = None
    service: str | None = None
    attribute: str | None = None
    equals: str | None = Field(default=None, coerce_numbers_to_str=True)

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if self.equals is not None and self.attribute is None:
            raise ValueError("equals needs an attribute")
        return self


class Config(Section):
    # The share taken off catalogue prices: 0.15 is 15% off.
    discount: Annotated[float, Field(ge=0, lt=1)] = 0
    trace_url: Annotated[str, Field(pattern=r"^https?://.*\{trace_id\}")] | None = None
    keep_attributes: list[str] = Field(default_factory=list)
    models: dict[str, Model] = Field(default_factory=dict)
    aliases: Aliases = Aliases.model_construct()
    baseline: Baseline = Baseline.model_construct()
    agents: dict[str, Agent] = Field(default_factory=dict)
    edges: dict[EdgeName, EdgeSettings] = Field(default_factory=dict)
    classes: list[ClassRule] = Field(default_factory=list)
    dialect: DialectNames = DialectNames.model_construct()
    footprint: FootprintFactors | None = None
    budgets: Annotated[dict[ScopeName, Budget], _TABLES, AfterValidator(totals_have_owners)] = Field(
        default_factory=dict
    )
    contracts: Annotated[dict[EdgeName, Contract], _TABLES] = Field(default_factory=dict)
    caps: Annotated[dict[ClassName, Cap], _TABLES] = Field(default_factory=dict)
    rollouts: Annotated[dict[RolloutName, Rollout], AfterValidator(within_the_traffic)] = Field(
        default_factory=dict
    )

    @property
    def kept_attributes(self) -> list[str]:
        """The attributes that ingest stores: those asked for, and those that class rules read."""
        return sorted({*self.keep_attributes, *(rule.attribute for rule in self.classes if rule.attribute)})

    def link(self, trace_id: str) -> str | None:
        return self.trace_url.replace("{trace_id}", quote(trace_id, safe="")) if self.trace_url else None


def load_config(path: str | os.PathLike[str] | None = None) -> Config:
    found = find_config(path)
    return Config.model_construct() if found is None else parse_config(read_toml(found), str(found))


def parse_config(settings: dict[str, Any], origin: str) -> Config:
    try:
        return Config.model_validate(settings)
    except ValidationError as error:
        lines = [f"{origin} has a mistake:"]
        for mistake in error.errors():
            key = ".".join(str(part) for part in mistake["loc"] if part != "[key]") or "top level"
            cause = mistake["msg"].removeprefix("Value error, ")
            if mistake["type"] == "string_pattern_mismatch" and key == "trace_url":
                cause = "it must be an http(s) URL that holds {trace_id}"
            elif key == "discount":
                cause = "it must be a share from 0 to below 1: write 0.15 for 15% off"
            lines.append(f"  {key}: {cause}")
        raise TollgraphError("\n".join(lines)) from None
