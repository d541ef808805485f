"""What a reader should know beside a reconciliation's figures."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime

from tollgraph.analysis.gaps import first_few, gap_of
from tollgraph.analysis.invoices.accounts import Account
from tollgraph.analysis.invoices.cells import ALL_MODELS, FEES
from tollgraph.analysis.invoices.lines import Statement
from tollgraph.analysis.invoices.reasons import Explained, usd_by_source
from tollgraph.model.errors import shown
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row

_NAMED = 4
_NEARLY = 0.01
_MODEL_FIX = "If a model has another name on the invoice, add it under [aliases.models]."


def _listed(names: Iterable[str]) -> str:
    return first_few(sorted(set(map(shown, names))), _NAMED)


def _called(calls: Sequence[Row]) -> str:
    return _listed(f"{row['model']} at {row['biller']}" if row["biller"] else row["model"] for row in calls)


def no_such_calls(others: Sequence[Row]) -> str:
    return f"The invoice is for none of the traced calls, which are to {_called(others)}.\n{_MODEL_FIX}"


def _about_files(statements: Sequence[Statement], accounts: Sequence[Account]) -> Iterator[str]:
    for statement in statements:
        same_kind = (other for other in statements if other.has_amounts == statement.has_amounts)
        if statement.has_more and statement.stretch.end == max(other.stretch.end for other in same_kind):
            yield f"{shown(statement.name, 200)} says that more pages follow. Only its own days are compared."
    if not all(account.has_amounts for account in accounts):
        yield "A usage report has no dollars, so rates and fees are not checked. Add the cost report."
    if any(period.end > datetime.now(UTC) for account in accounts for period in account.periods[-1:]):
        yield "The invoice's last period is not over, so it may lack the latest calls."


def _about_counts(rows: Sequence[Explained], has_amounts: bool) -> Iterator[str]:
    traced = [row for row in rows if row.cell.model != FEES and any(row.cell.traced.values())]
    uncounted = [row for row in traced if row.cell.counted is None]
    if names := _listed(row.cell.model for row in uncounted if row.gaps.get("rate")):
        yield (
            f"The invoice has no token counts for {names}. It charged a steady share of the traced cost, which is "
            "taken to be a discount. Add the usage report to be sure."
        )
    unclear = (
        r for r in uncounted if abs(float(r.settled().get("unexplained", 0))) > _NEARLY * float(r.invoice_usd)
    )
    if names := _listed(row.cell.model for row in unclear):
        yield (
            f"The invoice has no token counts for {names}, so untraced calls cannot be told from another rate. "
            "Add the usage report, or the columns input_tokens and output_tokens."
        )
    if names := _listed(
        row.cell.model for row in traced if row.cell.lines and row.cell.invoice_usd is None and has_amounts
    ):
        yield f"The invoice has counts for {names} on days when it has no amount for them."
    unpriced = (row.cell for row in rows if not row.cell.is_priced and not row.cell.factors)
    if names := _listed(cell.model for cell in unpriced if cell.calls or not has_amounts):
        yield f"No price is known for {names}, and the invoice does not show it. Add one; see `tollgraph prices`."
    if any(row.cell.model == ALL_MODELS for row in rows):
        yield "The invoice does not name each line's model, so all models are compared together."


def _about_untraced(profile: Profile, rows: Sequence[Explained]) -> Iterator[str]:
    untraced = sum(row.gaps.get("untraced", 0) for row in rows)
    if untraced <= 0:
        return
    first, *_, last = [row.cell.period for row in rows if row.cell.calls] * 2
    outside = sum(row.gaps.get("untraced", 0) for row in rows if not first <= row.cell.period <= last)
    if outside > _NEARLY * untraced:
        yield (
            f"{outside / untraced:.0%} of what is untraced is on days before the first trace or after the last. "
            f"To leave those out, add --since {first.start.isoformat().removesuffix('T00:00:00+00:00')} "
            f"--until {last.end.isoformat().removesuffix('T00:00:00+00:00')}."
        )
    sources = usd_by_source([row.cell for row in rows])
    alike = [name for name, usd in sources.items() if name and abs(usd - untraced) <= _NEARLY * untraced]
    if len(alike) == 1:
        yield f"What is untraced equals the charges of one project or key: {shown(alike[0])}."
    if calls := round(sum(row.cell.sum("calls_without_usage") for row in rows if row.cell.model != FEES)):
        yield f"{gap_of('no_usage', calls).problem} Their cost counts as untraced."
    if dropped := profile.value("SELECT sum(spans_dropped) FROM span_counts"):
        yield f"{gap_of('dropped', dropped).problem} Their cost counts as untraced."


def about(
    profile: Profile,
    statements: Sequence[Statement],
    accounts: Sequence[Account],
    rows: Sequence[Explained],
    others: Sequence[Row],
) -> Iterator[str]:
    yield from _about_files(statements, accounts)
    yield from _about_counts(rows, all(account.has_amounts for account in accounts))
    yield from _about_untraced(profile, rows)
    surplus = -sum(row.gaps.get("not_invoiced", 0) for row in rows)
    if surplus > _NEARLY * float(sum(row.cell.traced_usd for row in rows)):
        yield (
            "The traces have calls that the invoice lacks. They may be billed to another account or under another "
            "name, or the invoice's days may be in another --timezone."
        )
    if others:
        yield f"Traced calls that this invoice is not for are left out: {_called(others)}."
