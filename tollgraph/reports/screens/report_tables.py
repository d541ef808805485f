"""The tables of `tollgraph report`."""

from collections.abc import Sequence
from typing import TypeVar

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.bill.groups import NO_TOOL, ContentGroup, CrossedGroup, Group, Grouping
from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.bill.runaways import Runaway
from tollgraph.analysis.keys import TIME_KEYS
from tollgraph.analysis.results import Figures
from tollgraph.model.causes import CAUSES
from tollgraph.reports import phrases
from tollgraph.reports.content_phrases import kind_label, size_note
from tollgraph.reports.document import Document, Paragraph, Table
from tollgraph.reports.numbers import at_least, count, money, money_column, number, percent, seconds, share_of

Row = TypeVar("Row")
_BAR_WIDTH = 8
_ROWS = 30
_TOOL_ROWS = 20
_MOST_FINDINGS = 5
_MOST_RUNAWAYS = 3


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


def classes_table(report: Report, most: int = _ROWS) -> Table:
    shown, rest = _fold(report.classes, most)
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


def edges_table(report: Report, most: int = _ROWS) -> Table:
    shown, rest = _fold(report.edges, most)
    bills = _bills(report.edges, len(shown), report.totals.cost_usd)
    rows = [
        [phrases.edge_name(edge.caller, edge.callee), count(edge.calls), *bill, phrases.main_amplifier(edge)]
        for edge, bill in zip(shown, bills, strict=False)
    ]
    if rest:
        rows.append([f"{len(rest):,} more", count(sum(edge.calls for edge in rest)), *bills[-1], ""])
    return Table(["Handoff", "Calls", "Bill", "", ""], "lrrrw", rows)


def leading_findings(report: Report) -> list[Finding | Runaway]:
    """The costliest of each list, so that neither crowds the other out."""
    shown: list[Finding | Runaway] = [*report.runaways[:_MOST_RUNAWAYS], *report.findings[:_MOST_FINDINGS]]
    return sorted(shown, key=lambda one: -(one.cost_usd or 0))


def _finding_row(found: Finding | Runaway, cost: str, bill: float | None) -> list[str]:
    if isinstance(found, Runaway):
        share = share_of(found.cost_usd, bill) if found.cost_usd else ""
        return [f"{found.agent} runs away", cost, share, phrases.runaway_evidence(found)]
    return [
        f"{found.caller} fans out"
        if found.kind == "fan_out"
        else phrases.edge_name(found.caller, found.callee),
        f"≤{cost}" if found.is_bound else cost,
        percent(found.share) if found.share else "",
        found.evidence,
    ]


def findings_table(report: Report) -> Table:
    shown = leading_findings(report)
    costs = money_column([found.cost_usd for found in shown])
    rows = [
        _finding_row(found, cost, report.totals.cost_usd) for found, cost in zip(shown, costs, strict=True)
    ]
    return Table(["Finding", "Costs", "", ""], "lrrw", rows)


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


def _tools_table(tools: Sequence[ContentGroup], bill: float | None) -> Table:
    shown, rest = _fold(tools, _TOOL_ROWS)
    lines = [(row.name, [row]) for row in shown]
    if rest:
        lines.append((f"{len(rest):,} more", list(rest)))
    schemas, results, costs = (
        [_known_sum([getattr(row, figure) for row in rows]) for _, rows in lines]
        for figure in ("schema_usd", "results_usd", "cost_usd")
    )
    amounts = money_column([*schemas, *results, *costs])
    texts = [amounts[index :: len(lines)] for index in range(len(lines))]
    table = []
    for (name, rows), parts, usd in zip(lines, texts, costs, strict=True):
        sized = len(rows) == 1 and rows[0].reads
        sizes = [count(rows[0].tokens_each), number(rows[0].reads)] if sized else ["", ""]
        table.append([name, *sizes, *parts, share_of(usd, bill)])
    return Table(["Tool", "Tokens a result", "Reads", "Schema", "Results", "Bill", ""], "lrrrrrr", table)


def _tools_sum(tools: Sequence[ContentGroup], bill: float | None) -> str:
    if not tools:
        return "These traces show no tool's schema or result in any prompt."
    has_schemas = any(row.schema_usd is not None for row in tools)
    usd = _known_sum([row.cost_usd for row in tools])
    if not (usd and bill):
        return f"Tools take {count(sum(row.tokens for row in tools))} tokens of the input."
    cost = f"cost {money(usd)}, {share_of(usd, bill)} of the bill."
    return (
        f"Tools' schemas and results {cost}"
        if has_schemas
        else f"Tool results {cost} Schemas are not traced."
    )


def groups_blocks(grouping: Grouping, bill: float | None) -> Document:
    parts = [row for row in grouping.groups if isinstance(row, ContentGroup)]
    if not parts:
        return [_groups_table(grouping, bill)]
    if grouping.by.lower() != "tool":
        return [_kinds_table(parts, bill)]
    tools = [row for row in parts if row.name != NO_TOOL]
    return [Paragraph([_tools_sum(tools, bill)]), _tools_table(tools, bill)]


def _groups_table(grouping: Grouping, bill: float | None) -> Table:
    groups = [row for row in grouping.groups if isinstance(row, Group)]
    keys = list(groups[0].keys) if groups and isinstance(groups[0], CrossedGroup) else [grouping.by]
    # Rows in order of time have no small tail to fold.
    shown, rest = _fold(groups, len(groups) if any(key.lower() in TIME_KEYS for key in keys) else _ROWS)
    bills = _bills(groups, len(shown), bill)
    costs = money_column(
        [usd for row in shown for usd in (row.cost_per_request_usd.mean, row.cost_per_request_usd.p95)]
    )
    rows = []
    for index, row in enumerate(shown):
        spread = costs[2 * index : 2 * index + 2]
        names = row.keys.values() if isinstance(row, CrossedGroup) else [row.name]
        rows.append(
            [
                *names,
                count(row.requests),
                count(row.calls),
                *spread,
                *bills[index],
                phrases.main_cause(row.causes),
            ]
        )
    if rest:
        calls = count(sum(row.calls for row in rest))
        rows.append([f"{len(rest):,} more", *[""] * len(keys), calls, "", "", *bills[-1], ""])
    headers = [*map(str.capitalize, keys), "Requests", "Calls", "Mean", "p95", "Bill", "", "Main cause"]
    if len(keys) > 1:  # The names need the room of the p95 and the cause.
        headers, *rows = ([*row[:-4], *row[-3:-1]] for row in (headers, *rows))
        return Table(headers, "w" * len(keys) + "rrrrr", rows)
    return Table(headers, "wrrrrrrl", rows)


def deliveries_table(report: Report) -> Table:
    rows = [
        [
            row.recipient,
            *map(count, (row.sent, row.stalled, row.started, row.finished, row.failed, row.attempts)),
            seconds(None if row.waiting_ms.p50 is None else row.waiting_ms.p50 / 1_000),
        ]
        for row in report.deliveries[:_ROWS]
    ]
    return Table(
        ["Recipient", "Sent", "Stalled", "Started", "Finished", "Failed", "Attempts", "Wait"],
        "lrrrrrrr",
        rows,
    )
