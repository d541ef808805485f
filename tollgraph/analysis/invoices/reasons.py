"""Gives each cell's difference its reasons. Counts come first, and are valued at the invoice's own rates."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from operator import itemgetter

from tollgraph.analysis.invoices.cells import FEES, Amounts, Cell
from tollgraph.analysis.invoices.lines import CACHE_KINDS, KINDS, Reason
from tollgraph.analysis.invoices.rates import set_factors

_DEVIATIONS = 3
_SPECK = Decimal("1e-7")  # what arithmetic in floats may leave over


def exact(usd: float | Decimal) -> Decimal:
    return round(Decimal(usd), 10)


@dataclass
class Explained:
    cell: Cell
    invoice_usd: Decimal
    gaps: dict[Reason, float] = field(default_factory=dict)
    is_floor: bool = False  # there are only counts, and no price for them
    missing_usd: float | None = None  # of the invoice's tokens, those that the traces lack
    unseen_usd: float = 0  # the estimate of what sampling left out
    margin_usd: float = 0  # this cell's part of how far off that may be

    def settled(self) -> dict[Reason, Decimal]:
        """These sum to the difference exactly."""
        gaps = {reason: exact(usd) for reason, usd in self.gaps.items() if abs(usd) >= _SPECK}
        if rest := self.invoice_usd - self.cell.traced_usd - sum(gaps.values()):
            reason = _largest(gaps) if gaps and abs(rest) < 10 * _SPECK else "unexplained"
            gaps[reason] = gaps.get(reason, 0) + rest
        return gaps


def _largest(gaps: dict[Reason, Decimal]) -> Reason:
    return max(gaps, key=lambda reason: abs(gaps[reason]))


def _miscounted_cache(counted: Amounts, traced: Amounts) -> Amounts:
    """The tokens that traces have as plain input, and the invoice as cached."""
    moved = dict.fromkeys(KINDS, 0.0)
    for kind in CACHE_KINDS:
        spare = traced["input"] + moved["input"] - counted["input"]
        moved[kind] = max(min(spare, counted[kind] - traced[kind]), 0)
        moved["input"] -= moved[kind]
    return moved


def _of_fees(cell: Cell, has_amounts: bool) -> Explained:
    unseen = cell.sum("unseen_cost_usd")
    invoice = exact(cell.invoice_usd or 0) if has_amounts else cell.traced_usd + exact(unseen)
    # Sampling cannot have left out more than was charged.
    unseen = max(min(unseen, float(invoice - cell.traced_usd)), 0)
    return Explained(cell, invoice, {"sampling": unseen, "fees": float(invoice - cell.traced_usd) - unseen})


def _factors(cell: Cell, has_amounts: bool) -> Amounts | None:
    if not has_amounts:
        return dict.fromkeys(KINDS, float(cell.is_priced))
    if cell.factors or cell.counted is None or not (worth := sum(cell.counted_worth.values())):
        return cell.factors
    return dict.fromkeys(KINDS, float(cell.invoice_usd or 0) / worth)  # a model with no price


def _of_tokens(cell: Cell, has_amounts: bool) -> Explained:
    found = Explained(cell, exact(cell.invoice_usd or 0), is_floor=not (has_amounts or cell.is_priced))
    if has_amounts and not cell.lines:
        found.gaps["not_invoiced"] = -float(cell.traced_usd)
    elif has_amounts and not any(cell.traced.values()):
        found.missing_usd = float(found.invoice_usd - cell.traced_usd)
    elif (factors := _factors(cell, has_amounts)) is None:
        found.gaps["sampling"] = cell.sum("unseen_cost_usd")
    elif cell.invoice_usd is not None or not has_amounts:
        found.unseen_usd = sum(factors[kind] * cell.unseen[kind] for kind in KINDS)
        if has_amounts:
            repriced = sum(factors[kind] * cell.worth[kind] for kind in KINDS)
            found.gaps["rate"] = repriced + cell.sum("fee_usd") - float(cell.traced_usd)
            found.gaps["sampling"] = cell.sum("unseen_fee_usd")
        if cell.counted is None:
            found.gaps["sampling"] += found.unseen_usd
            return found
        moved = _miscounted_cache(cell.counted, cell.traced)
        rate = {kind: factors[kind] * cell.per_token[kind] for kind in KINDS}
        found.gaps["cache"] = sum(moved[kind] * rate[kind] for kind in KINDS)
        found.missing_usd = sum((cell.counted[k] - cell.traced[k] - moved[k]) * rate[k] for k in KINDS)
        if not has_amounts:
            found.invoice_usd = cell.traced_usd + exact(found.missing_usd + found.gaps["cache"])
    return found


def usd_by_source(cells: Sequence[Cell]) -> dict[str | None, float]:
    found: dict[str | None, float] = defaultdict(float)
    for line in (line for cell in cells for line in cell.lines if line.usd and not line.fee):
        found[line.source] += float(line.usd or 0)
    return found


def _share_out_sampled(rows: Sequence[Explained]) -> None:
    """A sample tells only roughly what it left out. Within that margin, all that is missing is put down to it."""
    cells = [row.cell for row in rows]
    unseen_tokens = sum(cell.sum(f"unseen_{kind}") for cell in cells for kind in KINDS)
    unseen = sum(row.unseen_usd for row in rows)
    margin = _DEVIATIONS * unseen * math.sqrt(sum(cell.sum("variance") for cell in cells)) / unseen_tokens
    beyond = sum(row.missing_usd or 0 for row in rows) - unseen
    # If one project or key is clearly the nearest to that size, its own amounts are better than the estimate.
    ranked = sorted(
        ((abs(usd - beyond), name) for name, usd in usd_by_source(cells).items()), key=itemgetter(0)
    )
    is_known = len(ranked) > 1 and ranked[0][0] <= min(margin, ranked[1][0] / 2)
    for row in rows:
        missing = row.missing_usd or 0
        if abs(beyond) <= margin:
            other = 0.0
        else:
            other = usd_by_source([row.cell])[ranked[0][1]] if is_known else missing - row.unseen_usd
        row.gaps["untraced" if beyond > 0 else "not_invoiced"] = other
        row.gaps["sampling"] = row.gaps.get("sampling", 0) + missing - other
        row.missing_usd, row.margin_usd = None, margin / len(rows)


def explain(cells: Sequence[Cell], has_amounts: bool) -> list[Explained]:
    """For the cells of one account, in order of time."""
    by_model: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        by_model[cell.model].append(cell)
    explained = [_of_fees(cell, has_amounts) for cell in by_model.pop(FEES, [])]
    sampled = [cell.period for cell in cells if cell.sum("variance")]
    for own in by_model.values():
        if has_amounts:
            set_factors(own)
        rows = [_of_tokens(cell, has_amounts) for cell in own]
        in_sample = [
            r
            for r in rows
            if r.missing_usd is not None and sampled and sampled[0] <= r.cell.period <= sampled[-1]
        ]
        if any(row.unseen_usd for row in in_sample):
            _share_out_sampled(in_sample)
        for row in rows:
            if row.missing_usd:
                row.gaps["untraced" if row.missing_usd > 0 else "not_invoiced"] = row.missing_usd
        explained += rows
    return explained
