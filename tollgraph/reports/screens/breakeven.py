"""`tollgraph breakeven`."""

from tollgraph.analysis.baseline.pairing import ratio
from tollgraph.analysis.breakeven.verdict import POOLED, Breakeven
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.reports import comparison_phrases, phrases
from tollgraph.reports.comparison_phrases import ends, factor
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, money, money_column, number, percent

_CLASSES = 12
_SINGLE = "a single call"


def _plain(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.{3 if 0 < abs(value) < 0.1 else 2}f}".replace("-", "−")


def _verdict(result: Breakeven, yardstick: str = _SINGLE) -> str:
    if result.baseline_kind == "measured" and result.cost_ratio is not None:
        figures = (result.cost_ratio, result.low, result.high)
        return comparison_phrases.answer(
            "the graph", yardstick, result.verdict, figures, result.tasks or 0, result.paired
        )
    if result.cost_ratio is not None:
        size = f"{factor(result.cost_ratio)}× {_SINGLE}{', by output alone' * (not result.input)}"
    elif result.low is not None:
        size = f"~{ends(result.low, result.high)}× {_SINGLE} (estimated baseline)"
    elif result.graph and (usd := result.graph.input_usd + result.graph.output_usd):
        return f"The graph is dearer: it costs {money(usd)} a request, and {_SINGLE} is free."
    else:
        return f"Both the graph and {_SINGLE} are free."
    if result.verdict == "too close to call":
        return f"It is too close to call: the graph costs {size}."
    return f"The graph is {result.verdict}: {size}."


def _remedy(result: Breakeven) -> str:
    """What would have to change, by the fullest form that the figures allow."""
    cost, form, f, r = result.cost_ratio or result.low, result.input, result.f, result.r
    if not cost or result.too_few:
        return ""
    if result.verdict == "too close to call" and result.baseline_kind:
        return f"{'More tasks' if result.baseline_kind == 'measured' else 'A measured baseline'} would narrow that."
    if result.verdict == "cheaper":
        worst = result.cost_ratio or result.high or cost
        return f"It stays cheaper until it uses {factor(1 / worst)}× the tokens."
    if form and form.rho * form.input_ratio >= 1:
        return f"To break even, input must fall: it alone costs {factor(form.rho * form.input_ratio)}× the whole call."
    if cost <= 1:
        return "Any saving in tokens or price would tip it."
    cut = f"use {percent(1 - 1 / cost)} fewer tokens"
    assumed = result.misrouting if result.baseline_kind is None else None
    needed = (form or assumed or result).f_star
    if needed is not None and f is not None and f < needed <= 1:
        return (
            f"To break even, {cut}, or move {percent(needed)} of output to cheaper models (now {percent(f)})."
        )
    if f is None or r is None:
        return f"To break even, {cut}{', or move output to a cheaper model' * (f == 0)}."
    if r > 1 and (result.alpha or 1) < 1:
        return f"To break even, {cut}, or move output off the dearer models."
    return f"To break even, {cut}: no share of output at that price is enough."


def _bills(result: Breakeven) -> Table:
    rows = []
    if (graph := result.graph) and (base := result.baseline):
        for label, ours, theirs in (
            ("Input", graph.input_usd, base.input_usd),
            ("Output", graph.output_usd, base.output_usd),
        ):
            rows.append(
                [label, *money_column([ours, theirs]), f"{factor(ratio(ours, theirs))}×" * bool(theirs)]
            )
    return Table(["", "Graph", f"Baseline ({result.baseline_kind})", ""], "lrrr", rows)


def _threshold(result: Breakeven) -> list[str]:
    if result.f_star is None:
        why = (
            "Give --r to see what a cheaper model would do"
            if result.r is None
            else "No share of it breaks even"
        )
        return [why, "f*", UNKNOWN if result.r is None else "none"]
    if not result.f_star:
        return ["It needs no cheaper model to break even on output", "f*", "0"]
    interval = (
        "" if result.f_star_low is None else f" ({_plain(result.f_star_low)}–{_plain(result.f_star_high)})"
    )
    figure = f"{_plain(result.f_star)}{interval}{', out of reach' * (not result.feasible)}"
    return [f"Output breaks even when they write {percent(result.f_star)}", "f*", figure]


def _symbols(result: Breakeven) -> Table:
    rows = []
    if result.alpha is not None:
        others = "Cheaper" if result.r is None or result.r < 1 else "Other"
        rows = [
            [f"It writes {factor(result.alpha)}× as much as the single call", "α", _plain(result.alpha)],
            [f"{others} models write {percent(result.f)} of that", "f", _plain(result.f)],
            *[
                [
                    f"They charge {number(100 * (result.r or 0))}% of the baseline's price",
                    "r",
                    _plain(result.r),
                ]
            ]
            * (result.r is not None),
            _threshold(result),
        ]
    return Table(["", "", ""], "wll", rows)


def _term(sign: str, value: float) -> str:
    return f"{sign if value >= 0 else '+' if sign == '−' else '−'} {_plain(abs(value))}"


