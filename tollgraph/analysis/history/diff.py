"""What changed between two bills, and whether it is more than noise."""

import math
from typing import Literal

from tollgraph.analysis.history.bill_change import PARTS, Amounts, split_change, variance_of_mean
from tollgraph.analysis.history.like_for_like import LikeForLike, SharedTasks
from tollgraph.analysis.history.snapshot import EdgeBill, Snapshot
from tollgraph.analysis.results import Number, Period, Result, Versioned
from tollgraph.analysis.statistics.intervals import Interval, student_t
from tollgraph.model.errors import TollgraphError

# With fewer requests on a side, or fewer tasks where both sides are the same tasks, noise is not judged.
FEWEST_REQUESTS = 5
# An edge or content has moved if its cost per request did by this share of a whole request's, beyond noise.
EDGE_SHARE = 0.01


class BillSummary(Result):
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


class ContentChange(Result):
    kind: str
    name: str | None
    old_per_request_usd: Number
    new_per_request_usd: Number
    change_per_request_usd: Number


class Diff(Versioned):
    old: BillSummary
    new: BillSummary
    total_change_usd: float
    change_usd: Parts
    within_noise: list[str] | None  # the parts that chance could explain; None if there are too few requests
    cost_per_request_ratio: Interval
    edges: list[EdgeChange]
    content: list[ContentChange] | None  # None if a snapshot is too old to have it
    like_for_like: LikeForLike | None = None  # where the sides share tasks, or are two variants

    @property
    def is_same_work(self) -> bool:
        """Whether the like-for-like ratio is also that of the whole bills."""
        return _is_whole(self.like_for_like, self.cost_per_request_ratio)


def _is_whole(alike: LikeForLike | None, whole: Interval) -> bool:
    if alike is None or alike.cost_ratio.value is None or whole.value is None:
        return False
    return math.isclose(alike.cost_ratio.value, whole.value, rel_tol=1e-6)


def _summary(snapshot: Snapshot, label: str | None) -> BillSummary:
    if snapshot.cost_usd is None:
        raise TollgraphError(
            f"No call in {label or 'one of the periods'} has a known cost. See: tollgraph doctor"
        )
    return BillSummary(
        label=label,
        period=snapshot.period,
        requests=snapshot.requests,
        cost_usd=snapshot.cost_usd,
        cost_per_request_usd=snapshot.cost_usd / snapshot.requests,
        is_floor=snapshot.is_floor,
    )


def _ratio(old: Snapshot, new: Snapshot, t_value: float | None) -> Interval:
    if not (old.cost_usd and new.cost_usd):
        return Interval(value=0 if old.cost_usd else None)
    value = new.cost_usd / new.requests / (old.cost_usd / old.requests)
    if t_value is None:
        return Interval(value=value)
    error = math.sqrt(
        sum(
            variance_of_mean(side.requests, usd, sum(bill.moments.cost_cost for bill in side.classes))
            / (usd / side.requests) ** 2
            for side, usd in ((old, old.cost_usd), (new, new.cost_usd))
        )
    )
    return Interval(
        value=value, low=value * math.exp(-t_value * error), high=value * math.exp(t_value * error)
    )


def _per_request(edge: EdgeBill | None, requests: int) -> dict[str, float]:
    return {cause: (usd or 0) / requests for cause, usd in edge.causes} if edge else {}


def _edges(old: Snapshot, new: Snapshot, t_value: float | None) -> list[EdgeChange]:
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
            if abs(usd) <= max(smallest, (t_value or 0) * math.sqrt(variance)):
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


def _content(old: Snapshot, new: Snapshot, t_value: float | None) -> list[ContentChange] | None:
    if old.content is None or new.content is None:
        return None
    before, after = ({(row.kind, row.name): row for row in rows} for rows in (old.content, new.content))
    smallest = EDGE_SHARE * (old.cost_usd or 0) / old.requests
    changes = []
    for kind, name in before | after:
        means, variance = [], 0.0
        for side, row in ((old, before.get((kind, name))), (new, after.get((kind, name)))):
            usd, squares = (row.cost_usd or 0, row.cost_cost) if row else (0, 0)
            means.append(usd / side.requests)
            variance += variance_of_mean(side.requests, usd, squares)
        was, now = means
        if abs(now - was) > max(smallest, (t_value or 0) * math.sqrt(variance)):
            changes.append(
                ContentChange(
                    kind=kind,
                    name=name,
                    old_per_request_usd=was,
                    new_per_request_usd=now,
                    change_per_request_usd=now - was,
                )
            )
    return sorted(changes, key=lambda row: -abs(row.change_per_request_usd))


def _has_same_calls(edge: EdgeChange) -> bool:
    return bool(edge.old and edge.new and edge.old.calls == edge.new.calls)


def _shared_tasks(old: Snapshot, new: Snapshot) -> SharedTasks | None:
    """A few shared tasks say nothing about the bills, unless they are all that both sides ran."""
    shared = old.tasks.keys() & new.tasks.keys()
    are_all = all(sum(side.tasks[task].requests for task in shared) == side.requests for side in (old, new))
    return SharedTasks(old.tasks, new.tasks) if len(shared) >= (2 if are_all else FEWEST_REQUESTS) else None


def _within_noise(
    old_usd: float, parts: Amounts, margins: Amounts, shared: SharedTasks | None, is_same_work: bool
) -> list[str]:
    """`margins` take requests as independent. Shared tasks overrule them as far as they speak for the bill."""
    noise, before = [], old_usd
    for part in PARTS:
        usd, after = parts[part], before + parts[part]
        is_noise = abs(usd) <= margins[part]
        if usd and shared and (factor := shared.factor(part)):
            low, value, high = factor
            if round(low if usd > 0 else -high, 9) > 0:
                is_noise = False
            elif is_same_work and min(before, after) > 0:
                is_noise = value - high <= math.log(after / before) <= value - low
        if usd and is_noise:
            noise.append(part)
        before = after
    return noise


def diff(
    old: Snapshot,
    new: Snapshot,
    old_label: str | None = None,
    new_label: str | None = None,
    compared: LikeForLike | None = None,
) -> Diff:
    """`compared` is what `compare` says of the two sides, if they are variants."""
    before, after = _summary(old, old_label), _summary(new, new_label)
    parts, errors = split_change(old, new)
    only_prices = [part for part in PARTS if parts[part]] == ["list_prices"]
    fewest = min(old.requests, new.requests)
    # How many standard errors a change must exceed to be more than noise.
    t_value = student_t(fewest - 1) if fewest >= FEWEST_REQUESTS else None
    shared, ratio = _shared_tasks(old, new), _ratio(old, new, t_value)
    alike = compared or (shared.cost() if shared else None)
    is_same_work = False
    if alike and alike.paired and _is_whole(alike, ratio):
        is_same_work, fewest = True, alike.tasks
        ratio = Interval(value=ratio.value, low=alike.cost_ratio.low, high=alike.cost_ratio.high)
    noise = None
    if t_value and fewest >= FEWEST_REQUESTS:
        margins = {part: t_value * error for part, error in errors.items()}
        noise = _within_noise(before.cost_usd, parts, margins, shared, is_same_work)
    return Diff(
        old=before,
        new=after,
        total_change_usd=round(after.cost_usd - before.cost_usd, 10),
        change_usd=Parts(**parts),
        within_noise=noise,
        cost_per_request_ratio=ratio,
        like_for_like=alike,
        edges=[edge for edge in _edges(old, new, t_value) if not (only_prices and _has_same_calls(edge))],
        content=_content(old, new, t_value),
    )
