"""What changed between two bills, and whether it is more than noise."""

import math
from typing import Literal

from tollgraph.analysis.history.bill_change import PARTS, split_change, variance_of_mean
from tollgraph.analysis.history.snapshot import EdgeBill, Snapshot
from tollgraph.analysis.results import Number, Period, Result, Versioned
from tollgraph.analysis.statistics.intervals import Interval, student_t
from tollgraph.model.errors import TollgraphError

# With fewer requests on a side, noise is not judged.
FEWEST_REQUESTS = 5
# An edge has grown or shrunk if its cost per request moved by this share of a whole request's, beyond noise.
EDGE_SHARE = 0.01


class Side(Result):
    label: str | None  # None for a period
    period: Period
    requests: int
    cost_usd: float
    cost_per_request_usd: Number
    is_floor: bool


class Parts(Result):
    traffic: float
    class_mix: float
    calls: float
    size: float
    model_mix: float
    list_prices: float


class EdgeChange(Result):
    caller: str
    callee: str
    change: Literal["new", "vanished", "grown", "shrunk"]
    change_per_request_usd: Number
    cause: str | None  # the one that moved most
    old: EdgeBill | None
    new: EdgeBill | None


class Diff(Versioned):
    old: Side
    new: Side
    total_change_usd: float
    change_usd: Parts
    within_noise: list[str] | None  # the parts that chance could explain; None if there are too few requests
    cost_per_request_ratio: Interval
    edges: list[EdgeChange]


def _side(snapshot: Snapshot, label: str | None) -> Side:
    if snapshot.cost_usd is None:
        raise TollgraphError(
            f"No call in {label or 'one of the periods'} has a known cost. See: tollgraph doctor"
        )
    return Side(
        label=label,
        period=snapshot.period,
        requests=snapshot.requests,
        cost_usd=snapshot.cost_usd,
        cost_per_request_usd=snapshot.cost_usd / snapshot.requests,
        is_floor=snapshot.is_floor,
    )


def _ratio(old: Snapshot, new: Snapshot, width: float | None) -> Interval:
    if not (old.cost_usd and new.cost_usd):
        return Interval(value=0 if old.cost_usd else None)
    value = new.cost_usd / new.requests / (old.cost_usd / old.requests)
    if width is None:
        return Interval(value=value)
    error = math.sqrt(
        sum(
            variance_of_mean(side.requests, usd, sum(bill.moments.cost_cost for bill in side.classes))
            / (usd / side.requests) ** 2
            for side, usd in ((old, old.cost_usd), (new, new.cost_usd))
        )
    )
    return Interval(value=value, low=value * math.exp(-width * error), high=value * math.exp(width * error))


def _per_request(edge: EdgeBill | None, requests: int) -> dict[str, float]:
    return {cause: (usd or 0) / requests for cause, usd in edge.causes} if edge else {}


def _edges(old: Snapshot, new: Snapshot, width: float | None) -> list[EdgeChange]:
    before, after = ({(edge.caller, edge.callee): edge for edge in side.edges} for side in (old, new))
    smallest = EDGE_SHARE * (old.cost_usd or 0) / old.requests
    changes = []
    for caller, callee in sorted({*before, *after}):
        was, now = before.get((caller, callee)), after.get((caller, callee))
        earlier, later = _per_request(was, old.requests), _per_request(now, new.requests)
        moved = {cause: later.get(cause, 0) - earlier.get(cause, 0) for cause in earlier | later}
        usd = sum(moved.values())
        change: Literal["new", "vanished", "grown", "shrunk"] = "new" if now else "vanished"
        if was and now:
            variance = sum(
                variance_of_mean(side.requests, edge.cost_usd or 0, edge.cost_cost)
                for side, edge in ((old, was), (new, now))
            )
            if abs(usd) <= max(smallest, (width or 0) * math.sqrt(variance)):
                continue
            change = "grown" if usd > 0 else "shrunk"
        cause = max(moved, key=lambda name: moved[name] * usd) if usd else None
        changes.append(
            EdgeChange(
                caller=caller,
                callee=callee,
                change=change,
                change_per_request_usd=usd,
                cause=cause,
                old=was,
                new=now,
            )
        )
    return sorted(changes, key=lambda edge: -abs(edge.change_per_request_usd))


def _does_the_same(edge: EdgeChange) -> bool:
    return bool(edge.old and edge.new and edge.old.calls == edge.new.calls)


def diff(old: Snapshot, new: Snapshot, old_label: str | None = None, new_label: str | None = None) -> Diff:
    before, after = _side(old, old_label), _side(new, new_label)
    parts, errors = split_change(old, new)
    only_prices = [part for part in PARTS if parts[part]] == ["list_prices"]
    fewest = min(old.requests, new.requests)
    width = student_t(fewest - 1) if fewest >= FEWEST_REQUESTS else None
    return Diff(
        old=before,
        new=after,
        total_change_usd=round(after.cost_usd - before.cost_usd, 10),
        change_usd=Parts(**parts),
        within_noise=None if width is None else [p for p in PARTS if 0 < abs(parts[p]) <= width * errors[p]],
        cost_per_request_ratio=_ratio(old, new, width),
        edges=[edge for edge in _edges(old, new, width) if not (only_prices and _does_the_same(edge))],
    )