def _reach(f_star: float | None) -> str:
    if f_star is None or f_star > 1:
        return "no f is enough"
    return f"f* = {_plain(f_star)}"


def _forms(result: Breakeven) -> list[tuple[str, list[str]]]:
    forms = []
    if result.tax is not None and result.dividend is not None:
        error = result.model_error
        gap = f", {percent(abs(error))} {'below' if error < 0 else 'above'} the bill" if error else ""
        effect = "dividend" if result.dividend >= 0 else "for dearer models"
        parts = f"1 {_term('+', result.tax)} tax {_term('−', result.dividend)} {effect}"
        forms.append(("Output", f"{parts} = {factor(result.output_cost_ratio)}×{gap}."))
    if form := result.input:
        part = f"{factor(form.input_ratio)}× on {percent(form.rho)} of the single call's cost"
        forms.append(("Input", f"{part}. With it, {factor(form.cost_ratio)}×, and {_reach(form.f_star)}."))
    if (time := result.latency) and time.ratio is not None:
        given = f"{f'w = {_plain(time.w)}, ' * (time.w is not None)}θ = {_plain(time.theta)}"
        reach = f"; for speed, {_reach(time.f_star)}" * (time.w is not None and not time.faster)
        if reach and (time.w or 0) >= 1:
            reach = "; the other models are no faster"
        forms.append(("Latency", f"{factor(time.ratio)}× ({given}){reach}."))
    elif time:
        forms.append(("Latency", f"w = {_plain(time.w)}. θ needs a measured baseline, or --theta."))
    if wrong := result.misrouting:
        seen = (
            f"q = {_plain(wrong.q)} ({'observed' if wrong.observed else 'given'}), κ = {_plain(wrong.kappa)}"
        )
        rest = f" Without escalations, α = {_plain(wrong.alpha)} and f = {_plain(wrong.f)}." * bool(
            result.graph
        )
        limit = f" The dividend is gone at q = {_plain(wrong.q_limit)}." * (wrong.q_limit is not None)
        output = f"output is {factor(wrong.output_cost_ratio)}×, and {_reach(wrong.f_star)}"
        forms.append(("Misrouting", f"{seen}: {output}.{rest}{limit}"))
    return [(label, [line]) for label, line in forms]


def _share(f_star: float | None) -> str:
    return "never" if f_star is None or f_star > 1 else f"{f_star:.2f}"


def _classes(result: Breakeven) -> Table:
    rows = [
        [
            *(row.name, phrases.multiple(row), _plain(row.alpha), _plain(row.f), _plain(row.r)),
            UNKNOWN if row.r is None and row.f_star is None else _share(row.f_star),
            row.verdict.replace("unknown", "undecided"),
        ]
        for row in sorted(result.classes, key=lambda row: -row.requests)[:_CLASSES]
    ]
    return Table(["Class", "× baseline", "α", "f", "r", "f*", ""], "lrrrrrl", rows * (len(rows) > 1))


def _table(result: Breakeven) -> Table:
    prices = list(dict.fromkeys(cell.r for cell in result.table))
    rows: dict[float, list[str]] = {}
    for cell in result.table:
        rows.setdefault(cell.alpha, [f"α = {cell.alpha:g}"]).append(_share(cell.f_star))
    return Table(["f* at", *(f"r = {r:g}" for r in prices)], "l" + "r" * len(prices), list(rows.values()))


def _notes(result: Breakeven) -> list[str]:
    notes = [
        *(text for text in result.warnings if not text.startswith(POOLED)),
        *comparison_phrases.left_out(result.left_out),
    ]
    if result.tool_gap:
        notes.append(
            f"{comparison_phrases.tool_gap(result.tool_gap, 'the baseline', 'the graph')} Those are counted."
        )
    if result.too_few:
        notes.append(comparison_phrases.TOO_FEW)
    if result.baseline_kind and result.baseline_model is None:
        notes.append("The classes have different baseline models, so α, f and r are given only by class.")
    if result.baseline_kind == "estimated":
        notes.append("The baseline ignores quality, and its input here is the request's largest.")
        notes.append("To measure it: tollgraph compare --help")
    if result.latency and (result.latency.theta or 0) < -0.05:
        notes.append("θ is below 0 where calls overlap, or the baseline has the larger overhead.")
    if result.baseline_kind is None:
        notes.append("Take α and f from the same requests: a cheaper model often writes more.")
    return notes


def breakeven_screen(result: Breakeven, baseline: str = BASELINE_VARIANT) -> Document:
    is_other = baseline != BASELINE_VARIANT and result.baseline_kind == "measured"
    # No remedy fits a mixture of designs.
    pooled = [text for text in result.warnings if text.startswith(POOLED)]
    lead = [_verdict(result, baseline if is_other else _SINGLE), *(pooled or [_remedy(result)])]
    notes = [f"The single call here is the variant {baseline}."] * is_other + _notes(result)
    return [
        Paragraph([line for line in lead if line], lead=True),
        *(_bills(result), _symbols(result), Labelled(_forms(result) or [("", [])])),
        *(_classes(result), _table(result), Labelled([("Notes", notes)])),
    ]
