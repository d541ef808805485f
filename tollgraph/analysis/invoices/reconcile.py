"""Reconciles invoices with the traces."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from tollgraph.analysis.invoices import notes, pulling
from tollgraph.analysis.invoices.accounts import Account, accounts_of, model_namer
from tollgraph.analysis.invoices.cells import FEES, bills, cells_of, traced_rows
from tollgraph.analysis.invoices.config_lines import config_lines
from tollgraph.analysis.invoices.dates import DAY, zone_named
from tollgraph.analysis.invoices.lines import Reason, Statement, Stretch
from tollgraph.analysis.invoices.reading import read_statement
from tollgraph.analysis.invoices.reasons import Explained, explain
from tollgraph.analysis.invoices.results import (
    DayComparison,
    Difference,
    ModelComparison,
    NamedDifference,
    Reconciliation,
)
from tollgraph.analysis.stray_times import traffic_of
from tollgraph.ingest.files.inputs import STDIN, find_inputs
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import midnight
from tollgraph.profiles.loading import Location
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row
from tollgraph.profiles.rates import to_moment


def _days(stretches: Iterable[Stretch]) -> dict[str, Any]:
    starts, ends = zip(*stretches, strict=True)
    # A day that begins in the afternoon is still one day.
    return {"first_day": min(starts).date(), "last_day": max(*starts, max(ends) - timedelta(hours=23)).date()}


def _dates(stretches: Iterable[Stretch]) -> str:
    return "{first_day} to {last_day}".format(**_days(stretches))


def _statements(
    profile: Profile,
    traced: Stretch,
    paths: Sequence[Location],
    pull: Sequence[str],
    url: str | None,
    zone: str | None,
) -> list[Statement]:
    if not (paths or pull):
        raise TollgraphError(
            "Name an invoice file, or pull the reports with --from openai or --from anthropic."
        )
    if url and len(pull) != 1:
        raise TollgraphError("--url is the address of one provider's API. Give it with one --from.")
    if STDIN in paths:
        raise TollgraphError("An invoice cannot come from standard input. Save it, and name the file.")
    statements = [read_statement(os.fspath(file.name), zone_named(zone)) for file in find_inputs(paths)]
    first, last = profile.filters.since or traced.start, profile.filters.until or traced.end + DAY
    start, end = (midnight(moment.astimezone(UTC).date()) for moment in (first, last))
    for provider in dict.fromkeys(name.lower() for name in pull):
        statements += pulling.pull(provider, url, start, max(end, start + DAY))
    if not any(line.usd is not None or line.counts for statement in statements for line in statement.lines):
        raise TollgraphError(
            "The invoice has no amounts and no counts of tokens. Check its period and its account."
        )
    return statements


def _share_out(accounts: Sequence[Account], calls: Sequence[Row]) -> tuple[list[list[Row]], list[Row]]:
    """The calls that each account billed, and those in its periods that none did."""
    models = [account.models for account in accounts]
    billed: list[list[Row]] = [[] for _ in accounts]
    others = []
    for row in calls:
        covering = [n for n, account in enumerate(accounts) if account.period_at(row["stretch"])]
        if (own := next((n for n in covering if bills(accounts[n], row, models[n])), None)) is not None:
            billed[own].append(row)
        elif covering:
            others.append(row)
    return billed, others


def _summed(rows: Iterable[Explained]) -> list[tuple[Reason, Decimal]]:
    gaps: dict[Reason, Decimal] = defaultdict(Decimal)
    for row in rows:
        for reason, usd in row.settled().items():
            gaps[reason] += usd
    return sorted(((reason, usd) for reason, usd in gaps.items() if usd), key=lambda gap: -abs(gap[1]))


def _compared(rows: Sequence[Explained]) -> dict[str, Any]:
    cells = [row.cell for row in rows if row.cell.model != FEES]
    is_counted = cells and all(cell.counted is not None for cell in cells)
    return {
        "invoice_usd": sum(row.invoice_usd for row in rows),
        "traced_usd": sum(row.cell.traced_usd for row in rows),
        "invoice_is_floor": any(row.is_floor for row in rows),
        "unpriced_calls": round(sum(cell.sum("unpriced_calls") for cell in cells)),
        "invoice_tokens": round(sum(sum((c.counted or {}).values()) for c in cells)) if is_counted else None,
        "traced_tokens": round(sum(sum(cell.traced.values()) for cell in cells)),
        "gaps": [Difference(reason=reason, cost_usd=float(usd)) for reason, usd in _summed(rows)],
    }


def _names(rows: Sequence[Explained], reason: Reason) -> list[str]:
    sizes: dict[str, Decimal] = defaultdict(Decimal)
    for row in rows:
        if usd := row.settled().get(reason):
            fees = [
                (line.fee, line.usd) for line in row.cell.lines if line.fee and line.usd and reason == "fees"
            ]
            for name, amount in fees or [(row.cell.model, usd)]:
                sizes[name] += amount
    largest = max(map(abs, sizes.values()))
    return sorted(
        (name for name in sizes if 1_000 * abs(sizes[name]) >= largest), key=lambda n: (-abs(sizes[n]), n)
    )


def _traced_share(invoice_usd: Decimal, gaps: dict[Reason, Decimal]) -> float | None:
    charged = invoice_usd - min(gaps.get("fees", 0), 0)  # before credits
    missing = sum(max(usd, Decimal(0)) for reason, usd in gaps.items() if reason not in ("rate", "cache"))
    return max(float(1 - missing / charged), 0) if charged > 0 else None


def reconcile(
    profile: Profile, paths: Sequence[Location], pull: Sequence[str], url: str | None, zone: str | None
) -> Reconciliation:
    profile.require_requests()
    traffic = traffic_of(profile)
    now = datetime.now(UTC)
    traced = (
        Stretch(to_moment(traffic.first_ns), to_moment(traffic.last_ns)) if traffic else Stretch(now, now)
    )
    statements, pricer = _statements(profile, traced, paths, pull, url, zone), Pricer(profile.config)
    models = {row["model"] for row in profile.rows("SELECT DISTINCT lower(model) AS model FROM any_calls")}
    accounts = list(accounts_of(statements, model_namer(pricer, models), profile.filters))
    periods = [period for account in accounts for period in account.periods]
    if not periods:
        raise TollgraphError(
            f"The invoice covers {_dates(s.stretch for s in statements)}, and none of its periods lies wholly "
            "between --since and --until. Widen those, or leave them out."
        )
    billed, others = _share_out(accounts, traced_rows(profile, [end for period in periods for end in period]))
    if not any(billed):
        raise TollgraphError(
            notes.no_such_calls(others)
            if others
            else f"The periods do not overlap: the invoice covers {_dates(periods)}, and the traces "
            f"{traced.start.date()} to {traced.end.date()}.\nExport the invoice for the days of the traces."
        )
    rows = [
        row
        for account, calls in zip(accounts, billed, strict=True)
        for row in explain(cells_of(account, calls, pricer), account.has_amounts)
    ]
    rows.sort(key=lambda row: (row.cell.period, row.cell.model))
    by_model: dict[str, list[Explained]] = defaultdict(list)
    for row in rows:
        by_model[row.cell.model].append(row)
    whole, gaps = _compared(rows), _summed(rows)
    named = [
        NamedDifference(reason=reason, cost_usd=float(usd), names=_names(rows, reason))
        for reason, usd in gaps
    ]
    whole["gaps"] = named
    return Reconciliation(
        **whole,
        **_days(periods),
        difference_usd=whole["invoice_usd"] - whole["traced_usd"],
        traced_share=_traced_share(whole["invoice_usd"], dict(gaps)),
        is_estimated=not all(account.has_amounts for account in accounts),
        sampling_margin_usd=sum(row.margin_usd for row in rows) or None,
        config_lines=config_lines(profile, pricer, rows),
        models=sorted(
            (ModelComparison(model=model, **_compared(own)) for model, own in by_model.items()),
            key=lambda one: (one.model == FEES, -one.invoice_usd, one.model),
        ),
        days=[DayComparison(model=r.cell.model, **_days([r.cell.period]), **_compared([r])) for r in rows],
        warnings=[*profile.warnings, *notes.about(profile, statements, accounts, rows, others)],
    )
