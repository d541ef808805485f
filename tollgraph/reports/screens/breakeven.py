"""`tollgraph breakeven`."""

from tollgraph.analysis.baseline.pairing import ratio
from tollgraph.analysis.breakeven.verdict import Breakeven, Remedy
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.reports import comparison_phrases, phrases
from tollgraph.reports.comparison_phrases import GRAPH, ends, factor
from tollgraph.reports.document import Document, Labelled, Paragraph, Table
from tollgraph.reports.numbers import UNKNOWN, money, money_column, number, percent

_CLASSES = 12
_SINGLE = "a single call"
_CUT = "To break even, use {cut} fewer tokens"
_REMEDIES: dict[Remedy, str] = {
    "more_tasks": "More tasks would narrow that.",
    "measure": "A measured baseline would narrow that.",
    "has_room": "It stays cheaper until it uses {times}× the tokens.",
    "cut_input": "To break even, input must fall: it alone costs {times}× as much as the single call.",
    "any_saving": "Any saving in tokens or price would make it cheaper.",
    "cut": _CUT + ".",
    "cut_or_raise_f": _CUT + ", or move {needed} of output to cheaper models (now {f}).",
    "cut_or_add_cheap": _CUT + ", or move output to a cheaper model.",
    "cut_or_drop_dear": _CUT + ", or move output off the dearer models.",
    "only_cut": _CUT + ": moving all output to the other models would not be enough.",
}


def _plain(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.{3 if 0 < abs(value) < 0.1 else 2}f}".replace("-", "−")


def verdict_sentence(result: Breakeven, baseline: str = _SINGLE) -> str:
    if result.baseline_kind == "measured" and result.cost_ratio is not None:
        figures = (result.cost_ratio, result.low, result.high)
        return comparison_phrases.answer(
            GRAPH, baseline, result.verdict, figures, result.tasks or 0, result.paired
        )
    if result.cost_ratio is not None:
        size = f"{factor(result.cost_ratio)}× {_SINGLE}{'' if result.input else ', by output alone'}"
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
    if not (remedy := result.remedy()):
        return ""
    kind, figures = remedy
    words = {name: factor(value) if name == "times" else percent(value) for name, value in figures.items()}
    return _REMEDIES[kind].format(**words)


def _bills(result: Breakeven) -> Table:
    rows = []
    if (graph := result.graph) and (base := result.baseline):
        for label, ours, theirs in (
            ("Input", graph.input_usd, base.input_usd),
            ("Output", graph.output_usd, base.output_usd),
        ):
            times = f"{factor(ratio(ours, theirs))}×" if theirs else ""
            rows.append([label, *money_column([ours, theirs]), times])
    return Table(["", "Graph", f"Baseline ({result.baseline_kind})", ""], "lrrr", rows)


def _threshold(result: Breakeven) -> list[str]:
    if result.f_star is None and result.r is None:
        return ["Give --r to see what a cheaper model would do", "f*", UNKNOWN]
    if result.f_star is None:
        return ["Moving output to them cannot break even", "f*", "none"]
    if not result.f_star:
        return ["It needs no cheaper model to break even on output", "f*", "0"]
    figure = _plain(result.f_star)
    if result.f_star_low is not None:
        figure += f" ({_plain(result.f_star_low)}–{_plain(result.f_star_high)})"
    if not result.feasible:
        figure += ", out of reach"
    return [f"Output breaks even when they write {percent(result.f_star)}", "f*", figure]


def _symbols(result: Breakeven) -> Table:
    rows = []
    if result.alpha is not None:
        others = "Cheaper" if result.r is None or result.r < 1 else "Other"
        rows = [
            [f"It writes {factor(result.alpha)}× as much as the single call", "α", _plain(result.alpha)],
            [f"{others} models write {percent(result.f)} of that", "f", _plain(result.f)],
        ]
        if result.r is not None:
            rows.append(
                [f"They charge {number(100 * result.r)}% of the baseline's price", "r", _plain(result.r)]
            )
        rows.append(_threshold(result))
    return Table(["", "", ""], "wll", rows)


def _term(sign: str, value: float) -> str:
    return f"{sign if value >= 0 else '+' if sign == '−' else '−'} {_plain(abs(value))}"


