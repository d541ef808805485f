"""Sets a variant's requests against a baseline's, and leaves out those that would make the ratio unfair.

The result lies in the connection's temporary tables `kept` and `work`, until the next pairing.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from tollgraph.analysis.results import Result
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

Reason = Literal[
    "different_tools", "tools_without_usage", "no_usage", "incomplete", "unanswered", "unpriced", "unmatched"
]
_NAMED_TOOLS = 10


class LeftOut(Result):
    """Requests of either side that are in no ratio."""

    reason: Reason
    requests: int
    tasks: int


class ToolGap(Result):
    """Domain tools that only one side could reach, in `pairs` tasks (or unpaired classes)."""

    pairs: int
    baseline_lacks: list[str]
    variant_lacks: list[str]


@dataclass
class Sides:
    """The totals of the columns of `work`, for one class or several."""

    ours: dict[str, float]
    theirs: dict[str, float]  # the baseline's
    model: str | None  # the baseline's, if the classes share one
    paired: bool
    units: int  # tasks, or the smaller side's requests


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None


def combined(classes: Iterable[Sides]) -> Sides:
    parts = list(classes)
    ours: Counter[str] = Counter()
    theirs: Counter[str] = Counter()
    for part in parts:
        ours.update(part.ours)
        theirs.update(part.theirs)
    models = {part.model for part in parts}
    model = models.pop() if len(models) == 1 else None
    paired, units = all(part.paired for part in parts), sum(part.units for part in parts)
    return Sides(dict(ours), dict(theirs), model, paired, units)


def totals(profile: Profile, condition: str = "true") -> dict[str, Sides]:
    """By class, over the rows of `work` that meet the condition."""
    rows = profile.rows(f"""
        SELECT class, is_base, min(model) AS model, count(DISTINCT task) AS tasks, count(*) AS requests,
               fsum(COLUMNS(* EXCLUDE (request_key, is_base, class, task, pair, model)))
        FROM work LEFT JOIN yardstick USING (class) WHERE {condition} GROUP BY class, is_base ORDER BY class
    """)
    found: dict[str, Sides] = {}
    for row in rows:
        name, is_base, model, tasks = (row.pop(key) for key in ("class", "is_base", "model", "tasks"))
        sides = found.setdefault(name, Sides({}, {}, model, bool(tasks), tasks or row["requests"]))
        sides.units = min(sides.units, row["requests"])
        (sides.theirs if is_base else sides.ours).update(row)
    return found


def pair(
    profile: Profile,
    baseline: str,
    variant: str | None = None,
    *,
    check_tools: bool = False,
    keep_unfair: bool = False,
    keep_unpriced: bool = False,
) -> dict[str, Sides]:
    """By class. With no variant, every other request in the bill faces the baseline."""
    variables: dict[str, Any] = {
        "baseline": baseline,
        "keep_unfair": keep_unfair,
        "keep_unpriced": keep_unpriced,
    }
    for name, value in variables.items():
        profile.connection.execute(f"SET VARIABLE {name} = ?", [value])
    profile.connection.execute("SET VARIABLE compared = ?::VARCHAR", [variant])
    for name in ("candidates", *["tool_parity"] * check_tools, "compared_requests", "paired_totals"):
        profile.connection.execute(sql(f"analysis/baseline/{name}"))
    return totals(profile)


def left_out(profile: Profile) -> list[LeftOut]:
    rows = profile.rows("""
        SELECT CASE
                   WHEN flaw IS NOT NULL THEN flaw
                   WHEN pair IN (SELECT pair FROM lacking) THEN 'different_tools'
                   ELSE 'unmatched'
               END AS reason,
               count(DISTINCT request_key) AS requests, count(DISTINCT r.task) AS tasks
        FROM (FROM sided ANTI JOIN kept USING (request_key)) JOIN (SELECT request_key, task FROM all_requests) r
             USING (request_key)
        GROUP BY ALL ORDER BY requests DESC, reason
    """)
    return [LeftOut(**row) for row in rows]


def tool_gap(profile: Profile) -> ToolGap | None:
    row = profile.row(f"""
        SELECT count(DISTINCT pair) AS pairs,
               coalesce(list_sort(list(DISTINCT tool) FILTER (is_base))[:{_NAMED_TOOLS}], []) AS baseline_lacks,
               coalesce(list_sort(list(DISTINCT tool) FILTER (NOT is_base))[:{_NAMED_TOOLS}], []) AS variant_lacks
        FROM lacking
    """)
    return ToolGap(**row) if row["pairs"] else None


def output_shares(sides: Sides) -> tuple[float | None, float | None, float | None]:
    """α, f and r. They exist only where the classes share a baseline model."""
    ours, theirs = sides.ours, sides.theirs
    if sides.model is None:
        return None, None, None
    priced = not (ours["unpriced_calls"] or theirs.get("unpriced_calls"))
    price = ratio(ours["other_output_usd"], ours["other_output_tokens"]) if priced else None
    return (
        ratio(ours["output_tokens"], theirs["output_tokens"]),
        ratio(ours["other_output_tokens"], ours["output_tokens"]),
        ratio(price, ratio(theirs["output_usd"], theirs["output_tokens"])),
    )
