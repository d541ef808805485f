"""[caps]: what one request may spend before its next call is warned of, or stopped."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from tollgraph.config.budgets import Ceiling
from tollgraph.config.contracts import Count
from tollgraph.config.section import Section
from tollgraph.model.edge import Edge


def _not_an_edge(name: str) -> str:
    if Edge.has_arrow(name):
        raise ValueError('a cap is for a class, or "*". To limit an edge, give it a contract')
    return name


ClassName = Annotated[str, AfterValidator(_not_an_edge)]


class Cap(Section):
    cost_usd: Ceiling | None = None
    calls: Count | None = None
    rounds: Count | None = None
    repeats: Annotated[Count, Field(ge=1)] | None = None
    enforce: bool = False

    @model_validator(mode="after")
    def _has_limit(self) -> Self:
        if (self.cost_usd, self.calls, self.rounds, self.repeats) == (None, None, None, None):
            raise ValueError("a cap needs cost_usd, calls, rounds or repeats")
        return self
