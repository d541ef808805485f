"""The parts that typed results share. Money is in USD, and None means unknown."""

from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, RootModel, field_validator, model_validator

from tollgraph.analysis.stray_times import traffic_of
from tollgraph.model.causes import CAUSES
from tollgraph.model.conventions import TIERS
from tollgraph.profiles.profile import Profile, once_per_profile
from tollgraph.profiles.rates import to_moment

# The last digits of a mean depend on the order in which threads added it up.
Number = Annotated[float, AfterValidator(lambda value: float(f"{value:.11g}"))]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, serialize_by_alias=True, validate_by_name=True, defer_build=True)


class Versioned(Result):
    """A whole answer. Within one `schema`, JSON keys are only ever added."""

    schema_version: int = Field(default=1, alias="schema")


class Figures(Result):
    calls: int
    input_tokens: int
    output_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    reasoning_tokens: int
    cost_usd: float | None
    unpriced_calls: int
    uncertain_calls: int = 0  # older snapshots lack it
    calls_without_usage: int
    calls_without_output: int = 0  # their output count is a placeholder. Older snapshots lack it
    failed_attempts: int

    @property
    def is_floor(self) -> bool:
        """Whether the cost leaves out a call or its output, and so is "at least"."""
        return self.unpriced_calls + self.calls_without_usage + self.calls_without_output > 0


class Causes(RootModel[dict[str, float | None]]):
    """An amount for each cause, also as an attribute. A cause that an old snapshot lacks is unknown."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    @field_validator("root")
    @classmethod
    def _with_every_cause(cls, amounts: dict[str, float | None]) -> dict[str, float | None]:
        return {cause: amounts.get(cause) for cause in CAUSES}

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        return cls({cause: row[f"{cause}_usd"] for cause in CAUSES})

    def __getattr__(self, name: str) -> float | None:
        if name not in CAUSES:
            raise AttributeError(name)
        return self.root[name]

    def __iter__(self) -> Any:
        return iter(self.root.items())

    def ranked(self) -> list[tuple[str, float]]:
        """The causes that cost anything, largest first."""
        return sorted(((cause, usd) for cause, usd in self if usd), key=lambda pair: -pair[1])


class Spread(Result):
    mean: Number | None
    p50: Number | None
    p95: Number | None

    @model_validator(mode="before")
    @classmethod
    def _from_sql(cls, value: Any) -> Any:
        if isinstance(value, dict) and "quantiles" in value:
            p50, p95 = value["quantiles"] or (None, None)
            return {"mean": value["mean"], "p50": p50, "p95": p95}
        return value


def _month_factor(first: datetime, last: datetime, requests: int | None) -> float | None:
    """Less than a day says too little about a month."""
    days = (last - first).total_seconds() / 86_400
    # From the first of n requests to the last there are only n − 1 gaps.
    gaps = 1 - 1 / requests if requests else 1
    return gaps / days * 30 if days >= 1 else None


class Period(Result):
    """From the first request to the last, leaving out stray times."""

    first: datetime
    last: datetime
    requests: int | None = None
    month_factor: float | None = None  # an amount over these requests, times this, is a month's

    def monthly(self, usd: float | None) -> float | None:
        factor = self.month_factor
        if factor is None:  # as in an old snapshot
            factor = _month_factor(self.first, self.last, self.requests)
        return usd * factor if usd is not None and factor else None


@once_per_profile
def period_of(profile: Profile) -> Period | None:
    if (traffic := traffic_of(profile)) is None:
        return None
    dated = f"FILTER ({traffic.condition})"
    row = profile.row(f"""
        SELECT count(*) AS requests, coalesce(min(start_ns) {dated}, {traffic.first_ns}) AS first_ns,
               coalesce(max(start_ns) {dated}, {traffic.last_ns}) AS last_ns,
               coalesce(ratio(coalesce(sum(cost_usd) {dated}, 0), sum(cost_usd)), 1) AS dated_share
        FROM requests
    """)
    if not row["requests"]:
        return None
    factor = _month_factor(to_moment(traffic.first_ns), to_moment(traffic.last_ns), traffic.requests)
    return Period(
        first=to_moment(row["first_ns"]),
        last=to_moment(row["last_ns"]),
        requests=row["requests"],
        month_factor=None if factor is None else factor * row["dated_share"],
    )


def tier_mix(row: Mapping[str, Any]) -> dict[str, float]:
    """Each tier's share of a row's calls."""
    calls = {tier: row[f"{tier}_calls"] for tier in TIERS}
    calls["unknown"] = row["calls"] - sum(calls.values())
    return {tier: count / row["calls"] for tier, count in calls.items() if count}
