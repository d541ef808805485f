"""The tables of `tollgraph report`."""

from collections.abc import Sequence
from typing import TypeVar

from tollgraph.analysis.bill.groups import NO_TOOL, ContentGroup, Group, Grouping
from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.content.paid_for import PaidFor
from tollgraph.analysis.results import Causes, Figures
from tollgraph.model.causes import CAUSES
from tollgraph.reports import phrases
from tollgraph.reports.content_phrases import is_priced, kind_label, paid_lines, size_note
from tollgraph.reports.document import Table
from tollgraph.reports.numbers import at_least, count, money_column, number, percent, seconds, share_of

Row = TypeVar("Row")
_BAR_WIDTH = 8
_ROWS = 8
_GROUP_ROWS = 30
MOST_FINDINGS = 5


def _bills(rows: Sequence[Figures], limit: int, bill: float | None) -> list[list[str]]:
    """The cost and share of the first rows, and of all the rest together."""
    groups = [[row] for row in rows[:limit]]
    if len(rows) > limit:
        groups.append(list(rows[limit:]))
    costs = [_known_sum([row.cost_usd for row in group]) for group in groups]
    return [
        [at_least(text, any(row.is_floor for row in group), "≥"), share_of(cost, bill)]
        for text, cost, group in zip(money_column(costs), costs, groups, strict=True)
    ]


def _fold(rows: Sequence[Row], limit: int) -> tuple[Sequence[Row], Sequence[Row]]:
    if len(rows) == limit + 1:  # "1 more" saves nothing
        return rows, []
    return rows[:limit], rows[limit:]


def main_cause(causes: Causes) -> str:
    return next((phrases.cause_name(cause) for cause, _ in causes.ranked()), "")


def classes_table(report: Report) -> Table:
    shown, rest = _fold(report.classes, _ROWS)
    bills = _bills(report.classes, len(shown), report.totals.cost_usd)
    spreads = [row.cost_per_request_usd for row in shown]
    costs = money_column([usd for spread in spreads for usd in (spread.mean, spread.p50, spread.p95)])
    rows = []
    for index, row in enumerate(shown):
        counts = [count(row.requests), f"{row.calls / row.requests:,.1f}"]
        spread = costs[3 * index : 3 * index + 3]
        rows.append([row.name, *counts, *spread, bills[index][0], phrases.multiple(row.amplification)])
    if rest:
        rows.append(
            [f"{len(rest):,} more", count(sum(r.requests for r in rest)), *[""] * 4, bills[-1][0], ""]
        )
    return Table(["Class", "Requests", "Calls", "Mean", "p50", "p95", "Bill", "× baseline"], "lrrrrrrr", rows)


def causes_table(report: Report) -> Table:
    ranked = report.causes.ranked()
    rows = [
        [
            phrases.cause_name(cause),
            f"≤{text}" if cause == "payload" and report.payload_is_bound else text,
            share_of(usd, report.totals.cost_usd),
            "█" * round(_BAR_WIDTH * usd / ranked[0][1]),
            CAUSES[cause].meaning,
        ]
        for (cause, usd), text in zip(ranked, money_column([usd for _, usd in ranked]), strict=True)
    ]
    return Table(["Cause", "Bill", "", "", ""], "lrrll", rows)


def edges_table(report: Report) -> Table:
    shown, rest = _fold(report.edges, _ROWS)
    bills = _bills(report.edges, len(shown), report.totals.cost_usd)
    rows = [
        [phrases.edge_name(edge.caller, edge.callee), count(edge.calls), *bill, phrases.main_amplifier(edge)]
        for edge, bill in zip(shown, bills, strict=False)
    ]
    if rest:
        rows.append([f"{len(rest):,} more", count(sum(edge.calls for edge in rest)), *bills[-1], ""])
    return Table(["Edge", "Calls", "Self", "", ""], "lrrrw", rows)


def findings_table(report: Report) -> Table:
    shown = report.findings[:MOST_FINDINGS]
    rows = [
        [
            f"{finding.caller} fans out"
            if finding.kind == "fan_out"
            else phrases.edge_name(finding.caller, finding.callee),
            f"≤{text}" if finding.is_bound else text,
            percent(finding.share) if finding.share else "",
            finding.evidence,
        ]
        for finding, text in zip(shown, money_column([finding.cost_usd for finding in shown]), strict=True)
    ]
    return Table(["Finding", "Costs", "", ""], "lrrw", rows)


