"""`tollgraph advise`."""

import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.savings.advice import Advice, Fix
from tollgraph.analysis.savings.enough import FEWEST_REQUESTS
from tollgraph.analysis.savings.remedy import NO_RISK
from tollgraph.reports.document import Command, Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import at_least, money

_QUESTIONS = {
    "fan_out": "How is fan-out decided?",
    "escalations": "Do escalations help?",
    "payload": "How much is passed on?",
    "agents": "Is every output read?",
}
MOST_IN_FULL = 3


def _scale(advice: Advice) -> tuple[float, str]:
    """What to multiply the recorded amounts by, and what they then stand for."""
    if advice.monthly_cost_usd and advice.cost_usd:
        return advice.monthly_cost_usd / advice.cost_usd, "a month"
    return 1_000 / advice.requests, "per 1,000 requests"


def _answer(advice: Advice) -> list[str]:
    """Only what is certain is called a saving."""
    scale, unit = _scale(advice)
    bill = f"{at_least('~' + money((advice.cost_usd or 0) * scale), advice.is_floor)} {unit}"
    certain, untried = (money(usd * scale) for usd in (advice.certain_saving_usd, advice.untried_saving_usd))
    if advice.certain_saving_usd:
        more = [f"Up to ~{untried} more is worth trying."] if advice.untried_saving_usd else []
        return [f"~{certain} of {bill} can be saved with the same models, told the same.", *more]
    if advice.fixes:
        tries = counted(len(advice.fixes), "change", "is/are")
        return [f"No saving is certain in {bill}.", f"{tries} worth trying, for up to ~{untried}."]
    return [f"Nothing stands out to fix in {bill}."]


def _title(fix: Fix, scale: float) -> str:
    return f"{fix.title}: {'up to ' if fix.is_bound else ''}~{money(fix.saving_usd * scale)}"


def _where(fix: Fix) -> list[str]:
    if fix.place and fix.setting:
        return [f"{fix.place} ({fix.setting})"]
    return [text for text in (fix.place, fix.setting) if text]


def _trial(fix: Fix) -> tuple[str, list[str]]:
    options = "--against EDITED_APP" if fix.needs_code else shlex.join(fix.changes.options())
    return "Try", [Command(f"tollgraph try TASKS --run APP {options}")] if fix.can_try else []


def _in_full(rank: int, fix: Fix, scale: float) -> Labelled:
    return Labelled(
        [
            (str(rank), [_title(fix, scale)]),
            ("Seen", [f"{fix.evidence[0].upper()}{fix.evidence[1:]}"]),
            ("Change", [fix.change]),
            ("Where", _where(fix)),
            ("Risk", [fix.risk] if fix.risk != NO_RISK else []),
            _trial(fix),
            ("Trace", [fix.link] if fix.link else []),
        ]
    )


def _fixes(advice: Advice, most: int) -> Iterator[Paragraph | Labelled]:
    scale, _ = _scale(advice)
    ranked = list(enumerate(advice.certain_first(), 1))
    for heading, is_certain in (("Certain", True), ("Worth trying", False)):
        fixes = [(rank, fix) for rank, fix in ranked if fix.certain == is_certain]
        blocks = [_in_full(rank, fix, scale) for rank, fix in fixes if rank <= most]
        brief = [((str(rank), [_title(fix, scale)]), _trial(fix)) for rank, fix in fixes if rank > most]
        blocks.append(Labelled([entry for pair in brief for entry in pair]))
        if fixes:
            yield from (replace(blocks[0], heading=heading), *blocks[1:])


def _questions(advice: Advice) -> Table:
    """Classes that have the same answer share a line. Only an answer about every request names no class."""
    covers_all = sum(answers.requests for answers in advice.classes) == advice.requests
    rows = []
    for field, question in _QUESTIONS.items():
        by_answer = defaultdict(list)
        for answers in advice.classes:
            answer = getattr(answers, field)
            by_answer[f"{answer.verdict.capitalize()}. {answer.evidence}"].append(answers.name)
        for index, (text, names) in enumerate(by_answer.items()):
            is_general = covers_all and len(by_answer) == 1
            rows.append(["" if index else question, text if is_general else f"{', '.join(names)}: {text}"])
    return Table(["", ""], "lw", rows)


def advice_screen(advice: Advice, *, in_full: bool = False) -> Document:
    if advice.withheld:
        return [Paragraph([advice.withheld], lead=True)]
    notes = ["Each saving is on top of those above it, so they add up."] if advice.overlap_usd > 0 else []
    if any(fix.can_try for fix in advice.fixes):
        notes.append("APP is module:function. To make TASKS, use tollgraph run --save-tasks.")
    if advice.requests < FEWEST_REQUESTS:
        notes.append(f"This rests on {counted(advice.requests, 'request')}. Others may differ.")
    return [
        Paragraph(_answer(advice), lead=True),
        *_fixes(advice, len(advice.fixes) if in_full else MOST_IN_FULL),
        *([_questions(advice)] if in_full else []),
        Labelled([("Notes", notes)]),
    ]