def _reach(f_star: float | None) -> str:
    if f_star is None or f_star > 1:
        return "no share on cheaper models is enough"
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
        given, reach = f"θ = {_plain(time.theta)}", ""
        if time.w is not None:
            given = f"w = {_plain(time.w)}, {given}"
            if not time.faster:
                reach = (
                    "; the other models are no faster"
                    if time.w >= 1
                    else f"; for speed, {_reach(time.f_star)}"
                )
        forms.append(("Latency", f"{factor(time.ratio)}× ({given}){reach}."))
    elif time:
        forms.append(("Latency", f"w = {_plain(time.w)}. θ needs a measured baseline, or --theta."))
    if wrong := result.misrouting:
        source = "observed" if wrong.observed else "given"
        line = f"q = {_plain(wrong.q)} ({source}), κ = {_plain(wrong.kappa)}: "
        line += f"output is {factor(wrong.output_cost_ratio)}×, and {_reach(wrong.f_star)}."
        if result.graph:
            line += f" Without escalations, α = {_plain(wrong.alpha)} and f = {_plain(wrong.f)}."
        if wrong.q_limit is not None:
            line += f" Cheaper models save nothing once {percent(wrong.q_limit)} of their work is redone."
        forms.append(("Misrouting", line))
    return [(label, [line]) for label, line in forms]


def _share(f_star: float | None) -> str:
    return "never" if f_star is None or f_star > 1 else f"{f_star:.2f}"


def _classes(result: Breakeven) -> Table:
    rows = [
        [
            row.name,
            phrases.multiple(row),
            *map(_plain, (row.alpha, row.f, row.r)),
            UNKNOWN if row.r is None and row.f_star is None else _share(row.f_star),
            row.verdict.replace("unknown", "undecided"),
        ]
        for row in sorted(result.classes, key=lambda row: -row.requests)[:_CLASSES]
    ]
    return Table(["Class", "× baseline", "α", "f", "r", "f*", ""], "lrrrrrl", rows if len(rows) > 1 else [])


def _table(result: Breakeven) -> Table:
    prices = list(dict.fromkeys(cell.r for cell in result.table))
    rows: dict[float, list[str]] = {}
    for cell in result.table:
        rows.setdefault(cell.alpha, [f"α = {cell.alpha:g}"]).append(_share(cell.f_star))
    return Table(["f* at", *(f"r = {r:g}" for r in prices)], "l" + "r" * len(prices), list(rows.values()))


def _notes(result: Breakeven) -> list[str]:
    notes = [text for text in result.warnings if text != result.pooling]
    notes += comparison_phrases.left_out(result.left_out)
    if result.tool_gap:
        notes.append(
            f"{comparison_phrases.tool_gap(result.tool_gap, 'the baseline', 'the graph')} Those are counted."
        )
    if result.too_few:
        notes.append(comparison_phrases.TOO_FEW)
    if result.baseline_kind and result.baseline_model is None:
        notes.append("The classes have different baseline models, so α, f and r are given only by class.")
    if result.baseline_kind == "estimated":
        notes.append("The estimate ignores quality, and reads as much as the request's largest call.")
        notes.append("To measure it: tollgraph try --help")
    if result.latency and (result.latency.theta or 0) < -0.05:
        notes.append("θ is below 0 where calls overlap, or the baseline has the larger overhead.")
    if result.baseline_kind is None:
        notes.append("Take α and f from the same requests: a cheaper model often writes more.")
    return notes


def breakeven_screen(result: Breakeven, baseline: str = BASELINE_VARIANT) -> Document:
    is_other = baseline != BASELINE_VARIANT and result.baseline_kind == "measured"
    lead = [verdict_sentence(result, baseline if is_other else _SINGLE), result.pooling or _remedy(result)]
    notes = _notes(result)
    if is_other:
        notes.insert(0, f"The single call here is the variant {baseline}.")
    return [
        Paragraph([line for line in lead if line], lead=True),
        _bills(result),
        _symbols(result),
        Labelled(_forms(result) or [("", [])]),
        _classes(result),
        _table(result),
        Labelled([("Notes", notes)]),
    ]
