"""`tollgraph compare`."""

from collections.abc import Callable

from tollgraph.analysis.baseline.compare import Comparison, Ratio, Variant
from tollgraph.analysis.baseline.quality import Score
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.statistics.intervals import Interval
from tollgraph.reports import comparison_phrases, phrases
from tollgraph.reports.comparison_phrases import ends, factor
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import count, money, money_column, number, percent, seconds

_EDGES = 8
_FIGURES: dict[str, tuple[str, Callable[[float | None], str]]] = {
    "cost": ("Cost", money),
    "calls": ("Calls", number),
    "input_tokens": ("Input tokens", count),
    "output_tokens": ("Output tokens", count),
    "latency": ("Latency", seconds),
    "tool_calls": ("Domain tool calls", number),
    "spawns": ("Worker spawns", number),
}
_SHORT_VERDICTS = {"too close to call": "too close", "unknown": ""}


def _times(ratio: Interval) -> str:
    return "" if ratio.value is None else f"{factor(ratio.value)}×"


def _interval(ratio: Interval) -> str:
    return "" if ratio.low is None else ends(ratio.low, ratio.high, "–")


def _points(share: float | None) -> str:
    return f"{share * 100:+.{int(abs(share) < 0.01)}f}".replace("-", "−") if share else "0"


def _change(variant: Variant) -> Interval | None:
    return variant.quality.pass_rate_change if variant.quality else None


def _cost_sentence(baseline: str, variant: Variant) -> str:
    cost = variant.ratios.cost
    if not variant.tasks:
        return f"{variant.name} cannot be compared with {baseline}: no fair pair remains."
    if cost.mean is None:
        tokens = _times(variant.ratios.tokens)
        return f"The cost is not known, for lack of prices: {variant.name} uses {tokens} the tokens."
    if cost.value is None:
        return f"{variant.name} costs {money(cost.mean)} a task, and {baseline} is free."
    ratio = (cost.value, cost.low, cost.high)
    return comparison_phrases.answer(
        variant.name, baseline, variant.verdict, ratio, variant.tasks, variant.paired
    )


def _saving(share: float) -> str:
    return percent(abs(share)) if share >= 0 else f"−{percent(-share)}"


def _rollout_sentence(variant: Variant) -> list[str]:
    rollout = variant.rollout
    if not rollout or (saving := rollout.realised_saving).value is None:
        return []
    is_bounded = saving.low is not None and saving.high is not None and not variant.too_few
    spread = f" ({_saving(saving.low or 0)} to {_saving(saving.high or 0)})" if is_bounded else " so far"
    promise = (
        "" if rollout.promised_saving is None else f", and {_saving(rollout.promised_saving)} was promised"
    )
    return [f"It saves {_saving(saving.value)}{spread}{promise}."]


def _rollout_notes(variant: Variant) -> list[str]:
    if not (rollout := variant.rollout):
        return []
    unapplied = (f"{change} has changed no call. Check its names." for change in rollout.unapplied)
    return [*map(str, rollout.failures), *unapplied]


def _quality_sentence(variant: Variant) -> list[str]:
    change = _change(variant)
    if change is None or change.low is None or change.high is None:
        return []
    finding = "higher" if change.low > 0 else "lower" if change.high < 0 else "not shown to differ"
    spread = f"95% interval {_points(change.low)} to {_points(change.high)}"
    return [f"Its pass rate is {finding}: {_points(change.value)} points ({spread})."]


def sentences(baseline: str, variant: Variant) -> list[str]:
    return [_cost_sentence(baseline, variant), *_rollout_sentence(variant), *_quality_sentence(variant)]


def _per_solved(score: Score) -> str:
    return money(score.cost_per_solved_usd) if score.pass_rate.value else "none solved"


def _ratios(baseline: str, variant: Variant) -> Table:
    rows = []
    for name, (label, write) in _FIGURES.items():
        ratio: Ratio = getattr(variant.ratios, name)
        if ratio.mean or ratio.baseline_mean:
            rows.append(
                [label, write(ratio.baseline_mean), write(ratio.mean), _times(ratio), _interval(ratio)]
            )
    if variant.reasoning_share or variant.baseline_reasoning_share:
        shares = map(percent, (variant.baseline_reasoning_share, variant.reasoning_share))
        rows.append(["Reasoning in output", *shares, "", ""])
    unit = "Per task" if variant.paired else "Per request"
    return Table([unit, baseline, variant.name, "Ratio", "95% interval"], "lrrrr", rows)


def _overview(comparison: Comparison) -> Table:
    rows = [
        [
            variant.name,
            count(variant.tasks),
            _times(variant.ratios.cost),
            _interval(variant.ratios.cost),
            *map(_times, (variant.ratios.calls, variant.ratios.output_tokens, variant.ratios.latency)),
            "too few" if variant.too_few else _SHORT_VERDICTS.get(variant.verdict, variant.verdict),
        ]
        for variant in sorted(comparison.variants, key=lambda variant: -(variant.ratios.cost.value or 0))
    ]
    return Table(
        ["Variant", "Tasks", "Cost", "95% interval", "Calls", "Output", "Time", ""], "lrrrrrrl", rows
    )


