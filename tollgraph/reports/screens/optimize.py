"""`tollgraph optimize`."""

from collections.abc import Iterator

from tollgraph.analysis.gaps import counted
from tollgraph.config.rollout import rollout_toml
from tollgraph.experiments.optimized import AgainstOneCall, Optimized, Raced
from tollgraph.experiments.search.sizes import tasks_for
from tollgraph.model.changes import Changes
from tollgraph.model.rounding import to_digits
from tollgraph.reports.comparison_phrases import factor
from tollgraph.reports.document import Document, Labelled, Paragraph, Table, next_steps
from tollgraph.reports.numbers import count, money, number, seconds
from tollgraph.reports.screens.trial import points, shared_cache_note, sides_table, signed, verdict_sentence

_ROLLOUT = "optimized"
_MOST_ROWS, _MOST_SKIPPED, _MOST_TOOLS = 6, 4, 3
_RESUME = "Raise --max-cost-usd and run this again. It resumes."
_FRESH_TASKS = "To search again, use new tasks: each look at the same ones makes a false result likelier."


def _why_not(result: Optimized) -> str:
    margin, failed = points(result.margin), result.unconfirmed
    match result.reason:
        case "too_few_tasks":
            return (
                f"Too few tasks to search: to show a loss under {margin} takes at least "
                f"{count(result.tasks_needed)} with different inputs, and there are {result.distinct_tasks:,}."
            )
        case "too_few_dollars":
            return (
                f"Too few dollars to search: to show a loss under {margin} takes at least "
                f"~{money(result.usd_needed)}, and the cap is {money(result.max_cost_usd)}."
            )
        case "today_scores_nothing":
            return "Nothing was searched: today's design scored nothing on the first tasks, so any other would hold."
        case "no_candidates":
            return (
                "Nothing was searched: no change that can be made from outside the app is forecast to save."
            )
        case "no_finalist":
            limit = "" if result.max_latency_s is None else f" and {seconds(result.max_latency_s)}"
            return (
                f"No design is shown to hold: none that saves looked likely to stay within {margin}{limit}."
            )
        case "out_of_money":
            return "No design is shown to hold: the spending cap came first."
        case "too_slow" if failed:
            return (
                f"No design is shown to hold: the best took {seconds(failed.changed.p95_latency_s)} at p95, "
                f"and the limit is {seconds(result.max_latency_s)}."
            )
        case "no_saving":
            return "No design is shown to hold: the best saved nothing on the held-out tasks."
        case "worse" | "unclear" if failed:
            return verdict_sentence(failed, "The best design")
    return "No design is shown to hold: the best could not be applied on the held-out tasks."


def _label(changes: Changes) -> str:
    """As options, with a long list of tools counted."""
    hidden = {
        agent: counted(len(tools), "tool") if len(tools := names.split(",")) > _MOST_TOOLS else names
        for agent, names in changes.hide_tools.items()
    }
    return " ".join(changes.model_copy(update={"hide_tools": hidden}).options())


def _shown_designs(result: Optimized) -> list[Raced]:
    """The returned one, and the frontier's best measured. If today's design is the whole frontier, any."""
    frontier = [one for one in result.designs if one.on_frontier or one.is_returned] or result.designs
    kept = sorted(frontier, key=lambda one: (not one.is_returned, -one.tasks))[:_MOST_ROWS]
    return [one for one in frontier if one in kept]


def _fate(design: Raced, result: Optimized) -> str:
    if design.is_returned:
        return "returned"
    return "too slow" if design.is_too_slow else "dropped" if design.tasks < result.searched_tasks else ""


def _frontier(result: Optimized) -> Document:
    designs = _shown_designs(result)
    winner_first = sorted(designs, key=lambda one: not one.is_returned)
    labels = list(dict.fromkeys(_label(part) for one in winner_first for part in one.parts))
    rows = [
        [
            " + ".join(map(str, sorted(labels.index(_label(part)) + 1 for part in one.parts))),
            f"{factor(one.cost_ratio)}×",
            signed(one.score_change),
            count(one.tasks),
            _fate(one, result),
        ]
        for one in designs
    ]
    title = f"Frontier of {counted(len(result.designs), 'design')} tried"
    return [
        Table(
            [title, "Cost", "Points", "Tasks", ""],
            "wrrrl",
            [*rows, ["today", "1×", "0", "", ""]] if rows else [],
        ),
        Table(["", ""], "rw", [[str(position), label] for position, label in enumerate(labels, 1)]),
    ]


