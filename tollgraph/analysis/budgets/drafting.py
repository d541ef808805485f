"""Budgets and contracts that the traffic so far would have kept."""

from decimal import ROUND_CEILING, Decimal
from typing import Any

from tollgraph.analysis.budgets.metrics import Spending, measure, scopes_seen
from tollgraph.analysis.results import Result, Versioned
from tollgraph.config.budgets import EVERY_REQUEST, SHARES
from tollgraph.config.contracts import Contract, is_recorded_key
from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

HEADROOM = 0.2
_MOST_TABLES = 50
_ENOUGH_FOR_P95 = 20
_CLASS_METRICS = ("cost_usd", "calls", "tokens", "frontier_share", "fan_out", "loop_rate")
_EDGE_METRICS = ("cost_usd", "input_tokens", "loop_rate")
_SIZES = ("max_payload_bytes", "max_input_tokens", "max_output_tokens")


class DraftTable(Result):
    name: str  # a class or "caller -> callee"
    seen: int  # requests for a budget, handoffs for a contract
    values: dict[str, Any]  # as in tollgraph.toml
    in_config: bool  # whether the config has a table of this name already


class Draft(Versioned):
    requests: int
    headroom: float
    budgets: list[DraftTable]
    contracts: list[DraftTable]
    warnings: list[str]


def _with_room(value: float, headroom: float) -> float:
    """Rounded up to two significant digits."""
    roomy = Decimal(f"{value * (1 + headroom):.12g}")
    rounded = float(roomy.quantize(Decimal(1).scaleb(roomy.adjusted() - 1), ROUND_CEILING))
    return int(rounded) if rounded.is_integer() else rounded


def _limits(spending: Spending, metrics: tuple[str, ...], headroom: float) -> dict[str, Any]:
    limits: dict[str, Any] = {}
    for metric in metrics:
        figure = spending.figures[metric]
        mean, p95 = figure.statistics["mean"][0], figure.statistics["p95"][0]
        if figure.gaps or mean is None or p95 is None:
            continue
        limit = _with_room(mean, headroom)
        if metric == "cost_usd" and spending.requests >= _ENOUGH_FOR_P95:
            limits[metric] = {"mean": limit, "p95": _with_room(p95, headroom)}
        elif metric not in SHARES or limit < 1:  # a share can never pass 1
            limits[metric] = limit
    return limits


def _terms(row: dict[str, Any], headroom: float) -> dict[str, Any]:
    row = row | {"required_keys": [key for key in row["required_keys"] or () if is_recorded_key(key)]}
    terms = {term: row[term] for term in Contract.model_fields if row.get(term) not in (None, [])}
    # Rounding down cannot take a size below the whole number that was seen.
    return terms | {term: int(_with_room(terms[term], headroom)) for term in _SIZES if term in terms}


def _can_be_named(edge: str) -> bool:
    """Whether the config would read this name back as the same two agents."""
    try:
        return str(Edge.parse(edge)) == edge
    except ValueError:
        return False


def draft(profile: Profile, headroom: float = HEADROOM) -> Draft:
    every_class, every_edge = scopes_seen(profile)
    classes = [name for name in every_class if name != EVERY_REQUEST and not Edge.has_arrow(name)][
        :_MOST_TABLES
    ]
    edges = [name for name in every_edge if _can_be_named(name)][:_MOST_TABLES]
    found = measure(profile, [*classes, *edges], {*_CLASS_METRICS, *_EDGE_METRICS})
    config, budgets = profile.config, []
    gaps: dict[str, str] = {}
    for name in [*classes, *edges]:
        metrics = _EDGE_METRICS if Edge.has_arrow(name) else _CLASS_METRICS
        for gap in (gap for metric in metrics for gap in found[name].figures[metric].gaps):
            gaps.setdefault(gap.kind, f"{name}: {gap}")
        if limits := _limits(found[name], metrics, headroom):
            seen = found[name].requests
            budgets.append(DraftTable(name=name, seen=seen, values=limits, in_config=name in config.budgets))
    if not budgets:
        raise TollgraphError("\n".join(["No budget could be checked on these traces.", *gaps.values()]))
    observed = {row["name"]: row for row in profile.rows(sql("analysis/budgets/observed_terms"))}
    warnings = [
        *profile.warnings,
        *(f"Limits that cannot be judged are left out. {g}" for g in gaps.values()),
    ]
    if left_out := len(every_class) + len(every_edge) - len(classes) - len(edges):
        warnings.append(f"Classes and edges left out, as too minor or not fit to be named: {left_out:,}.")
    return Draft(
        requests=profile.value("SELECT count(*) FROM requests"),
        headroom=headroom,
        budgets=budgets,
        contracts=[
            DraftTable(
                name=name,
                seen=observed[name]["handoffs"],
                values=_terms(observed[name], headroom),
                in_config=name in config.contracts,
            )
            for name in edges
        ],
        warnings=warnings,
    )
