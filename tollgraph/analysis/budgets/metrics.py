"""The figures that a budget can limit, for any class or edge, each with the reasons to doubt it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from tollgraph.analysis.baseline.amplification import amplifications_of
from tollgraph.analysis.baseline.pairing import Pairing
from tollgraph.analysis.budgets.violations import judge_handoffs
from tollgraph.analysis.gaps import Gap, gap_of
from tollgraph.config.budgets import EVERY_REQUEST, is_money
from tollgraph.config.schema import Config
from tollgraph.model.edge import Edge
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

_PERCENTILES = {"p50": 0.5, "p90": 0.9, "p95": 0.95, "p99": 0.99, "max": 1.0}


class _Metric(NamedTuple):
    """A request's figure is above ÷ below. The mean is a ratio of totals."""

    above: str
    below: str = "1"
    gaps: tuple[str, ...] = ()
    # Either gives the high end of a range, and `range_gap` says why there is one.
    least_below: str | None = None
    most_above: str | None = None
    range_gap: str = "estimated"
    is_floor: bool = False  # less is worse


_METRICS = {
    "cost_usd": _Metric("cost_usd", gaps=("unpriced", "no_usage", "no_output")),
    "calls": _Metric("calls", gaps=("from_sums",)),
    "tokens": _Metric("input_tokens + output_tokens", gaps=("no_usage", "no_output")),
    "input_tokens": _Metric("input_tokens", gaps=("no_usage",)),
    "output_tokens": _Metric("output_tokens", gaps=("no_usage", "no_output")),
    "frontier_share": _Metric("frontier_calls", "calls", ("untiered",)),
    "fan_out": _Metric("fan_out", gaps=("no_agents",)),
    "loop_rate": _Metric("loops", "handoffs", ("no_agents",)),
    "amplification": _Metric("cost_usd", "dear_usd", ("unpriced", "no_usage", "no_baseline"), "cheap_usd"),
    "latency_s": _Metric("latency_s"),
    "min_cache_hit_rate": _Metric(
        "cache_read", "cache_input", ("no_usage", "no_cache_counts"), is_floor=True
    ),
    "violation_rate": _Metric("broken", "contracted", ("no_contract", "unjudged")),
}
_ALWAYS = ("dropped", "incomplete", "no_calls")


def _content_metrics(metrics: Collection[str]) -> list[str]:
    return sorted(name for name in metrics if name not in _METRICS)


def _definitions(metrics: Collection[str]) -> dict[str, _Metric]:
    """A metric of content is read from the lists that `content_spending` has, in the order of their names."""
    found = {name: _METRICS[name] for name in metrics if name in _METRICS}
    for place, name in enumerate(_content_metrics(metrics), 1):
        usd = f"coalesce(content_usd[{place}], cost_usd * 0)"
        found[name] = _Metric(
            usd,
            "1" if is_money(name) else "cost_usd",
            _METRICS["cost_usd"].gaps,
            most_above=f"{usd} + coalesce(doubt_usd[{place}], 0)",
            range_gap="unknown_content",
        )
    return found


# How to count each kind of gap in one scope.
_GAP_COUNTS = {
    "dropped": "(SELECT sum(spans_dropped) FROM span_counts)",
    # A request that has lost its top span has lost its class too, and so may belong to any.
    "incomplete": """count_if(incomplete) + (
        SELECT count(*) FROM requests r
        WHERE r.incomplete AND NOT r.class_is_declared AND NOT r.is_marked
          AND r.request_key NOT IN (SELECT request_key FROM spending own WHERE own.scope = s.scope)
    )""",
    "no_calls": "if(sum(request_calls) = 0, count(*), 0)",
    "unpriced": "sum(unpriced_calls)",
    "no_usage": "sum(calls_without_usage)",
    "no_output": "sum(calls_without_output)",
    "from_sums": "sum(calls_from_sums)",
    "untiered": "sum(untiered_calls)",
    "no_agents": "if(sum(handoffs) = 0, count(*), 0)",
    "no_baseline": "count_if(NOT incomplete AND NOT is_unmatched AND coalesce(cheap_usd, 0) = 0)",
    "no_contract": "if(count(contracted) = 0, count(*), 0)",
    "no_cache_counts": "sum(uncounted_calls)",
    "unjudged": "sum(unjudged)",
}


@dataclass
class Measurement:
    """Each statistic is a low and a high end, which differ against an estimated baseline or with unknown content."""

    statistics: dict[str, tuple[float | None, float | None]]
    gaps: list[Gap]
    worst_request: str | None
    range_gap: str = "estimated"


@dataclass
class Spending:
    requests: int
    unmatched: int  # those that amplification leaves out, for lack of a baseline of their own task
    figures: dict[str, Measurement]


