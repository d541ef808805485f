"""Finds the rates that an invoice charged for one model, as multiples of the config's."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tollgraph.analysis.invoices.cells import Amounts, Cell
from tollgraph.analysis.invoices.lines import KINDS

_SAME_RATE = 0.005  # days whose rates differ by less than this share have the same
_NO_CHANGE = 0.001  # a rate this near to the config's is the config's
_ROUND_NUMBER = 0.0001
_FEWEST_DAYS_UNCOUNTED = 3


class _Day(NamedTuple):
    paid: float
    worth: float  # of the same tokens at the config's rates
    rounding: float

    def fits(self, usd: float) -> bool:
        return abs(self.paid - usd) <= _SAME_RATE * abs(self.paid) + self.rounding + 1e-9


def _pooled(days: Sequence[_Day]) -> float:
    """Contracts have round numbers, so one is taken if the invoice's rounding allows it."""
    paid, worth = sum(day.paid for day in days), sum(day.worth for day in days)
    if worth <= 0:
        return 1
    rounding = math.hypot(*(day.rounding for day in days))
    exact = max(paid / worth, 0)
    simple = [(1.0, _NO_CHANGE), *((round(exact, digits), _ROUND_NUMBER) for digits in (2, 3))]
    return next((f for f, share in simple if abs(f * worth - paid) <= share * paid + rounding), exact)


def _steady(days: Sequence[_Day]) -> float | None:
    paid, worth = sum(day.paid for day in days), sum(day.worth for day in days)
    return _pooled(days) if worth > 0 and all(day.fits(day.worth * paid / worth) for day in days) else None


def _day_by_day(days: Sequence[_Day], is_priced: bool) -> list[float]:
    """A rate lasts. A single day that differs keeps its neighbour's, and so its difference stays unexplained."""
    runs: list[list[int]] = []
    used = [index for index, day in enumerate(days) if day.worth > 0]
    for index in used:
        if runs and _steady([days[each] for each in (*runs[-1], index)]) is not None:
            runs[-1].append(index)
        else:
            runs.append([index])
    lasting = [run for run in runs if len(run) > 1 or len(runs) == 1]
    if lasting and 2 * sum(map(len, lasting)) >= len(used):
        rates = [(run[0], _pooled([days[each] for each in run])) for run in lasting]
        return [
            next((f for first, f in reversed(rates) if first <= n), rates[0][1]) for n in range(len(days))
        ]
    sides = {
        0 if days[n].fits(days[n].worth) else math.copysign(1, days[n].paid - days[n].worth) for n in used
    }
    return [_pooled(days) if len(sides) == 1 or not is_priced else 1] * len(days)


def _solved(cells: Sequence[Cell], days: Sequence[_Day]) -> Amounts | None:
    """Each kind's rate from days' totals alone. That takes more days than kinds, and a mix that varies."""
    kinds = [kind for kind in KINDS if any(cell.counted_worth[kind] for cell in cells)]
    worth = np.array([[cell.counted_worth[kind] for kind in kinds] for cell in cells])
    if not 0 < len(kinds) < len(cells) + (len(kinds) == 1):
        return None
    factors, _, rank, _ = np.linalg.lstsq(worth, np.array([day.paid for day in days]), rcond=1e-4)
    fits = all(day.fits(usd) for day, usd in zip(days, worth @ factors, strict=True))
    if rank < len(kinds) or not fits or factors.min() <= 0:
        return None
    found = dict(zip(kinds, map(float, factors), strict=True))
    return dict.fromkeys(KINDS, found.get("input", 1)) | found


def _total(cell: Cell) -> _Day:
    # Fees that the invoice does not list apart are in its amount for the model.
    paid = float(cell.invoice_usd or 0) - cell.sum("fee_usd") - cell.sum("unseen_fee_usd")
    return _Day(paid, sum(cell.counted_worth.values()), cell.rounding_usd())


def _by_kind(cells: Sequence[Cell]) -> dict[str, list[_Day]] | None:
    paid = [amounts for cell in cells if (amounts := cell.paid) is not None]
    if len(paid) < len(cells):
        return None
    return {
        kind: [
            _Day(usd[kind], c.counted_worth[kind], c.rounding_usd(kind))
            for c, usd in zip(cells, paid, strict=True)
        ]
        for kind in KINDS
    }


def _of_counted(cells: Sequence[Cell]) -> list[Amounts] | None:
    is_priced = all(cell.is_priced for cell in cells)
    totals, kinds = list(map(_total, cells)), _by_kind(cells)
    every = [day for days in kinds.values() for day in days] if kinds else totals
    if is_priced and (factor := _steady(every)) is not None:
        return [dict.fromkeys(KINDS, factor)] * len(cells)
    if kinds:
        found = {
            kind: _day_by_day(days, is_priced) for kind, days in kinds.items() if any(d.worth for d in days)
        }
        others = found.get("input") or [1.0] * len(cells)
        return [{kind: found.get(kind, others)[n] for kind in KINDS} for n in range(len(cells))]
    if solved := _solved(cells, totals):
        return [solved] * len(cells)
    return [dict.fromkeys(KINDS, factor) for factor in _day_by_day(totals, True)] if is_priced else None


def _of_uncounted(cells: Sequence[Cell]) -> list[Amounts] | None:
    """With no counts, only a discount shows: the same share of the traced cost, day after day."""
    factor = _steady(list(map(_total, cells)))
    if (
        len(cells) < _FEWEST_DAYS_UNCOUNTED
        or not factor
        or factor >= 1
        or not all(c.is_priced for c in cells)
    ):
        return None
    return [dict.fromkeys(KINDS, factor)] * len(cells)


def set_factors(cells: Sequence[Cell]) -> None:
    """For the cells of one model, in order. One that tells nothing about rates takes those of the one before."""
    telling = [cell for cell in cells if cell.invoice_usd is not None and any(cell.traced.values())]
    counted = [cell for cell in telling if cell.counted is not None]
    if not (found := _of_counted(counted) if counted else _of_uncounted(telling)):
        return
    by_period = {cell.period: factors for cell, factors in zip(counted or telling, found, strict=True)}
    latest = found[0]
    for cell in cells:
        cell.factors = latest = by_period.get(cell.period, latest)
