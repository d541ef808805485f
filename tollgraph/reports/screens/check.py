"""`tollgraph check`."""

from tollgraph.analysis.budgets.check import Check, Status, Verdict
from tollgraph.analysis.gaps import counted, first_few
from tollgraph.config.budgets import EVERY_REQUEST, FLOORS, is_money, is_share
from tollgraph.model.gaps import GAPS
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, at_least, money, number, percent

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
    return _trimmed(number(value, 3)) + (" s" if metric == "latency_s" else "")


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
    if verdict.pace and verdict.pace.is_scaled:
        seen = f"~{seen}"
    return at_least(seen + unit, any(GAPS[gap.kind].understates for gap in verdict.gaps), "≥"), limit + unit


def _scope(verdict: Verdict) -> str:
    return "all requests" if verdict.scope == EVERY_REQUEST else verdict.scope.replace(" -> ", " → ")


def limit_name(verdict: Verdict) -> str:
    return verdict.metric if verdict.statistic == "mean" else f"{verdict.metric} {verdict.statistic}"


def sentence(verdict: Verdict) -> str:
    seen, limit = _amounts(verdict)
    seen = "not known" if seen == UNKNOWN else seen
    return f"For {_scope(verdict)}, {limit_name(verdict)} is {seen}; the limit is {limit}."


def _is_empty(check: Check) -> bool:
    """A total has figures even if the filters leave no request."""
    return not (check.requests or any(verdict.pace for verdict in check.verdicts))


def _is_heading_over(verdict: Verdict) -> bool:
    return verdict.status != "breached" and bool(verdict.pace and verdict.pace.reaches_limit)


def _pace(verdict: Verdict) -> list[str]:
    if (pace := verdict.pace) is None:
        return []
    period = verdict.statistic
    line = f"{_scope(verdict)}: {percent(pace.elapsed)} of the {period} from {pace.first_day} has gone"
    if pace.projected_usd is None:
        return [f"{line}, with too short a stretch of traces to show a pace."]
    line += f". At this pace it costs ~{money(pace.projected_usd)}"
    if _is_heading_over(verdict):
        line += f", and passes its limit on {pace.reaches_limit}"
    return [f"{line}."]


def _late_starts(check: Check) -> list[str]:
    return list(
        dict.fromkeys(
            f"The traces begin on {pace.traced_from:%Y-%m-%d at %H:%M} UTC, so the total leaves out anything "
            f"spent earlier in the {verdict.statistic}."
            for verdict in check.verdicts
            if (pace := verdict.pace) and pace.traced_from
        )
    )


def answer(check: Check) -> Paragraph:
    limits = counted(len(check.verdicts), "limit")
    if check.gaps or _is_empty(check):
        gap = (check.gaps or check.verdicts[0].gaps)[0]
        return Paragraph([f"Failed. {gap.problem}", gap.fix], lead=True)
    if check.passed:
        passed = f"Passed: {limits} kept over {counted(check.requests, 'request')}."
        if heading_over := sum(map(_is_heading_over, check.verdicts)):
            passed += f" At the pace so far, {counted(heading_over, 'total')} will go over."
        return Paragraph([passed], lead=True)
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
    if _is_empty(check):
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
    paces = [line for verdict in check.verdicts for line in _pace(verdict)]
    notes = [*_late_starts(check), *_notes(check)]
    return [
        answer(check),
        Table(["Result", "Budget", "Figure", "Seen", "Limit", "Requests"], "lwlrrr", rows),
        Labelled([("Pace", paces), ("Missing", _doubts(check)), ("Notes", notes)]),
    ]
