"""`tollgraph report`."""

from collections.abc import Iterator

from tollgraph.analysis.bill.fees import Fee
from tollgraph.analysis.bill.report import BaselineFigures, Report
from tollgraph.analysis.gaps import counted
from tollgraph.reports import phrases
from tollgraph.reports.document import Command, Document, Labelled, Paragraph
from tollgraph.reports.headline import headline
from tollgraph.reports.numbers import at_least, count, money, number, seconds, share_of
from tollgraph.reports.screens import report_tables as tables
from tollgraph.reports.screens.cache_lines import cache_lines
from tollgraph.reports.screens.contracts import contract_blocks
from tollgraph.reports.screens.paid_for import paid_for_table
from tollgraph.reports.screens.prompt_origins import flow_blocks

_PATHS = 3
_ROWS_ON_ONE_SCREEN = 5
_CLASSES_ON_ONE_SCREEN = 3


def _overview(report: Report) -> Paragraph:
    totals, baseline = report.totals, report.baseline
    parts = [phrases.dates(report.period)] if report.period else []
    parts.append(counted(totals.requests, "request"))
    if totals.cost_usd is not None:
        parts.append(at_least(money(totals.cost_usd), totals.is_floor))
    lines = [" · ".join(parts)]
    if scaled := report.scaled:
        lines.append(f"Sampled: all traffic is {phrases.all_traffic(scaled)}.")
    if baseline.measured_requests:
        spent = money(baseline.measured_cost_usd)
        lines.append(f"Not in this bill: {counted(baseline.measured_requests, 'baseline request')}, {spent}.")
    return Paragraph(lines)


def _paths(report: Report) -> Iterator[str]:
    complete, previous = report.totals.requests - report.totals.incomplete_requests, None
    for path in report.paths[:_PATHS]:
        agents = "the same agents" if set(path.agents) == previous else ", ".join(path.agents) or "no agent"
        habits = " and ".join(habit for habit in ("loops", "escalates") if getattr(path, habit))
        yield f"{share_of(path.requests, complete)} of requests: {agents}{f'; {habits}' if habits else ''}"
        previous = set(path.agents)


def _footprint(report: Report) -> list[str]:
    if (used := report.footprint) is None:
        return []
    left_out = f"{counted(used.uncounted_calls, 'call', 'has/have')} no usage, or no factors for the tier."
    if used.energy_wh is None:
        return ["unknown", left_out]
    total = at_least(
        f"~{number(used.energy_wh, 3)} Wh and ~{number(used.co2e_g, 3)} g CO₂e", used.uncounted_calls > 0
    )
    causes = (f"{phrases.cause_name(c)} {share_of(wh, used.energy_wh)}" for c, wh in used.causes_wh.ranked())
    lines = [f"{total}, by your factors", " · ".join(causes)]
    return [*lines, left_out] if used.uncounted_calls else lines


def _fee(fee: Fee, bill_usd: float | None) -> str:
    what = f"{fee.name.replace('_', ' ')} × {count(fee.quantity)}"
    return f"{what}: {money(fee.cost_usd)}, {share_of(fee.cost_usd, bill_usd)} of the bill"


def _causes(report: Report) -> list[str]:
    parts = [
        f"{phrases.cause_name(cause)} {'≤' if cause == 'payload' and report.payload_is_bound else ''}"
        f"{share_of(usd, report.totals.cost_usd)}"
        for cause, usd in report.causes.ranked()
    ]
    return [" · ".join(parts)] if parts else []


def _mix(report: Report) -> list[tuple[str, list[str]]]:
    totals = report.totals
    of, whole = ("the bill", totals.cost_usd) if totals.cost_usd else ("calls", totals.calls)
    parts = [(tier.name, tier.cost_usd if totals.cost_usd else tier.calls) for tier in report.tiers]
    tiers = [f"{name} {share_of(part, whole)}" for name, part in parts if part]
    return [
        ("Tiers", [" · ".join([f"{tiers[0]} of {of}", *tiers[1:]])] if tiers else []),
        ("Fees", [_fee(fee, totals.cost_usd) for fee in report.fees]),
        ("Paths", list(_paths(report))),
    ]


def _waiting(report: Report) -> list[str]:
    waited = report.totals.human_wait_s
    return [f"{seconds(waited)} spent waiting for a person"] if waited else []


def _inferences(loops_are_inferred: bool, payload_is_bound: bool) -> Iterator[str]:
    if loops_are_inferred:
        yield 'Loops are inferred from repeats. If one is a second subtask, declare purpose="subtask".'
    if payload_is_bound:
        yield "Payload is an upper bound (≤): some spans do not give the size of each prompt part."


def assumptions(baseline: BaselineFigures, loops_are_inferred: bool, payload_is_bound: bool) -> Iterator[str]:
    """What in a report is not measured. The page says the same."""
    if baseline.baseline_kind in ("estimated", "mixed"):
        which = "The baseline" if baseline.baseline_kind == "estimated" else "For some classes, the baseline"
        yield f"{which} is a rough estimate that ignores quality, and it can be far off."
    yield from _inferences(loops_are_inferred, payload_is_bound)


def _notes(report: Report, in_full: bool) -> list[str]:
    doubts = any(edge.loops > edge.clarifications for edge in report.edges), report.payload_is_bound
    # The headline already calls an estimated baseline rough.
    is_said = not in_full and report.baseline.baseline_kind == "estimated"
    notes = [*report.warnings, *(_inferences(*doubts) if is_said else assumptions(report.baseline, *doubts))]
    if report.suggested_keys and not report.grouping:
        splits = " or ".join(f"--by {key}" for key in report.suggested_keys)
        notes.append(f"No request declares a class. To split them, try {splits}.")
    return notes


def _one_screen(report: Report) -> Document:
    edges = tables.edges_table(report, _ROWS_ON_ONE_SCREEN)
    said = {(row[0], row[-1]) for row in edges.rows}
    findings = tables.findings_table(report)
    findings.rows = [row for row in findings.rows if (row[0], row[-1]) not in said]
    return [
        *([tables.classes_table(report, _CLASSES_ON_ONE_SCREEN)] if len(report.classes) > 1 else []),
        edges,
        paid_for_table(report.paid_for, _ROWS_ON_ONE_SCREEN),
        findings,
        *contract_blocks(report.contracts),
    ]


def _every_table(report: Report) -> Document:
    return [
        tables.classes_table(report),
        tables.edges_table(report),
        paid_for_table(report.paid_for),
        tables.causes_table(report),
        tables.findings_table(report),
        tables.deliveries_table(report),
        *contract_blocks(report.contracts),
        *flow_blocks(report.flow, report.period),
    ]


def report_screen(report: Report, *, in_full: bool = False) -> Document:
    opening: Document = [Paragraph(headline(report), lead=True), _overview(report)]
    if report.grouping:
        return [
            *opening,
            *tables.groups_blocks(report.grouping, report.totals.cost_usd),
            Labelled([("Notes", report.warnings)]),
        ]
    links = [finding.link for finding in tables.leading_findings(report) if finding.link]
    lines = [
        *(_mix(report) if in_full else [("Cause", _causes(report))]),
        ("Cache", cache_lines(report)),
        ("Energy", _footprint(report)),
        ("People", _waiting(report)),
        ("Notes", _notes(report, in_full)),
    ]
    return [
        *opening,
        *(_every_table(report) if in_full else _one_screen(report)),
        Labelled(lines),
        Labelled([("Traces", [Command(link) for link in dict.fromkeys(links)])]),
    ]
