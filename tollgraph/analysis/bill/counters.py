"""What each of a batch of traces adds to the counters, for the receiver."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from tollgraph.config.schema import Config
from tollgraph.model.counters import CAPS, Series
from tollgraph.profiles.build.pipeline import run_models
from tollgraph.profiles.engine import connect, is_small, sql


class RequestCost(NamedTuple):
    request_class: str
    cost_usd: float  # of the calls whose cost is known
    is_whole: bool
    has_repeats: bool


@dataclass
class TraceCounts:
    by_counter: defaultdict[str, defaultdict[Series, float]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(float))
    )
    requests: list[RequestCost] = field(default_factory=list)


def count_traces(spans: pa.Table, config: Config) -> dict[str, TraceCounts]:
    """By trace id, in the order in which they began. Outliers are left to the caller, who knows earlier requests."""
    small = is_small(spans.num_rows)
    with connect(for_small_data=small) as connection:
        connection.execute("SET threads = 1")  # storing spans comes first
        connection.register("arrived", spans)
        run_models(connection, "FROM arrived", config, small=small)
        requests = connection.execute(sql("analysis/bill/counted_requests")).fetchall()
        calls = connection.execute(sql("analysis/bill/counted_calls")).fetchall()
    found: defaultdict[str, TraceCounts] = defaultdict(TraceCounts)
    for trace_id, codes, *fields in requests:
        trace, request = found[trace_id], RequestCost(*fields)
        trace.requests.append(request)
        trace.by_counter["requests"][(request.request_class,)] += 1
        if request.has_repeats:
            trace.by_counter["runaways"][request.request_class, "repeats"] += 1
        for cap in CAPS:
            if f"cap:{cap}" in codes:
                trace.by_counter["cap_hits"][request.request_class, cap] += 1
    for trace_id, series, counts in calls:
        for counter, amount in counts.items():
            if amount is not None:
                found[trace_id].by_counter[counter][tuple(series)] += amount
    return found
