"""Wording that several screens share."""

from datetime import date
from typing import TYPE_CHECKING

from tollgraph.analysis.baseline.amplification import Amplification
from tollgraph.analysis.bill.amplifiers import AMPLIFIERS, Amplifier, amplifier_of
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Causes, Figures, Period
from tollgraph.model.causes import CAUSES
from tollgraph.model.edge import Edge
from tollgraph.reports.numbers import UNKNOWN, at_least, count, money, number, percent, times

if TYPE_CHECKING:  # Screens other than the report's need not import it.
    from tollgraph.analysis.bill.report import Scaled, Totals
    from tollgraph.analysis.bill.runaways import Runaway


def cause_name(cause: str) -> str:
    return CAUSES[cause].label if cause in CAUSES else cause


def edge_name(caller: str, callee: str) -> str:
    return Edge(caller, callee).label


def request_cost(totals: "Totals", floor_word: str = "at least ") -> str:
    mean = totals.cost_per_request_usd.mean
    if mean is None and totals.cost_usd is not None:  # no request is complete
        return floor_word + money(totals.cost_usd / totals.requests)
    return at_least(money(mean), totals.is_floor, floor_word)


def token_sum(tokens: int, row: Figures, floor_word: str = "at least ") -> str:
    """One of the row's sums, which lack its calls with no usage."""
    lacks_calls = row.calls_without_usage > 0
    return UNKNOWN if lacks_calls and not tokens else at_least(count(tokens), lacks_calls, floor_word)


def all_traffic(scaled: "Scaled") -> str:
    cost = "" if scaled.cost_usd is None else f" and ~{money(scaled.cost_usd)}"
    return f"~{count(scaled.requests)} requests{cost}"


def cost_unknown(totals: "Totals") -> str:
    why = "have no price" if totals.unpriced_calls else "report no usage"
    return f"The cost is not known: the calls {why}."


def multiple(amplification: Amplification, joiner: str = "–") -> str:
    """A measured ratio, or an estimated range, without its × sign."""
    if amplification.value is not None:
        return number(amplification.value)
    if amplification.low is None:
        return UNKNOWN
    ends = dict.fromkeys([number(amplification.low), number(amplification.high)])
    return f"~{joiner.join(ends)}"


def against_baseline(amplification: Amplification) -> str:
    """The end of a sentence that gives a cost."""
    if amplification.value is None and amplification.low is None:
        return ""
    kind = {"mixed": "partly measured", "estimated": "roughly estimated"}.get(
        amplification.baseline_kind or "", amplification.baseline_kind
    )
    return f", {multiple(amplification, ' to ')}× a single call ({kind} baseline)"


def dates(period: Period) -> str:
    return days(period.first.date(), period.last.date())


def days(first: date, last: date) -> str:
    end = f"{last.day} {last:%B %Y}"
    if first == last:
        return end
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day}–{end}"
    year = f" {first.year}" if first.year != last.year else ""
    return f"{first.day} {first:%B}{year} – {end}"


def amplifier_figure(amplifier: Amplifier, value: float | None) -> str:
    if amplifier.unit == "count":
        return UNKNOWN if value is None else f"{round(value, 1):g}"
    return percent(value) if amplifier.unit == "share" else times(value)


def main_cause(causes: Causes) -> str:
    return next((cause_name(cause) for cause, _ in causes.ranked()), "")


def amplifiers(edge: EdgeFigures, *, short: bool = False) -> dict[str, str]:
    """What is notable about an edge, by the cause that it feeds, the costliest first."""
    notes = {}
    for cause in sorted(AMPLIFIERS, key=lambda cause: -(getattr(edge.causes, cause) or 0)):
        amplifier = amplifier_of(edge, cause)
        if (value := getattr(edge, amplifier.figure)) and value >= amplifier.notable_from:
            words = amplifier.short if short else amplifier.sentence
            notes[cause] = words.format(amplifier_figure(amplifier, value))
    return notes


def main_amplifier(edge: EdgeFigures) -> str:
    if edge.returns == edge.handoffs > 0:
        return "control comes back"
    return next(iter(amplifiers(edge).values()), "")


def runaway_evidence(runaway: "Runaway") -> str:
    requests = f"{counted(runaway.requests, 'request')} of {runaway.class_name}"
    up_to = "up to " if runaway.requests > 1 else ""
    if runaway.kind == "outlier":
        return f"{requests} cost {up_to}{runaway.times_median:,.0f}× the median"
    how_often = f"{up_to}{runaway.most_repeats:,} times"
    return f"calls {runaway.tool} {how_often} with the same arguments and result, in {requests}"