def _shape(shape: AgainstOneCall) -> list[str]:
    if shape.alpha is None or shape.f is None:
        return ["α and f are not known. To measure them: tollgraph try --single-call MODEL"]
    sign, kind = ("", "a measured") if shape.baseline_kind == "measured" else ("~", "an estimated")
    return [
        f"α is {sign}{number(shape.alpha)}: its output ÷ that of {kind} single call to {shape.baseline_model}",
        f"f is {sign}{shape.f:.2f}: the share of its output that is on other models",
    ]


def doubts(result: Optimized) -> Iterator[str]:
    if result.repeated_inputs:
        yield f"Left out, since another has the same input: {counted(result.repeated_inputs, 'task')}."
    if result.shared_cache:
        yield shared_cache_note(result.promised_saving, result.cost_ratio)
    if result.changes and result.reused_usd and result.spent_usd:
        yield "Some runs date from earlier, so the two sides' latencies may not be comparable."
    if result.was_cut_short:
        yield "The search used up its share of the cap, so some designs were not tried."


def _notes(result: Optimized) -> Iterator[str]:
    yield from doubts(result)
    if result.changes and (failed := result.unconfirmed):
        yield f"A cheaper design was not confirmed: {_label(failed.changes)}"
    yield from (skipped.reason for skipped in result.skipped[:_MOST_SKIPPED])
    if result.skipped[_MOST_SKIPPED:]:
        yield f"{len(result.skipped) - _MOST_SKIPPED} more were skipped. --format json lists them."


def _next(result: Optimized) -> Iterator[str]:
    failed = result.unconfirmed
    if result.changes:
        yield "To give it a tenth of your traffic, add this to tollgraph.toml:"
        yield from rollout_toml(_ROLLOUT, result.changes, 0.1, result.promised_saving).splitlines()
    elif result.usd_needed:
        yield f"Raise --max-cost-usd. About {money(to_digits(3 * result.usd_needed, 1))} leaves room to search."
    elif result.reason == "out_of_money":
        yield _RESUME
    elif result.reason == "too_few_tasks":
        yield "Add tasks, or accept a larger loss with --margin."
    elif result.reason == "today_scores_nothing":
        yield "Check the judge, and the tasks' `expected`."
    elif result.reason in ("no_candidates", "no_finalist"):
        yield "Name more --models, or see what to change by hand: tollgraph advise"
    else:
        if result.reason == "unclear" and failed and failed.tasks_needed:
            needed = tasks_for(max(failed.tasks_needed, 2 * failed.tasks))
            yield f"To settle it may take on the order of {count(to_digits(needed, 1))} tasks."
        yield _FRESH_TASKS


def answer(result: Optimized) -> str:
    return verdict_sentence(result, "A design") if result.changes else _why_not(result)


def figures(result: Optimized) -> Table | None:
    """Of the design that was tested, if any was."""
    tested = result if result.changes else result.unconfirmed
    forecast = (
        "" if result.forecast_cost_ratio is None else f"forecast ~{factor(result.forecast_cost_ratio)}×"
    )
    score = "As good as today" if result.judge_model else "Score"
    return sides_table(tested, forecast, score, "held-out task") if tested else None


def optimize_screen(result: Optimized) -> Document:
    tested, table = result if result.changes else result.unconfirmed, figures(result)
    spent = money(result.spent_usd) if result.spent_usd != 0 else "Nothing"
    if result.reused_usd:
        spent += f". The earlier runs that were reused had cost {money(result.reused_usd)}."
    about = [
        ("Tested", [_label(tested.changes)] if tested and tested.changes and not result.changes else []),
        ("Shape", _shape(result.single_call) if result.changes else []),
        ("Spent", [spent]),
        ("Notes", list(_notes(result))),
    ]
    return [
        Paragraph([answer(result)], lead=True),
        *([table] if table else []),
        *_frontier(result),
        Labelled(about),
        next_steps(*_next(result)),
    ]