def _joined(pairing: Pairing, config: Config, metrics: Collection[str]) -> str:
    """The rows to measure. Baselines and contracts are worked out only if a metric needs them."""
    rows = "spending s"
    if "amplification" in metrics:
        pairing.add_request_baselines()
        rows += " LEFT JOIN request_baseline USING (request_key)"
    if "violation_rate" in metrics:
        judge_handoffs(pairing.question, config)
        rows += f" LEFT JOIN ({sql('analysis/budgets/violation_counts')}) USING (request_key, scope)"
    if "min_cache_hit_rate" in metrics:
        rows += f" LEFT JOIN ({sql('analysis/budgets/cache_reads')}) USING (request_key, scope)"
    if names := _content_metrics(metrics):
        wanted = [[name, *_subject(name)] for name in names]
        pairing.question.add_table("wanted_content", ["metric", "kind", "tool"], wanted)
        pairing.question.run(sql("analysis/budgets/content_spending"))
        rows += " LEFT JOIN content_spending USING (request_key, scope)"
    return rows


def _subject(metric: str) -> tuple[str | None, str | None]:
    """The kind of content that a metric is about, or else the tool."""
    key, _, name = metric.partition(".")
    return (None, name) if key.startswith("tool_") else (name, None)


def _statistics(above: str, below: str) -> str:
    # A share of nothing is 0: an edge that made no call sent none to a frontier model.
    known = f"FILTER (NOT incomplete AND ({above}) IS NOT NULL AND {below} IS NOT NULL)"
    return f"""list_prepend(
        if(sum({below}) {known} = 0, 0, ratio(sum({above}) {known}, sum({below}) {known})),
        quantile_cont(coalesce(ratio({above}, {below}), 0), {list(_PERCENTILES.values())}) {known}
    )"""


def _columns(metrics: Collection[_Metric]) -> Iterator[str]:
    """Numbered, since a tool's name may not be part of a query."""
    for place, metric in enumerate(metrics):
        yield f"{_statistics(metric.above, metric.below)} AS low_{place}"
        if metric.most_above or metric.least_below:
            above, below = metric.most_above or metric.above, metric.least_below or metric.below
            yield f"{_statistics(above, below)} AS high_{place}"
        worst = "min" if metric.is_floor else "max"
        yield f"{worst}((coalesce(ratio({metric.above}, {metric.below}), 0), request_id))[2] AS worst_{place}"
    for kind in {*_ALWAYS, *(kind for metric in metrics for kind in metric.gaps)}:
        yield f"{_GAP_COUNTS[kind]} AS gap_{kind}"


def _figure(place: int, metric: _Metric, row: dict[str, Any]) -> Measurement:
    names = ["mean", *_PERCENTILES]
    ends = zip(row[f"low_{place}"], row.get(f"high_{place}", row[f"low_{place}"]), strict=True)
    gaps = [gap_of(kind, count) for kind in (*_ALWAYS, *metric.gaps) if (count := row[f"gap_{kind}"])]
    statistics = dict.fromkeys(names, (None, None)) | dict(zip(names, ends, strict=False))
    return Measurement(statistics, gaps, row[f"worst_{place}"], metric.range_gap)


def _take_reported_means(pairing: Pairing, found: dict[str, Spending]) -> None:
    """A class's amplification is the report's, which pairs tasks and averages their repeats."""
    overall, by_class = amplifications_of(pairing)
    for scope, reported in {**by_class, EVERY_REQUEST: overall}.items():
        if scope in found and not Edge.has_arrow(scope):
            ends = (reported.low, reported.high) if reported.value is None else (reported.value,) * 2
            found[scope].figures["amplification"].statistics["mean"] = ends


def measure(profile: Profile, scopes: Collection[str], metrics: Collection[str]) -> dict[str, Spending]:
    """A scope that no request is in is left out."""
    defined = _definitions(metrics)
    amplified = "amplification" in metrics
    unmatched = "count_if(is_unmatched AND NOT incomplete)" if amplified else "0"
    with Pairing.of_bill(profile) if amplified else Pairing(profile, baseline=None) as pairing:
        pairing.question.add_table("wanted_scope", ["scope"], [[scope] for scope in scopes])
        pairing.question.run(sql("analysis/budgets/metrics"))
        rows = pairing.question.rows(f"""
            SELECT scope, count(*) AS requests, {unmatched} AS unmatched, {", ".join(_columns(defined.values()))}
            FROM {_joined(pairing, profile.config, metrics)} GROUP BY scope
        """)
        found = {
            row["scope"]: Spending(
                row["requests"],
                row["unmatched"],
                {name: _figure(place, defined[name], row) for place, name in enumerate(defined)},
            )
            for row in rows
        }
        if amplified:
            _take_reported_means(pairing, found)
    return found


def scopes_seen(profile: Profile) -> tuple[list[str], list[str]]:
    """The classes and the edges in the traces, dearest first."""
    query = "SELECT {} AS name FROM {} GROUP BY name ORDER BY sum(cost_usd) DESC NULLS LAST, name"
    classes = profile.rows(query.format("class", "requests"))
    edges = profile.rows(query.format("caller || ' -> ' || callee", "handoffs WHERE kind IS NOT NULL"))
    return [row["name"] for row in classes], [row["name"] for row in edges]
