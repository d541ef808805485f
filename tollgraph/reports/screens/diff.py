"""`tollgraph diff`."""

from tollgraph.analysis.bill.amplifiers import AMPLIFIERS
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.history.diff import FEWEST_REQUESTS, BillSummary, Diff, EdgeChange
from tollgraph.analysis.history.like_for_like import LikeForLike
from tollgraph.analysis.statistics.intervals import FEWEST_TASKS, Interval
from tollgraph.reports import phrases
from tollgraph.reports.content_phrases import content_label
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import at_least, count, money, money_column, percent

_EDGES = 5
_LABELS = {"new": "New", "vanished": "Gone", "grown": "Grew", "shrunk": "Shrank"}


def _name(part: str) -> str:
    return part.replace("_", " ")


def _signed(text: str, usd: float) -> str:
    return f"+{text}" if usd > 0 else text


def _headline(result: Diff) -> str:
    change = result.total_change_usd
    bill = "The known part of the bill" if result.old.is_floor or result.new.is_floor else "The bill"
    if not change:
        return f"{bill} is unchanged at {money(result.new.cost_usd)}."
    part, usd = max(result.change_usd, key=lambda pair: pair[1] * change)
    share = f" ({percent(abs(change) / result.old.cost_usd)})" if result.old.cost_usd else ""
    extent = "all" if usd == change else "mostly" if usd / change > 0.5 else "above all"
    is_noise = all(name in (result.within_noise or ()) for name, moved in result.change_usd if moved)
    if result.like_for_like and result.like_for_like.verdict != "too close to call":
        is_noise = False
    why = "but every part of that is within noise" if is_noise else f"{extent} from {_name(part)}"
    return f"{bill} {'rose' if change > 0 else 'fell'} {money(abs(change))}{share}, {why}."


def _cautions(result: Diff) -> list[str]:
    """What may make the two bills unfit to compare."""
    old, new = result.old, result.new
    cautions = []
    if old.is_floor != new.is_floor:
        cautions.append(
            f"Only the {'old' if old.is_floor else 'new'} side has calls with no price or usage, which may be "
            "the whole change. See: tollgraph doctor"
        )
    if not new.label and new.period.first <= old.period.first and old.period.last < new.period.last:
        cautions.append(
            "The new side spans the old one's time, so it may count the same requests again. "
            "To leave them out, name a later period as NEW."
        )
    return cautions


def _cost_change(
    ratio: Interval, costs: list[float | None], *, is_noise: bool, has_interval: bool = True
) -> str:
    """What follows "a request"."""
    moved = " → ".join(money_column(costs))
    if ratio.value == 1 or costs[0] == costs[1]:
        return f"costs {money(costs[1])}, as before."
    if ratio.value is None:
        return f"costs {moved}."
    text = f"costs {percent(abs(ratio.value - 1))} {'more' if ratio.value > 1 else 'less'}"
    if is_noise:
        return f"{text}, which is within noise: {moved}."
    if has_interval and ratio.low is not None and ratio.high is not None:
        ends = sorted((end - 1) * (100 if ratio.value > 1 else -100) for end in (ratio.low, ratio.high))
        if round(ends[0]) != round(ends[1]):
            text += f" (95% interval {ends[0]:.0f} to {ends[1]:.0f})"
    return f"{text}: {moved}."


def _like_for_like(alike: LikeForLike) -> str:
    ratio = alike.cost_ratio
    if ratio.value is None:
        return "The two sides cannot be compared like for like. For variants, tollgraph compare says why."
    how = f"Paired on the same {counted(alike.tasks, 'task')}" if alike.paired else "Class for class"
    change = _cost_change(
        ratio, [ratio.baseline_mean, ratio.mean], is_noise=alike.verdict == "too close to call"
    )
    if alike.tasks < FEWEST_TASKS:
        change += f" A verdict takes {FEWEST_TASKS} {'tasks' if alike.paired else 'requests a side'}."
    return f"{how}, a request {change}"


