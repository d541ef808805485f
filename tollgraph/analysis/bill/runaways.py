"""Tool calls made over and over, and requests far dearer than their class."""

from typing import Literal

from pydantic import Field

from tollgraph.analysis.bill.findings import link_to
from tollgraph.analysis.results import Number, Result
from tollgraph.model.runaways import (
    OUTLIER_FEWEST_REQUESTS,
    OUTLIER_MARGIN,
    OUTLIER_TIMES_MEDIAN,
)
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile


class Runaway(Result):
    kind: Literal["repeats", "outlier"]
    agent: str = Field(description="For outliers, the agent that spent most in them.")
    tool: str | None = None
    class_name: str = Field(alias="class")
    requests: int
    most_repeats: int | None = Field(None, description="The most times that one run made the same call.")
    times_median: Number | None = Field(None, description="The dearest outlier over its class's median.")
    cost_usd: float | None = Field(
        description="What the repeats after the first cost, or the outliers' excess over the median."
    )
    request: str  # the costliest
    link: str | None = None


@once_per_profile
def runaways(profile: Profile) -> list[Runaway]:
    """Costliest first. No dollar is in two of them: a request with repeats is not also an outlier."""
    with profile.question() as question:
        rows = question.rows(sql("analysis/bill/repeated_tool_calls"))
        outliers = question.value(
            sql("analysis/bill/outliers"),
            fewest=OUTLIER_FEWEST_REQUESTS,
            factor=OUTLIER_TIMES_MEDIAN,
            margin=OUTLIER_MARGIN,
        )
        if outliers:
            rows += question.rows(sql("analysis/bill/outlier_sums"))
    found = [Runaway(**row, link=link_to(profile, row["request"])) for row in rows]
    return sorted(found, key=lambda one: (-(one.cost_usd or 0), one.class_name, one.agent, one.tool or ""))
