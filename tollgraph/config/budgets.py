"""[budgets]: what a request or an edge may spend, and what a period may cost in all."""

from collections.abc import Iterator
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tollgraph.config.section import Amount, Section, edge_name
from tollgraph.model.content import CONTENT_KINDS
from tollgraph.model.edge import Edge
from tollgraph.model.errors import did_you_mean

EVERY_REQUEST = "*"
# Limits that a figure must not fall below.
FLOORS = ("min_cache_hit_rate",)
SHARES = (*FLOORS, "frontier_share", "loop_rate", "violation_rate")


def key_and_value(scope: str) -> tuple[str, str] | None:
    """Of a scope such as `team=search`."""
    key, sign, value = scope.partition("=")
    return (key.strip(), value.strip()) if sign else None


def is_share(metric: str) -> bool:
    return metric in SHARES or metric.startswith(("content_share.", "tool_share."))


def is_money(metric: str) -> bool:
    return metric.partition(".")[0].endswith("_usd")


def _content_kind(kind: str) -> str:
    if kind not in CONTENT_KINDS:
        choices = ", ".join(CONTENT_KINDS)
        raise ValueError(
            f"{kind} is no kind of content.{did_you_mean(kind, CONTENT_KINDS)} Choose from: {choices}"
        )
    return kind


def _scope_name(name: str) -> str:
    return edge_name(name) if Edge.has_arrow(name) else name


def not_a_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("a limit is a number")
    return value


def one_table_each(tables: Any) -> Any:
    """Two spellings of one edge would otherwise hide each other."""
    seen = set()
    for name, table in tables.items() if isinstance(tables, dict) else ():
        if not isinstance(table, dict | Section):
            raise ValueError(f"{name} must be in a table that names a class or an edge")
        if (plain := _scope_name(name)) in seen:
            raise ValueError(f"{plain} is given twice. Keep one.")
        seen.add(plain)
    return tables


# A class, "*" or "caller -> callee".
ScopeName = Annotated[str, AfterValidator(_scope_name)]
Ceiling = Annotated[Amount, BeforeValidator(not_a_switch)]


class Limits(Section):
    mean: Ceiling | None = None
    p50: Ceiling | None = None
    p90: Ceiling | None = None
    p95: Ceiling | None = None
    p99: Ceiling | None = None
    max: Ceiling | None = None


def _on_the_mean(value: Any) -> Any:
    return value if isinstance(value, dict | Limits) else {"mean": value}


Limit = Annotated[Limits, BeforeValidator(_on_the_mean)]
ContentKind = Annotated[str, AfterValidator(_content_kind)]


class PeriodLimits(Section):
    day: Ceiling | None = None
    week: Ceiling | None = None
    month: Ceiling | None = None
    quarter: Ceiling | None = None
    year: Ceiling | None = None


def _with_a_period(value: Any) -> Any:
    if not isinstance(value, dict | PeriodLimits):
        raise ValueError("a total needs its period: total_usd.month = 500")
    return value


class Budget(Section):
    cost_usd: Limit = Limits.model_construct()
    calls: Limit = Limits.model_construct()
    tokens: Limit = Limits.model_construct()
    input_tokens: Limit = Limits.model_construct()
    output_tokens: Limit = Limits.model_construct()
    frontier_share: Limit = Limits.model_construct()
    fan_out: Limit = Limits.model_construct()
    loop_rate: Limit = Limits.model_construct()
    amplification: Limit = Limits.model_construct()
    violation_rate: Limit = Limits.model_construct()
    latency_s: Limit = Limits.model_construct()
    min_cache_hit_rate: Ceiling | None = None
    content_usd: dict[ContentKind, Limit] = Field(default_factory=dict)
    content_share: dict[ContentKind, Limit] = Field(default_factory=dict)
    tool_usd: dict[str, Limit] = Field(default_factory=dict)
    tool_share: dict[str, Limit] = Field(default_factory=dict)
    total_usd: Annotated[PeriodLimits, BeforeValidator(_with_a_period)] = PeriodLimits.model_construct()

    def totals(self) -> dict[str, float]:
        """The limit for each period that has one."""
        return {period: limit for period, limit in self.total_usd if limit is not None}

    def limits(self) -> Iterator[tuple[str, str, float]]:
        """Each metric, statistic and limit on requests. A metric of one tool is named as in `tool_usd.search`."""
        for key, given in self:
            if isinstance(given, PeriodLimits):
                continue
            named = (
                {f"{key}.{name}": one for name, one in given.items()}
                if isinstance(given, dict)
                else {key: given}
            )
            for metric, limits in named.items():
                stated = [("mean", limits)] if metric in FLOORS else limits
                yield from ((metric, statistic, limit) for statistic, limit in stated if limit is not None)

    @model_validator(mode="after")
    def _can_fail(self) -> Self:
        if not (any(self.limits()) or self.totals()):
            raise ValueError("a budget needs a limit, such as cost_usd = 0.05")
        for metric, _, limit in self.limits():
            if is_share(metric) and limit > 1:
                raise ValueError(f"{metric} is a share from 0 to 1: write 0.2 for 20%")
        return self


def totals_have_owners(budgets: dict[str, Budget]) -> dict[str, Budget]:
    for scope, budget in budgets.items():
        if budget.totals() and Edge.has_arrow(scope):
            raise ValueError(f'{scope} is an edge, which has no total_usd. Limit its callee: "agent=NAME"')
        if budget.totals() and key_and_value(scope) and any(budget.limits()):
            raise ValueError(f"{scope} can have only total_usd. Other limits are for a class or an edge")
    return budgets