def _per_request(result: Diff) -> list[str]:
    """Where there is a like-for-like figure, it alone is judged against noise."""
    ratio, alike = result.cost_per_request_ratio, result.like_for_like
    costs: list[float | None] = [result.old.cost_per_request_usd, result.new.cost_per_request_usd]
    if alike is None:
        spans_one = ratio.low is not None and ratio.high is not None and ratio.low <= 1 <= ratio.high
        return [
            f"A request {_cost_change(ratio, costs, is_noise=spans_one and not result.change_usd.list_prices)}"
        ]
    if result.is_same_work:
        return [_like_for_like(alike)]
    overall = _cost_change(ratio, costs, is_noise=False, has_interval=False)
    return [_like_for_like(alike), f"Over all requests, one {overall}"]


def _side(side: BillSummary) -> str:
    return side.label or phrases.dates(side.period)


def _waterfall(result: Diff) -> Table:
    parts = sorted(result.change_usd, key=lambda pair: -abs(pair[1]))
    old, new, *texts = money_column([result.old.cost_usd, result.new.cost_usd, *(usd for _, usd in parts)])
    rows = [[_side(result.old), at_least(old, result.old.is_floor, "≥"), ""]]
    for (part, usd), text in zip(parts, texts, strict=True):
        notes = ["within noise"] if part in (result.within_noise or ()) else []
        if part == "traffic":
            notes.insert(0, f"{count(result.old.requests)} → {count(result.new.requests)} requests")
        rows.append([f"  {_name(part)}", _signed(text, usd), ", ".join(notes)])
    return Table(
        ["", "", ""], "lrw", [*rows, [_side(result.new), at_least(new, result.new.is_floor, "≥"), ""]]
    )


def _edge(edge: EdgeChange) -> str:
    usd = edge.change_per_request_usd
    text = f"{phrases.edge_name(edge.caller, edge.callee)}: {_signed(money(usd), usd)} a request"
    if edge.old and edge.new and (amplifier := AMPLIFIERS.get(edge.cause or "")):
        figures = (getattr(side, amplifier.figure, None) for side in (edge.old, edge.new))
        before, after = (phrases.amplifier_figure(amplifier, figure) for figure in figures)
        if before != after:
            return f"{text}; {amplifier.sentence.format(f'{before} → {after}')}"
    return text


def _content(result: Diff) -> list[str]:
    lines = []
    for row in (result.content or [])[:_EDGES]:
        usd = row.change_per_request_usd
        moved = " → ".join(money_column([row.old_per_request_usd, row.new_per_request_usd]))
        lines.append(f"{content_label(row.kind, row.name)}: {_signed(money(usd), usd)} a request ({moved})")
    if more := len((result.content or [])[_EDGES:]):
        lines.append(f"and {more:,} more")
    return lines


def answer(result: Diff) -> list[str]:
    return [_headline(result), *_per_request(result), *_cautions(result)]


def details(result: Diff) -> list[tuple[str, list[str]]]:
    """Each label with its lines: the edges and the content that changed, then the notes."""
    entries = []
    for change, label in _LABELS.items():
        lines = [_edge(edge) for edge in result.edges if edge.change == change]
        if more := len(lines[_EDGES:]):
            lines[_EDGES:] = [f"and {more:,} more"]
        entries.append((label, lines))
    notes = ["No edge is new or gone."] if all(edge.old and edge.new for edge in result.edges) else []
    if max(result.change_usd, key=lambda pair: abs(pair[1]))[0] == "class_mix":
        notes.append(
            "Class mix is a shift between kinds of request, and includes the whole cost of any new kind. "
            "Requests with no declared class are grouped by their first agent, so a new first agent looks like "
            "a new kind. To avoid that, give the requests a class."
        )
    if result.within_noise is None:
        units = "requests" if min(result.old.requests, result.new.requests) < FEWEST_REQUESTS else "tasks"
        notes.append(
            f"With fewer than {FEWEST_REQUESTS} {units} on a side, change cannot be told from noise."
        )
    if result.old.is_floor or result.new.is_floor:
        notes.append("Calls with no price or usage are in neither bill.")
    return [*entries, ("Paid for", _content(result)), ("Notes", notes)]


def diff_screen(result: Diff) -> Document:
    return [Paragraph(answer(result), lead=True), _waterfall(result), Labelled(details(result))]
