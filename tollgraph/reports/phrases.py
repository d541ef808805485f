"""Wording that several screens share."""

from tollgraph.analysis.baseline.amplification import Amplification
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.bill.report import Totals
from tollgraph.analysis.results import Period
from tollgraph.model.causes import CAUSES
from tollgraph.model.edge import Edge
from tollgraph.reports.numbers import UNKNOWN, at_least, money, number, percent, times


def cause_name(cause: str) -> str:
    return CAUSES[cause].label if cause in CAUSES else cause


def edge_name(caller: str, callee: str) -> str:
    return Edge(caller, callee).label


def request_cost(totals: Totals, floor_word: str = "at least ") -> str:
    mean = totals.cost_per_request_usd.mean
    if mean is None and totals.cost_usd is not None:  # no request is complete
        return floor_word + money(totals.cost_usd / totals.requests)
    return at_least(money(mean), totals.is_floor, floor_word)


def cost_unknown(totals: Totals) -> str:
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
    kind = {"mixed": "partly measured"}.get(amplification.baseline_kind or "", amplification.baseline_kind)
    return f", {multiple(amplification, ' to ')}× a single call ({kind} baseline)"


def dates(period: Period) -> str:
    first, last = period.first, period.last
    end = f"{last.day} {last:%B %Y}"
    if first.date() == last.date():
        return end
    if (first.year, first.month) == (last.year, last.month):
        return f"{first.day}–{end}"
    return f"{first.day} {first:%B}{f' {first.year}' * (first.year != last.year)} – {end}"


def amplifiers(edge: EdgeFigures) -> dict[str, str]:
    """What is notable about an edge, by the cause that it feeds."""
    repeats = "clarifications" if edge.clarifications == edge.loops else "repeats"
    attempts = edge.calls + edge.failed_attempts
    notes = {
        "escalation": edge.escalation_rate and f"escalates in {percent(edge.escalation_rate)} of runs",
        "loops": edge.loop_rate and f"{percent(edge.loop_rate)} of handoffs are {repeats}",
        "payload": (edge.payload_growth or 0) >= 1.5
        and f"starts at {times(edge.payload_growth)} the entry size",
        "fan_out": (edge.fan_out or 0) >= 1.5 and f"one of {round(edge.fan_out or 0, 1):g} branches",
        "retries": (edge.rerun_rate and f"{percent(edge.rerun_rate)} of runs are run again")
        or (
            (edge.retry_rate or 0) >= 0.05 and f"{percent(edge.failed_attempts / attempts)} of attempts fail"
        ),
    }
    return {cause: note for cause, note in notes.items() if note}


def main_amplifier(edge: EdgeFigures) -> str:
    notes = amplifiers(edge)
    if edge.returns == edge.handoffs > 0:
        return "control comes back"
    return notes[max(notes, key=lambda cause: getattr(edge.causes, cause) or 0)] if notes else ""
