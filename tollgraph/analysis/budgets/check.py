"""Checking budgets. Nothing passes on missing data."""

from collections.abc import Mapping
from typing import Literal

from tollgraph.analysis.budgets.metrics import Measurement, measure, scopes_seen
from tollgraph.analysis.budgets.totals import Pace, Total, period_totals
from tollgraph.analysis.budgets.violations import contract_results
from tollgraph.analysis.gaps import Gap, first_few, gap_of
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.config.budgets import EVERY_REQUEST, FLOORS, Budget
from tollgraph.model.edge import Edge
from tollgraph.model.errors import did_you_mean
from tollgraph.profiles.profile import Profile

Status = Literal["breached", "unknown", "passed"]
_ORDER: list[Status] = ["breached", "unknown", "passed"]
_NAMED_EDGES = 4


class Verdict(Result):
    """One limit of one budget."""

    scope: str  # a class, "*", "caller -> callee" or "key=value"
    metric: str
    statistic: str
    limit: float
    status: Status
    requests: int
    value: Number | None  # the low end, if `high` is given
    high: Number | None  # only against an estimated baseline, or where content is unknown
    gaps: list[Gap]  # why the value is in doubt
    request: str | None  # the one with the worst figure
    pace: Pace | None = None  # only for a period's total


class Check(Versioned):
    passed: bool
    requests: int
    verdicts: list[Verdict]  # breaches first, then those that cannot be judged
    gaps: list[Gap]  # why there is no verdict at all
    unbudgeted_classes: list[str]
    warnings: list[str]

    def with_status(self, status: Status) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if verdict.status == status]


def _absent(scope: str, classes: list[str], edges: list[str]) -> Measurement:
    if not classes:
        return Measurement({}, [gap_of("no_requests")], None)
    seen = edges if Edge.has_arrow(scope) else classes
    where = f"uses the edge {scope}" if Edge.has_arrow(scope) else f"is of the class {scope}"
    if scope.replace(":", " -> ") in edges:  # as `whatif` writes an edge
        seen = [scope.replace(":", " -> ")]
    gap = Gap(
        kind="no_requests",
        count=0,
        problem=f"No request {where}.",
        fix=did_you_mean(scope, seen).strip() or "Record some, or remove the budget.",
    )
    return Measurement({}, [gap], None)


def _over(value: float | None, limit: float) -> bool:
    # A figure that equals its limit must not fail on the last bit of a float.
    return value is not None and value > limit * (1 + 1e-10)


def _verdict(
    scope: str, metric: str, statistic: str, limit: float, requests: int, figure: Measurement
) -> Verdict:
    low, high = figure.statistics.get(statistic, (None, None))
    gaps = figure.gaps
    # Calls that are missing could move a hit rate either way.
    is_floor = metric in FLOORS
    is_breached = (not gaps and low is not None and _over(limit, low)) if is_floor else _over(low, limit)
    if not gaps and (low is None or (_over(high, limit) and not _over(low, limit))):
        gaps = [gap_of("no_figure" if low is None else figure.range_gap)]
    return Verdict(
        scope=scope,
        metric=metric,
        statistic=statistic,
        limit=limit,
        status="breached" if is_breached else "unknown" if gaps else "passed",
        requests=requests,
        value=low,
        high=high if low is not None and _over(high, low) else None,
        gaps=gaps,
        request=figure.worst_request,
    )


def _total_verdict(total: Total) -> Verdict:
    figure = Measurement({total.period: (total.usd, total.usd)}, total.gaps, total.costliest_request)
    verdict = _verdict(total.scope, "total_usd", total.period, total.limit, total.requests, figure)
    return verdict.model_copy(update={"pace": total.pace})


