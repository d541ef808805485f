"""How screens and the page speak of what the bill paid for."""

from collections.abc import Sequence
from typing import NamedTuple

from tollgraph.analysis.content.paid_for import PaidFor
from tollgraph.analysis.gaps import counted
from tollgraph.model.content import CONTENT_KINDS, OTHER
from tollgraph.model.rounding import to_digits
from tollgraph.reports.numbers import count, money_column, number, share_of

_ROWS = 6
# In a long list, a tool's results need this share of the whole for a row of their own.
_OWN_ROW_SHARE = 0.05
_WHY_UNKNOWN = {
    "no_text": "to split it, record with `tollgraph run`",
    "not_in_text": "untraced system prompts or schemas?",
    "not_in_transcript": "unlogged: system prompt, schemas, reminders",
    "no_price": "to split a stated cost, give the model a price",
}
_WHAT_EACH_IS = {"output": "an answer", "reasoning": "a call"}


class PaidLine(NamedTuple):
    label: str
    amount: str  # dollars, or tokens where no call has a cost
    share: str
    note: str
    kind: str  # of content; "unknown" for several together
    size: float | None  # the amount as a number


def kind_label(kind: str) -> str:
    """For all of a kind together."""
    together = {"tool_schema": "tool schemas", "tool_result": "tool results", "fee": "fees"}
    return together.get(kind) or CONTENT_KINDS.get(kind, kind)


def content_label(kind: str, name: str | None) -> str:
    if name == OTHER:
        return f"other {kind_label(kind)}"
    if name is None and kind != "tool_result":
        return kind_label(kind)
    return CONTENT_KINDS.get(kind, kind).format(name=name or "unnamed tools")


def _label(row: PaidFor) -> str:
    return f"schemas of {counted(row.tools, 'tool')}" if row.tools else content_label(row.kind, row.name)


def size_note(kind: str, tokens_each: float | None, reads: float | None) -> str:
    if not (tokens_each and reads) or kind in ("unknown", "fee"):
        return ""
    size = f"{count(to_digits(tokens_each, 3))} tokens"
    if kind in _WHAT_EACH_IS:
        return f"{size} {_WHAT_EACH_IS[kind]}"
    often = "once" if round(reads, 1) == 1 else f"{number(reads).removesuffix('.0')} times"
    return f"{size}, read {often}" if kind == "tool_schema" else f"{size} each, read {often}"


def _note(row: PaidFor) -> str:
    if row.why_unknown:
        return _WHY_UNKNOWN[row.why_unknown]
    if row.tools_never_called:
        return f"{row.tools_never_called:,} {'was' if row.tools_never_called == 1 else 'were'} never called"
    return size_note(row.kind, row.tokens_each, row.reads)


def is_priced(rows: Sequence[PaidFor]) -> bool:
    return any(row.cost_usd for row in rows)


class _Entry(NamedTuple):
    label: str
    amount: float | None
    note: str
    kind: str


def _together(label: str, entries: Sequence[_Entry]) -> _Entry:
    known = [entry.amount for entry in entries if entry.amount is not None]
    kind, *others = {entry.kind for entry in entries}
    return _Entry(label, sum(known) if known else None, "", "unknown" if others else kind)


def paid_lines(rows: Sequence[PaidFor], most: int = _ROWS) -> list[PaidLine]:
    """The largest rows, and the rest as one, so that the column adds up."""
    priced = is_priced(rows)
    entries = [
        _Entry(_label(row), row.cost_usd if priced else row.tokens, _note(row), row.kind) for row in rows
    ]
    whole = sum(entry.amount or 0 for entry in entries)
    results = [entry for entry, row in zip(entries, rows, strict=True) if row.kind == "tool_result"]
    small = [entry for entry in results if (entry.amount or 0) < _OWN_ROW_SHARE * whole]
    if len(entries) > most + 1 and len(small) > 1:  # Together, they may be among the largest.
        label = f"results of {len(small):,} {'other tools' if len(small) < len(results) else 'tools'}"
        entries = [entry for entry in entries if entry not in small] + [_together(label, small)]
        entries.sort(key=lambda entry: -(entry.amount or 0))
    if len(entries) > most + 1:
        entries[most:] = [_together(f"{len(entries) - most:,} more", entries[most:])]
    amounts = [entry.amount for entry in entries]
    texts = money_column(amounts) if priced else map(count, amounts)
    return [
        PaidLine(entry.label, text, share_of(entry.amount, whole), entry.note, entry.kind, entry.amount)
        for entry, text in zip(entries, texts, strict=True)
    ]