def paid_for_table(rows: Sequence[PaidFor]) -> Table:
    return Table(["Paid for", "Bill" if is_priced(rows) else "Tokens", "", ""], "lrrw", paid_lines(rows))


def _known_sum(amounts: Sequence[float | None]) -> float | None:
    known = [usd for usd in amounts if usd is not None]
    return sum(known) if known else None


def _kinds_table(kinds: Sequence[ContentGroup], bill: float | None) -> Table:
    rows = [
        [
            kind_label(row.name),
            count(row.tokens),
            text,
            share_of(row.cost_usd, bill),
            size_note(row.name, row.tokens_each, row.reads),
        ]
        for row, text in zip(kinds, money_column([row.cost_usd for row in kinds]), strict=True)
    ]
    return Table(["Paid for", "Tokens", "Bill", "", ""], "lrrrw", rows)


def _tools_table(groups: Sequence[ContentGroup], bill: float | None) -> Table:
    shown, rest = _fold([row for row in groups if row.name != NO_TOOL], _GROUP_ROWS)
    lines = [(row.name, [row]) for row in shown]
    if rest:
        lines.append((f"{len(rest):,} more", list(rest)))
    lines += [("everything else", [row]) for row in groups if row.name == NO_TOOL]
    schemas, results, costs = (
        [_known_sum([getattr(row, figure) for row in rows]) for _, rows in lines]
        for figure in ("schema_usd", "results_usd", "cost_usd")
    )
    amounts = money_column([*schemas, *results, *costs])
    texts = [amounts[index :: len(lines)] for index in range(len(lines))]
    table = []
    for (name, rows), (schema, result, cost), usd in zip(lines, texts, costs, strict=True):
        parts = ["", ""] if rows[0].name == NO_TOOL else [schema, result]
        sized = len(rows) == 1 and rows[0].reads
        sizes = [count(rows[0].tokens_each), number(rows[0].reads)] if sized else ["", ""]
        table.append([name, *sizes, *parts, cost, share_of(usd, bill)])
    return Table(["Tool", "Tokens a result", "Reads", "Schema", "Results", "Bill", ""], "lrrrrrr", table)


def groups_table(grouping: Grouping, bill: float | None) -> Table:
    if parts := [row for row in grouping.groups if isinstance(row, ContentGroup)]:
        return _tools_table(parts, bill) if grouping.by.lower() == "tool" else _kinds_table(parts, bill)
    groups = [row for row in grouping.groups if isinstance(row, Group)]
    shown, rest = _fold(groups, len(groups) if grouping.by == "day" else _GROUP_ROWS)
    bills = _bills(groups, len(shown), bill)
    costs = money_column(
        [usd for row in shown for usd in (row.cost_per_request_usd.mean, row.cost_per_request_usd.p95)]
    )
    rows = []
    for index, row in enumerate(shown):
        spread = costs[2 * index : 2 * index + 2]
        rows.append(
            [row.name, count(row.requests), count(row.calls), *spread, *bills[index], main_cause(row.causes)]
        )
    if rest:
        rows.append(
            [f"{len(rest):,} more", "", count(sum(row.calls for row in rest)), "", "", *bills[-1], ""]
        )
    headers = [grouping.by.capitalize(), "Requests", "Calls", "Mean", "p95", "Bill", "", "Main cause"]
    return Table(headers, "wrrrrrrl", rows)


def deliveries_table(report: Report) -> Table:
    rows = [
        [
            row.recipient,
            *map(count, (row.sent, row.stalled, row.started, row.finished, row.failed, row.attempts)),
            seconds(None if row.waiting_ms.p50 is None else row.waiting_ms.p50 / 1_000),
        ]
        for row in report.deliveries[:_GROUP_ROWS]
    ]
    return Table(
        ["Recipient", "Sent", "Stalled", "Started", "Finished", "Failed", "Attempts", "Wait"],
        "lrrrrrrr",
        rows,
    )