def _concerning_class(profile: Profile, budgets: Mapping[str, Budget], edges: list[str]) -> dict[str, Budget]:
    """A filter by class sets aside other classes' budgets, and those of edges that only other classes use."""
    _, every_edge = scopes_seen(profile.narrowed(request_class=None))
    aside = set(every_edge) - set(edges)
    return {
        scope: budget
        for scope, budget in budgets.items()
        if scope in (profile.filters.request_class, EVERY_REQUEST)
        or (Edge.has_arrow(scope) and scope not in aside)
    }


def _broken_contracts(profile: Profile, limits: list[tuple[str, str, str, float]]) -> list[str]:
    if any(metric == "violation_rate" for _, metric, _, _ in limits):
        return []
    broken = [str(Edge(row.caller, row.callee)) for row in contract_results(profile) if row.broken]
    names = first_few(broken, _NAMED_EDGES)
    warning = f"Contracts were broken: {names}. To fail on that, budget violation_rate = 0."
    return [warning] if broken else []


def _unused_contracts(profile: Profile, edges: list[str]) -> list[str]:
    """A misspelt edge would keep its contract for ever. Under a filter, an edge may just be out of view."""
    if not edges or profile.filters.request_class or profile.filters.service:
        return []
    unused = [edge for edge in profile.config.contracts if edge not in edges]
    return [
        f"No handoff falls under the contract {edge}.{did_you_mean(edge, edges)}"
        for edge in unused[:_NAMED_EDGES]
    ]


def _unseen_tools(profile: Profile, limits: list[tuple[str, str, str, float]]) -> list[str]:
    """A misspelt tool would keep its budget for ever."""
    named = {metric.partition(".")[2] for _, metric, _, _ in limits if metric.startswith("tool_")}
    if not named:
        return []
    query = (
        "SELECT DISTINCT name FROM content WHERE kind IN ('tool_schema', 'tool_result') AND name IS NOT NULL"
    )
    seen = sorted(row["name"] for row in profile.rows(query))
    return [
        f"No prompt is known to hold the schema or a result of the tool {name}.{did_you_mean(name, seen)}"
        for name in sorted(named.difference(seen))
    ]


def check_budgets(profile: Profile, budgets: Mapping[str, Budget] | None = None) -> Check:
    """Judges the config's budgets, unless others are given. Of those, only the limits on requests are judged."""
    totals = period_totals(profile) if budgets is None else []
    budgets = profile.config.budgets if budgets is None else budgets
    budgets = {scope: budget for scope, budget in budgets.items() if any(budget.limits())}
    classes, edges = scopes_seen(profile)
    if profile.filters.request_class is not None:
        budgets = _concerning_class(profile, budgets, edges)
    limits = [(scope, *limit) for scope, budget in budgets.items() for limit in budget.limits()]
    found = measure(profile, budgets, {metric for _, metric, _, _ in limits}) if limits else {}
    verdicts = [
        _verdict(scope, metric, statistic, limit, found[scope].requests, found[scope].figures[metric])
        if scope in found
        else _verdict(scope, metric, statistic, limit, 0, _absent(scope, classes, edges))
        for scope, metric, statistic, limit in limits
    ]
    verdicts += map(_total_verdict, totals)
    unmatched = [
        f"{scope}: {gap_of('unmatched', found[scope].unmatched)}"
        for scope in dict.fromkeys(scope for scope, metric, _, _ in limits if metric == "amplification")
        if scope in found and found[scope].unmatched
    ]
    return Check(
        passed=bool(verdicts) and all(verdict.status == "passed" for verdict in verdicts),
        requests=profile.value("SELECT count(*) FROM requests"),
        verdicts=sorted(verdicts, key=lambda verdict: _ORDER.index(verdict.status)),
        gaps=[] if verdicts else [gap_of("no_budgets")],
        unbudgeted_classes=[] if EVERY_REQUEST in budgets else [c for c in classes if c not in budgets],
        warnings=[
            *profile.warnings,
            *unmatched,
            *_broken_contracts(profile, limits),
            *_unused_contracts(profile, edges),
            *_unseen_tools(profile, limits),
        ],
    )
