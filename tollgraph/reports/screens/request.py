"""`tollgraph request`."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from itertools import groupby

from tollgraph.analysis.bill.request import CallDetail, RequestDetail, RunDetail
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Causes, Figures
from tollgraph.model.causes import CAUSES
from tollgraph.reports import phrases
from tollgraph.reports.document import Command, Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, at_least, count, money, money_column, seconds, share_of
from tollgraph.reports.phrases import main_cause
from tollgraph.reports.screens.paid_for import paid_for_table

Line = tuple[str, CallDetail | None]
_MAX_ROWS = 200
_MAX_INDENT = 10
# In a longer tree, calls that only carry on an agent's work share a row.
_FOLD_ABOVE = 25
_AGAIN = "calls again"
_PAID_ROWS = 6


def _title(run: RunDetail) -> str:
    title = f"{run.agent} (back)" if run.kind == "return" else run.agent
    return f"{title} (failed)" if run.failed else title


def _action(call: CallDetail, run: RunDetail) -> str:
    if call.failed:
        return "failed attempt"
    if call.escalated:
        return "escalates"
    if call is run.own_calls[0]:
        return "calls"
    return "asks again" if call.causes.loops and not run.loop else _AGAIN


def _lines(detail: RequestDetail) -> Iterator[Line]:
    """Each run with its first call, then its other calls and the runs that it started, in order of time."""
    children: dict[int | None, list[RunDetail]] = defaultdict(list)
    for run in detail.runs:
        children[run.parent].append(run)
    pending: list[tuple[RunDetail, CallDetail | None, str, bool | None]] = [
        (run, None, "", None) for run in reversed(children[None])
    ]
    while pending:
        run, call, indent, is_last = pending.pop()
        if call:
            yield f"{indent}{'╵' if is_last else '│'} {_action(call, run)}", call
            continue
        inside: list[RunDetail | CallDetail] = sorted(
            [*run.own_calls, *children[run.id]], key=lambda step: step.start_s
        )
        first = inside[0] if inside and isinstance(inside[0], CallDetail) else None
        yield indent + {None: "", False: "├ ", True: "└ "}[is_last] + _title(run), first
        if len(indent) < 2 * _MAX_INDENT:
            indent += {None: "", False: "│ ", True: "  "}[is_last]
        pending += [
            (run, step, indent, step is inside[-1])
            if isinstance(step, CallDetail)
            else (step, None, indent, step is inside[-1])
            for step in reversed(inside)
            if step is not first
        ]


def _together(calls: list[CallDetail]) -> CallDetail:
    def total(amounts: list[float | None]) -> float | None:
        return None if None in amounts else sum(filter(None, amounts))

    figures = {name: total([getattr(call, name) for call in calls]) for name in Figures.model_fields}
    causes = Causes({cause: total([call.causes.root[cause] for call in calls]) for cause in CAUSES})
    return calls[0].model_copy(update={**figures, "causes": causes})


def _folded(lines: list[Line]) -> Iterator[Line]:
    def likeness(line: Line) -> Hashable:
        label, call = line
        if call is None or call.is_floor or not label.endswith((f"│ {_AGAIN}", f"╵ {_AGAIN}")):
            return object()
        return label.replace("╵", "│"), call.model

    for _, group in groupby(lines, likeness):
        alike = list(group)
        label, calls = alike[-1][0], [call for _, call in alike if call]
        if len(calls) > 1:
            yield f"{label.removesuffix(_AGAIN)}{len(calls):,} more calls", _together(calls)
        else:
            yield from alike


def _row(label: str, call: CallDetail | None, cost: str) -> list[str]:
    if call is None:
        return [label, *[""] * 5]
    if call.failed and not call.input_tokens:
        return [label, call.tier or UNKNOWN, "", "", "", "retries"]
    output = UNKNOWN if call.calls_without_output else count(call.output_tokens)
    tokens = [UNKNOWN] * 2 if call.calls_without_usage else [count(call.input_tokens), output]
    return [label, call.tier or UNKNOWN, *tokens, cost, main_cause(call.causes)]


def _answer(detail: RequestDetail) -> Paragraph:
    if detail.cost_usd is None:
        return Paragraph([f"The cost of this {detail.request_class} request is not known."], lead=True)
    cost = at_least(money(detail.cost_usd), detail.is_floor or detail.incomplete)
    lines = [
        f"This {detail.request_class} request cost {cost}{phrases.against_baseline(detail.amplification)}."
    ]
    spent: dict[tuple[str, str], float] = defaultdict(float)
    for run in detail.runs:
        for cause, usd in run.causes.ranked():
            if cause != "core":
                spent[cause, run.agent] += usd
    if any(spent.values()):
        cause, agent = max(spent, key=spent.__getitem__)
        share = share_of(spent[cause, agent], detail.cost_usd)
        lines.append(
            f"Beyond the core, the largest part is {phrases.cause_name(cause)} in {agent}: {share} of it."
        )
    return Paragraph(lines, lead=True)


def request_screen(detail: RequestDetail) -> Document:
    lines = list(_lines(detail))
    if len(lines) > _FOLD_ABOVE:
        lines = list(_folded(lines))
    shown = lines[:_MAX_ROWS]
    *costs, total = money_column([*(call.cost_usd if call else None for _, call in shown), detail.cost_usd])
    rows = [_row(label, call, cost) for (label, call), cost in zip(shown, costs, strict=True)]
    if len(lines) > len(shown):
        rows.append([f"{len(lines) - len(shown):,} more, in --format json", *[""] * 5])
    tokens = [phrases.token_sum(size, detail, "≥") for size in (detail.input_tokens, detail.output_tokens)]
    rows.append([counted(detail.calls, "call"), "", *tokens, at_least(total, detail.is_floor, "≥"), ""])
    took = f"{detail.started:%Y-%m-%d %H:%M:%S} UTC, for {seconds(detail.duration_s)}"
    if detail.human_wait_s:
        took += f", of which {seconds(detail.human_wait_s)} waiting for a person"
    notes = ["The request is incomplete: some of its spans are missing."] if detail.incomplete else []
    if detail.failed_attempts:
        notes.append(f"{counted(detail.failed_attempts, 'attempt')} failed.")
    lacking = {
        "usage": detail.calls_without_usage,
        "output count": detail.calls_without_output,
        "price": detail.unpriced_calls,
    }
    for lacks, calls in lacking.items():
        if calls:
            notes.append(f"{counted(calls, 'call', 'has/have')} no {lacks}; see `tollgraph doctor`.")
    outcome = [] if detail.passed is None else ["passed" if detail.passed else "failed"]
    facts = [("Id", [detail.id]), ("Trace", [detail.link or detail.trace_id])]
    return [
        _answer(detail),
        Table(["Run", "Tier", "In", "Out", "Cost", "Main cause"], "llrrrl", rows),
        paid_for_table(detail.paid_for, _PAID_ROWS),
        Labelled([("Time", [took]), ("Result", outcome), ("Notes", notes)]),
        Labelled([(label, [Command(line) for line in lines]) for label, lines in facts]),
    ]
