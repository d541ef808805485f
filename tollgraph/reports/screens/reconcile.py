"""`tollgraph reconcile`."""

import math
from collections.abc import Sequence

from tollgraph.analysis.gaps import counted, first_few
from tollgraph.analysis.invoices.lines import Reason
from tollgraph.analysis.invoices.results import Compared, ModelComparison, Reconciliation
from tollgraph.reports.document import Command, Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, at_least, money, percent
from tollgraph.reports.phrases import days
from tollgraph.reports.spreadsheet import to_csv

_REASONS: dict[Reason, str] = {
    "untraced": "calls that were not traced",
    "sampling": "calls that sampling left out",
    "rate": "a different rate",
    "cache": "cached tokens traced as plain input",
    "fees": "fees, taxes and credits",
    "not_invoiced": "calls that were not invoiced",
    "unexplained": "unexplained",
}
_ROWS = 10
_NAMED = 2


def _decimals(found: Reconciliation) -> int:
    """Cents, as on the invoice, unless it is too small for those to say much."""
    largest = max(abs(found.invoice_usd), found.traced_usd)
    return 2 if largest >= 1 else 4 if largest >= 0.01 else 6


def _usd(found: Reconciliation, usd: float) -> str:
    return money(round(usd, _decimals(found)), _decimals(found))


def _change(found: Reconciliation, usd: float) -> str:
    return ("+" if round(usd, _decimals(found)) > 0 else "") + _usd(found, usd)


def _at_least(found: Reconciliation, usd: float, is_floor: bool) -> str:
    return UNKNOWN if is_floor and not usd else at_least(_usd(found, usd), is_floor, "≥")


def _traced(found: Reconciliation, rows: Sequence[Compared]) -> str:
    return _at_least(found, sum(row.traced_usd for row in rows), any(row.unpriced_calls for row in rows))


def _invoiced(found: Reconciliation, rows: Sequence[Compared]) -> str:
    return _at_least(found, sum(row.invoice_usd for row in rows), any(row.invoice_is_floor for row in rows))


def _shown_difference(found: Reconciliation, row: Compared) -> float:
    return round(row.invoice_usd, _decimals(found)) - round(row.traced_usd, _decimals(found))


def _answer(found: Reconciliation) -> Paragraph:
    difference = _shown_difference(found, found)
    opening = "The invoice is "
    if found.is_estimated:
        opening = (
            f"At the config's rates, the usage is worth {'at least ' if found.invoice_is_floor else '~'}"
        )
    than = f"{_usd(found, abs(difference))} {'more' if difference > 0 else 'less'} than the traces"
    answer = f"{opening}{_usd(found, found.invoice_usd)}: {than if difference else 'the same as the traces'}."
    return Paragraph([answer, days(found.first_day, found.last_day)], lead=True)


def _bridge(found: Reconciliation) -> Table:
    """From the traces to the invoice. A gap may be rounded the other way, so that the column adds up."""
    amounts = [round(gap.cost_usd, _decimals(found)) for gap in found.gaps]
    step = 10 ** -_decimals(found)
    while amounts and (steps := round((_shown_difference(found, found) - sum(amounts)) / step)):
        nearest = max(range(len(amounts)), key=lambda n: steps * (found.gaps[n].cost_usd - amounts[n]))
        amounts[nearest] += math.copysign(step, steps)
    gaps = [
        [f"  {_REASONS[gap.reason]}", _change(found, usd), first_few(gap.names, _NAMED)]
        for gap, usd in zip(found.gaps, amounts, strict=True)
        if round(usd, _decimals(found))
    ]
    whole = ["Usage" if found.is_estimated else "Invoice", _invoiced(found, [found]), ""]
    return Table(["", "", ""], "lrw", [["Traces", _traced(found, [found]), ""], *gaps, whole] if gaps else [])


def _figures(found: Reconciliation, rows: Sequence[ModelComparison]) -> list[str]:
    invoice, traced = sum(row.invoice_usd for row in rows), sum(row.traced_usd for row in rows)
    of_tokens = [row for row in rows if row.invoice_tokens is not None or row.traced_tokens]
    tokens = "" if not of_tokens else UNKNOWN
    if of_tokens and all(row.invoice_tokens is not None for row in of_tokens):
        whole = sum(row.invoice_tokens or 0 for row in of_tokens)
        tokens = percent(sum(row.traced_tokens for row in of_tokens) / whole) if whole else ""
    invoiced = _invoiced(found, rows)
    difference = round(invoice, _decimals(found)) - round(traced, _decimals(found))
    return [
        tokens,
        invoiced,
        _traced(found, rows),
        UNKNOWN if invoiced == UNKNOWN else _change(found, difference),
    ]


def _tables(found: Reconciliation, in_full: bool) -> Document:
    headers = ["Tokens traced", "Usage" if found.is_estimated else "Invoice", "Traces", "Gap"]
    most = len(found.models) if in_full or len(found.models) == _ROWS + 1 else _ROWS
    rows = [[row.model, *_figures(found, [row])] for row in found.models[:most]]
    if rest := found.models[most:]:
        rows.append([f"{len(rest):,} more", *_figures(found, rest)])
    by_day = [[str(row.first_day), row.model, *_figures(found, [row])] for row in found.days if in_full]
    return [Table(["Model", *headers], "lrrrr", rows), Table(["Day", "Model", *headers], "rlrrrr", by_day)]


def reconcile_screen(found: Reconciliation, *, in_full: bool = False) -> Document:
    notes = list(found.warnings)
    if found.unpriced_calls:
        calls = counted(found.unpriced_calls, "traced call", "has/have")
        notes.insert(0, f"{calls} no price, so what the invoice charged for that counts as a different rate.")
    if found.sampling_margin_usd:
        notes.insert(
            0,
            f"A sample tells only roughly what it left out, so up to {_usd(found, found.sampling_margin_usd)} may "
            "belong on the other side between sampling and untraced calls.",
        )
    closing = [
        f"{percent(found.traced_share)} of the {'usage' if found.is_estimated else 'invoice'} is traced."
    ]
    if found.config_lines:
        closing.append("To close the gap in rates, put this in tollgraph.toml:")
    return [
        _answer(found),
        _bridge(found),
        *_tables(found, in_full),
        Labelled([("Notes", notes)]),
        Paragraph(closing),
        Labelled([("Paste", list(map(Command, found.config_lines)))]),
    ]


def days_to_csv(found: Reconciliation) -> str:
    """One row for each day and model, with a column for each reason."""
    names = ["first_day", "last_day", "model", "invoice_tokens", "traced_tokens", "invoice_usd", "traced_usd"]
    rows = (
        [
            *(getattr(day, name) for name in names),
            *(sum(gap.cost_usd for gap in day.gaps if gap.reason == reason) for reason in _REASONS),
        ]
        for day in found.days
    )
    return to_csv([*names, *(f"{reason}_usd" for reason in _REASONS)], rows)
