"""The first lines of a report, which the terminal, Markdown and the page share."""

from typing import TYPE_CHECKING

from tollgraph.analysis.baseline.amplification import Amplification
from tollgraph.analysis.bill.report import Report, Totals
from tollgraph.analysis.gaps import counted
from tollgraph.model.gaps import GAPS
from tollgraph.reports import phrases
from tollgraph.reports.numbers import at_least, count, money, number, times

if TYPE_CHECKING:
    from tollgraph.analysis.page.contents import View


def _month(report: "Report | View") -> str:
    """The end of a sentence that gives a cost."""
    if not report.monthly_cost_usd:
        return ""
    amount = at_least(money(report.monthly_cost_usd), report.totals.is_floor)
    return f": {amount} a month{' for this sample' if report.scaled else ''}"


def _cost_unknown(totals: Totals) -> list[str]:
    lines = [phrases.cost_unknown(totals)]
    if totals.input_tokens:
        tokens = f"{count(totals.input_tokens)} tokens in and {count(totals.output_tokens)} out"
        lines.append(
            f"{counted(totals.calls, 'call')} took {at_least(tokens, totals.calls_without_usage > 0)}."
        )
    return lines


def _split_requests(report: "Report | View") -> list[str]:
    totals = report.totals
    lines = ["The requests look split: calls arrive as requests of their own.", GAPS["one_call"].fix]
    if totals.cost_usd is None:
        return [*lines, *_cost_unknown(totals)]
    return [*lines, f"The calls cost {at_least(money(totals.cost_usd), totals.is_floor)}{_month(report)}."]


def _factors(baseline: Amplification) -> list[str]:
    if (split := baseline.split) is None:
        return []
    calls = f"{round(split.calls, 1):g} {'call' if split.calls == 1 else 'calls'}"
    return [f"That is {calls} × {number(split.size)} the size × {number(split.price)} the price per token."]


def _rough(baseline: Amplification) -> list[str]:
    if baseline.low is None:
        return []
    ends = " to ".join(dict.fromkeys([number(baseline.low, 1), number(baseline.high, 1)]))
    return [f"That is very roughly {ends}× a single call.", "To measure it: tollgraph try --help"]


def headline(report: "Report | View", subject: str = "A request") -> list[str]:
    """The answer, then what explains it. A doubt that undoes the answer replaces it."""
    totals, baseline = report.totals, report.baseline
    if report.requests_are_split:
        return _split_requests(report)
    if totals.cost_usd is None:
        return _cost_unknown(totals)
    cost, month = f"{subject} costs {phrases.request_cost(totals)}", _month(report)
    if baseline.value is None:
        return [f"{cost}{month}.", *_rough(baseline)]
    if money(baseline.mean_usd) == money(totals.cost_per_request_usd.mean):
        return [
            f"{cost}, {times(baseline.value)} a single call (measured baseline){month}.",
            *_factors(baseline),
        ]
    # The multiple is of another cost than the first line's, so it comes with its own.
    if baseline.requests < totals.requests:
        which = f"Over the {counted(baseline.requests, 'request')} with a measured baseline"
    else:
        which = "With each task's repeats averaged"
    against = f"{times(baseline.value)} a single call's {money(baseline.baseline_mean_usd)}"
    return [f"{cost}{month}.", f"{which}, it is {money(baseline.mean_usd)}: {against}.", *_factors(baseline)]
