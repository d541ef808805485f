"""Splits the change in a bill into six parts that add up to it, and says how uncertain each is.

The old bill becomes the new one a factor at a time, in the order of `PARTS`. So each part is valued with the
factors before it at their new values, and those after it at their old.
"""

import math
from collections.abc import Iterable

from tollgraph.analysis.history.snapshot import ClassBill, Line, Snapshot
from tollgraph.model.units import kind_of

PARTS = ("traffic", "class_mix", "calls", "size", "model_mix", "list_prices")

Amounts = dict[str, float]


def _totals(lines: Iterable[tuple[object, float, float]]) -> dict[object, tuple[float, float]]:
    totals: dict[object, tuple[float, float]] = {}
    for key, quantity, usd in lines:
        so_far = totals.get(key, (0, 0))
        totals[key] = so_far[0] + quantity, so_far[1] + usd
    return {key: pair for key, pair in totals.items() if pair[0]}


class _OldPrices:
    def __init__(self, old: Snapshot) -> None:
        lines = [line for bill in old.classes for line in bill.lines if line.unit != "reported"]
        self._paid = _totals(((line.price_list, line.unit), line.quantity, line.cost_usd) for line in lines)

    def cost(self, line: Line) -> float:
        """What was not bought before has no old price, and so no change of price."""
        quantity, usd = self._paid.get((line.price_list, line.unit), (line.quantity, line.cost_usd))
        return line.quantity * usd / quantity if quantity else 0

    def by_kind(self, bill: ClassBill, *, as_paid: bool = False) -> dict[object, tuple[float, float]]:
        return _totals(
            (kind_of(line.unit), line.quantity, line.cost_usd if as_paid else self.cost(line))
            for line in bill.lines
        )


def _steps(old: ClassBill | None, new: ClassBill, prices: _OldPrices) -> list[float]:
    """A class's new traffic at its old cost per request, then with its new calls, size, models and prices."""
    bought = prices.by_kind(new)
    at_old_prices = sum(usd for _, usd in bought.values())
    paid = sum(line.cost_usd for line in new.lines)
    if old is None:  # A new class has no earlier figures, so its whole cost counts as class mix.
        return [*[at_old_prices] * 4, paid]
    before = prices.by_kind(old, as_paid=True)
    old_usd = sum(usd for _, usd in before.values())
    with_size = sum(
        quantity * before[kind][1] / before[kind][0] if kind in before else usd
        for kind, (quantity, usd) in bought.items()
    )
    with_calls = old_usd / old.calls * new.calls if old.calls else with_size
    return [old_usd / old.requests * new.requests, with_calls, with_size, at_old_prices, paid]


def variance_of_mean(count: int, total: float, squares: float) -> float:
    return max(squares - total * total / count, 0) / (count - 1) / count if count > 1 else 0


def _relative_variance(n: int, a: float, b: float, aa: float, ab: float, bb: float) -> float:
    """Of the ratio a / b of two totals over n requests. `aa`, `ab` and `bb` are sums of products."""
    if not (a and b):
        return 0
    return max(aa / a**2 - 2 * ab / (a * b) + bb / b**2, 0) * n / (n - 1)


def _uncertainties(bill: ClassBill) -> list[float]:
    """The relative variances of calls per request, tokens per call and dollars per token."""
    n, m, tokens = bill.requests, bill.moments, bill.input_tokens + bill.output_tokens
    if n < 2:
        return [0, 0, 0]
    return [
        _relative_variance(n, bill.calls, n, m.calls_calls, bill.calls, n),
        _relative_variance(n, tokens, bill.calls, m.tokens_tokens, m.calls_tokens, m.calls_calls),
        _relative_variance(n, bill.cost_usd or 0, tokens, m.cost_cost, m.tokens_cost, m.tokens_tokens),
    ]


def split_change(old: Snapshot, new: Snapshot) -> tuple[Amounts, Amounts]:
    """Each part in dollars, and the standard error that chance alone would give it."""
    prices, earlier = _OldPrices(old), {bill.name: bill for bill in old.classes}
    old_usd, new_usd = old.cost_usd or 0, new.cost_usd or 0
    mean = old_usd / old.requests
    steps = {bill.name: _steps(earlier.get(bill.name), bill, prices) for bill in new.classes}
    bills = [old_usd, mean * new.requests, *map(sum, zip(*steps.values(), strict=True))]
    # Calls are priced to ten decimals, so anything smaller than their rounding is no change.
    rounding = 1e-10 * (old.calls + new.calls) * max(1, new.requests / old.requests) + 1e-9 * max(bills)
    parts = {part: bills[index + 1] - bills[index] for index, part in enumerate(PARTS)}
    parts = {part: round(usd, 10) if abs(usd) > rounding else 0.0 for part, usd in parts.items()}
    largest = max(parts, key=lambda part: abs(parts[part]))
    parts[largest] = round(parts[largest] + new_usd - old_usd - sum(parts.values()), 10)

    between = sum(bill.requests * ((bill.cost_usd or 0) / bill.requests - mean) ** 2 for bill in old.classes)
    variances = dict.fromkeys(PARTS, 0.0)
    variances["traffic"] = mean**2 * (old.requests + new.requests)
    variances["class_mix"] = new.requests**2 * between / old.requests * (1 / old.requests + 1 / new.requests)
    for bill in new.classes:
        if bill.name in earlier:
            both = zip(_uncertainties(bill), _uncertainties(earlier[bill.name]), strict=True)
            for part, usd, pair in zip(PARTS[2:5], steps[bill.name], both, strict=False):
                variances[part] += usd**2 * sum(pair)
    return parts, {part: math.sqrt(variance) for part, variance in variances.items()}
