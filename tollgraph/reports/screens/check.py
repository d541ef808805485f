"""`tollgraph check`."""

from tollgraph.analysis.budgets.check import Check, Status, Verdict
from tollgraph.analysis.gaps import counted, first_few
from tollgraph.config.budgets import EVERY_REQUEST, FLOORS, is_money, is_share
from tollgraph.model.gaps import GAPS
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, at_least, money, number

_STATUS = {"breached": "OVER", "unknown": "UNKNOWN", "passed": "ok"}
_FAULTS: dict[Status, str] = {"breached": "breached", "unknown": "cannot be judged"}
_NAMED_CLASSES = 8


def _trimmed(digits: str) -> str:
    return digits.rstrip("0").rstrip(".") if "." in digits else digits


def _amount(metric: str, value: float) -> str:
    if is_money(metric):
        return money(value)
    if is_share(metric):
        return f"{_trimmed(number(value * 100, 3))}%"
    return _trimmed(number(value, 3))


def _amounts(verdict: Verdict) -> tuple[str, str]:
    """The figure and its limit, with more digits where a breach would otherwise not show."""
    unit = "×" if verdict.metric == "amplification" else ""
    limit = _amount(verdict.metric, verdict.limit)
    if verdict.value is None:
        return UNKNOWN, limit + unit
    seen = _amount(verdict.metric, verdict.value)
    if verdict.high is not None:
        ends = (verdict.value, verdict.high)
        seen = "~" + "–".join(number(end) if unit else _amount(verdict.metric, end) for end in ends)
    elif seen == limit and verdict.status == "breached":
        sign = "$" if is_money(verdict.metric) else ""
        seen, limit = (_trimmed(f"{sign}{value:,.10f}") for value in (verdict.value, verdict.limit))
    return at_least(seen + unit, any(GAPS[gap.kind].understates for gap in verdict.gaps), "≥"), limit + unit


def _scope(verdict: Verdict) -> str:
    return "all requests" if verdict.scope == EVERY_REQUEST else verdict.scope.replace(" -> ", " → ")


def limit_name(verdict: Verdict) -> str:
    return verdict.metric if verdict.statistic == "mean" else f"{verdict.metric} {verdict.statistic}"


def sentence(verdict: Verdict) -> str:
    seen, limit = _amounts(verdict)
    seen = "not known" if seen == UNKNOWN else seen
    return f"For {_scope(verdict)}, {limit_name(verdict)} is {seen}; the limit is {limit}."


def answer(check: Check) -> Paragraph:
    limits = counted(len(check.verdicts), "limit")
    if check.gaps or not check.requests:
        gap = (check.gaps or check.verdicts[0].gaps)[0]
        return Paragraph([f"Failed. {gap.problem}", gap.fix], lead=True)
    if check.passed:
        return Paragraph([f"Passed: {limits} kept over {counted(check.requests, 'request')}."], lead=True)
    faults = [
        f"{len(verdicts)} {words}"
        for status, words in _FAULTS.items()
        if (verdicts := check.with_status(status))
    ]
    return Paragraph([f"Failed: of {limits}, {' and '.join(faults)}."], lead=True)


def _doubts(check: Check) -> list[str]:
    """Each gap once, with the budgets that it touches."""
    scopes: dict[str, dict[str, None]] = {}
    for verdict in check.verdicts:
        for gap in verdict.gaps:
            scopes.setdefault(str(gap), {}).update(
                {} if gap.kind == "no_requests" else {_scope(verdict): None}
            )
    return [f"{', '.join(names)}: {gap}" if names else gap for gap, names in scopes.items()]


def _notes(check: Check) -> list[str]:
    if not (check.verdicts and check.unbudgeted_classes):
        return check.warnings
    return [
        *check.warnings,
        f"Classes with no budget: {first_few(check.unbudgeted_classes, _NAMED_CLASSES)}.",
    ]


def check_screen(check: Check) -> Document:
    if not check.requests:
        return [answer(check), Labelled([("Notes", check.warnings)])]
    rows = [
        [
            "UNDER" if verdict.status == "breached" and verdict.metric in FLOORS else _STATUS[verdict.status],
            _scope(verdict),
            limit_name(verdict),
            *_amounts(verdict),
            f"{verdict.requests:,}",
        ]
        for verdict in check.verdicts
    ]
    return [
        answer(check),
        Table(["Result", "Budget", "Figure", "Seen", "Limit", "Requests"], "lwlrrr", rows),
        Labelled([("Missing", _doubts(check)), ("Notes", _notes(check))]),
    ]
