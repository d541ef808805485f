"""The page's sentences, for readers who have never run tollgraph."""

import re
from collections.abc import Iterator
from datetime import datetime

from markupsafe import Markup

from tollgraph.analysis.breakeven.verdict import Breakeven
from tollgraph.analysis.content.results import Origins
from tollgraph.analysis.page.contents import View
from tollgraph.analysis.page.trend import DAY_S
from tollgraph.analysis.page.trimmed_graph import amount_of
from tollgraph.analysis.savings.advice import Advice
from tollgraph.reports import phrases
from tollgraph.reports.diagrams.diagram import WHOLES
from tollgraph.reports.diagrams.text import shorten, shorten_words
from tollgraph.reports.headline import headline
from tollgraph.reports.numbers import count, money, share_of
from tollgraph.reports.screens.breakeven import verdict_sentence
from tollgraph.reports.screens.report import assumptions

# Each origin's words, and the kind of content whose colour it takes.
ORIGINS = {
    "fixed": ("system prompt and tools", "system"),
    "request": ("the user's request", "input"),
    "upstream": ("other agents' output", "upstream"),
    "own": ("its own output", "history"),
    "tools": ("tool results", "tool_result"),
    "other": ("other", "unknown"),
}
QUANTITIES = {"cost_usd": "Cost", "first_input_tokens": "First input", "duration_s": "Duration"}
STEP_NAMES = {60: "minute", 600: "ten minutes", 3_600: "hour", DAY_S: "day", 7 * DAY_S: "week"}
BASELINES = {"measured": "measured", "estimated": "a rough estimate", "mixed": "partly measured"}
_FLAG = re.compile(r"(?<!\S)--[a-z]")


def prose(text: str, most: int = 240) -> Markup:
    """A sentence from the terminal, with what it has in backticks set as code."""
    parts = re.split(r"`([^`]+)`", shorten_words(text, most))
    return Markup().join(
        Markup("<code>{}</code>").format(part) if index % 2 else part for index, part in enumerate(parts)
    )


def without_flags(warning: str) -> str:
    """The problem, and the fixes that need no flag: whoever is sent the file cannot pass one."""
    problem, *fixes = re.split(r"(?<=\.)\s+", warning)
    return " ".join([problem, *(fix for fix in fixes if not _FLAG.search(fix))])


def origin_parts(origins: Origins) -> list[tuple[str, float]]:
    return [(kind, getattr(origins, origin)) for origin, (_, kind) in ORIGINS.items()]


def edge_name(caller: str, callee: str) -> str:
    return phrases.edge_name(shorten(caller, 36), shorten(callee, 36))


def request_cost(view: View) -> str:
    return phrases.request_cost(view.totals, "≥")


def opening(view: View) -> list[str]:
    lines = headline(view, "A request" if view.name is None else f"A request of class {shorten(view.name)}")
    return [lines[0], *(line for line in lines[1:] if not _FLAG.search(line))]


def where_it_goes(view: View) -> str:
    drawn = view.outline
    if len(drawn.edges) < 2 or not drawn.total:
        return ""
    edge = drawn.edges[0]
    share = share_of(amount_of(edge, drawn.measure), drawn.total)
    note = phrases.main_amplifier(edge)
    largest = (
        f"The largest part is {edge_name(edge.caller, edge.callee)}, with {share} of {WHOLES[drawn.measure]}"
    )
    return f"{largest}: {note}." if note else f"{largest}."


def saving(usd: float, monthly_usd: float | None, advice: Advice) -> str:
    return (
        f"~{money(monthly_usd)} a month" if monthly_usd else f"~{share_of(usd, advice.cost_usd)} of the bill"
    )


def savings(advice: Advice) -> str:
    """Of all the fixes, with those that are certain apart."""
    months = (advice.monthly_cost_usd or 0) / (advice.cost_usd or 1)
    certain, untried = (
        saving(usd, usd * months, advice) for usd in (advice.certain_saving_usd, advice.untried_saving_usd)
    )
    if not advice.certain_saving_usd:
        return f"No saving is certain. Up to {untried} is worth trying."
    more = f" Up to {untried} more is worth trying." if advice.untried_saving_usd else ""
    return f"{certain} can be saved with the same models, told the same.{more}"


def day(moment: datetime) -> str:
    return f"{moment.day} {moment:%B %Y}"


def moment(start: datetime, step_s: int) -> str:
    return f"{start.day} {start:%b} " + (f"{start:%H:%M}" if step_s < DAY_S else f"{start.year}")


def verdict(result: Breakeven) -> str:
    return verdict_sentence(result)


def estimates(view: View) -> Iterator[str]:
    baseline = view.baseline
    yield from assumptions(baseline, view.loops_are_inferred, view.payload_is_bound)
    if baseline.measured_requests:
        requests, spent = count(baseline.measured_requests), money(baseline.measured_cost_usd)
        yield f"Baseline requests are not in this bill: {requests} of them cost {spent}."
    if view.scaled:
        yield f"These traces are a sample. All traffic is {phrases.all_traffic(view.scaled)}."
    if view.monthly_cost_usd:
        yield "A month is 30 days at this period's rate."
    if view.advice.fixes:
        yield "Savings come from replaying these requests with each change. They do not predict quality."
    yield "Costs are tokens at catalogue or configured prices, and may differ from an invoice."