def _frontier(comparison: Comparison) -> Table:
    changes = {variant.name: _change(variant) for variant in comparison.variants}
    scores: list[tuple[str, Score, str]] = [
        (point.name, point, f"dominated by {point.dominated_by[0]}" if point.dominated_by else "")
        for point in comparison.frontier
    ]
    if comparison.oracle:
        scores.append(("(oracle router)", comparison.oracle, "best pick per task"))
    costs = money_column([score.cost_per_task_usd for _, score, _ in scores])
    rows = [
        [
            name,
            percent(score.pass_rate.value),
            f"{_points(change.low)} to {_points(change.high)}" if (change := changes.get(name)) else "",
            cost,
            _per_solved(score),
            note,
        ]
        for (name, score, note), cost in zip(scores, costs, strict=True)
    ]
    return Table(["Variant", "Pass", "± points", "Per task", "Per solved", ""], "lrrrrw", rows)


def _protocol_tax(variant: Variant) -> Table:
    rows = [
        [
            phrases.edge_name(edge.caller, edge.callee),
            count(edge.handoffs),
            seconds(edge.median_ms / 1_000),
            percent(edge.wall_time_share),
        ]
        for edge in variant.protocol_tax[:_EDGES]
    ]
    return Table(["Protocol tax", "Handoffs", "Median", "Of wall time"], "lrrr", rows)


def _splits(variant: Variant, alone: bool) -> list[tuple[str, list[str]]]:
    """Where the cost ratio comes from. Beside other variants, each line says whose it is."""
    whose = "" if alone else f"{variant.name}: "
    split, router, lines = variant.volume_price, variant.router, []
    if split and split.price != 1:
        priced = f", priced on {split.model}," if alone else ""
        lines.append(f"{whose}{factor(split.volume)}× the volume{priced} at {factor(split.price)}× the price")
    if alone and variant.typical_task_ratio:
        lines.append(f"{factor(variant.typical_task_ratio)}× on the typical task (geometric mean)")
    routing = [f"{whose}routing is {percent(router.cost_share)} of its cost"] if router else []
    saving = [] if alone else [whose + line for line in _rollout_sentence(variant)]
    return [("Rollout", saving), ("Cost", lines), ("Router", routing)]


def doubts(comparison: Comparison) -> list[str]:
    """What the figures leave out, or where they are not like for like."""
    notes, variants = [], comparison.variants
    for variant in variants:
        own = [*_rollout_notes(variant), *comparison_phrases.left_out(variant.left_out)]
        if variant.tool_gap and not variant.rollout:
            own.append(comparison_phrases.tool_gap(variant.tool_gap, comparison.baseline, variant.name))
        if variant.tasks and not variant.paired and not variant.rollout:
            own.append("Some or all requests are matched by class: no task of theirs ran on both sides.")
        notes += own if len(variants) == 1 else [f"{variant.name}: {note}" for note in own]
    return notes


def _notes(comparison: Comparison) -> list[str]:
    notes, variants = [*comparison.warnings, *doubts(comparison)], comparison.variants
    notes += comparison_phrases.fixes([row for variant in variants for row in variant.left_out])
    if any(variant.tasks and variant.too_few for variant in variants):
        notes.append(comparison_phrases.TOO_FEW)
    if comparison.frontier:
        tasks = counted(min(point.tasks for point in comparison.frontier), "task")
        notes.append(
            f"Outcomes cover {tasks}. ± is the 95% interval of the change from {comparison.baseline}."
        )
        if any(point.dominated_by for point in comparison.frontier):
            notes.append("Dominated: another cost no more and passed no less here, which may be chance.")
    elif any(variant.tasks for variant in variants):
        notes.append("Quality is not known. Record request.outcome(passed=…), or give --results FILE.")
    return notes


def _summary(comparison: Comparison) -> str:
    verdicts = [variant.verdict for variant in comparison.variants]
    words = {"unknown": "undecided"}
    parts = [
        f"{number} {'is' if number == 1 else 'are'} {words.get(verdict, verdict)}"
        for verdict in ("cheaper", "dearer", "too close to call", "unknown")
        if (number := sum(found == verdict for found in verdicts))
    ]
    return f"Of {len(verdicts)} variants against {comparison.baseline}, {', '.join(parts)}."


def compare_screen(comparison: Comparison) -> Document:
    baseline, variants = comparison.baseline, comparison.variants
    alone = len(variants) == 1
    entries: dict[str, list[str]] = {}
    for variant in variants:
        for label, lines in _splits(variant, alone):
            entries.setdefault(label, []).extend(lines)
    closing = Labelled([*entries.items(), ("Notes", _notes(comparison))])
    if not alone:
        lead = Paragraph([_summary(comparison)], lead=True)
        return [lead, _overview(comparison), _frontier(comparison), closing]
    only = variants[0]
    return [
        Paragraph(sentences(baseline, only), lead=True),
        _ratios(baseline, only),
        _frontier(comparison),
        _protocol_tax(only),
        closing,
    ]
