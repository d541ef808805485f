"""`tollgraph advise`."""

from collections import defaultdict

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.savings.advice import Advice, Fix
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import at_least, money, percent
from tollgraph.reports.phrases import edge_name

_QUESTIONS = {
    "fan_out": "How is fan-out decided?",
    "escalations": "Do escalations help?",
    "payload": "How much is passed on?",
    "agents": "Is every output read?",
}
_ID_CHARS = 16


def _scale(advice: Advice) -> tuple[float, str]:
    """What to multiply the recorded amounts by, and what they then stand for."""
    if advice.monthly_cost_usd and advice.cost_usd:
        return advice.monthly_cost_usd / advice.cost_usd, "a month"
    return 1_000 / advice.requests, "per 1,000 requests"


def _fix(rank: int, fix: Fix, scale: float) -> Labelled:
    where = fix.caller if fix.kind == "fan_out" else edge_name(fix.caller, fix.callee)
    return Labelled(
        [
            (str(rank), [f"{fix.title} ({where}): ~{money(fix.saving_usd * scale)}"]),
            ("Seen", [f"{fix.evidence[0].upper()}{fix.evidence[1:]} (request {fix.request[:_ID_CHARS]})"]),
            ("Change", [fix.change]),
            ("Risk", [fix.risk]),
            ("Trace", [fix.link] if fix.link else []),
        ]
    )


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


def advice_screen(advice: Advice) -> Document:
    if advice.withheld:
        return [Paragraph([advice.withheld], lead=True)]
    scale, unit = _scale(advice)
    bill = f"{at_least('~' + money((advice.cost_usd or 0) * scale), advice.is_floor)} {unit}"
    answer = f"Nothing stands out to fix in {bill}."
    if advice.fixes and advice.cost_usd:
        saving = (
            f"~{money(advice.saving_usd * scale)} of {bill} ({percent(advice.saving_usd / advice.cost_usd)})"
        )
        answer = f"{counted(len(advice.fixes), 'change')} would save {saving}."
    note = "Each saving is on top of those above it, so they add up. Alone, a later one may save more."
    return [
        Paragraph([answer], lead=True),
        *(_fix(rank, fix, scale) for rank, fix in enumerate(advice.fixes, 1)),
        _questions(advice),
        Labelled([("Notes", [note] if advice.overlap_usd > 0 else [])]),
    ]
