"""`tollgraph try`."""

import math
import re
import shlex
from collections.abc import Iterator

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.statistics.intervals import Interval, verdict
from tollgraph.config.rollout import rollout_toml
from tollgraph.experiments.records import Tried
from tollgraph.experiments.steps import Step
from tollgraph.experiments.trying import Trial
from tollgraph.experiments.verdict import Verdict
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.rounding import to_digits
from tollgraph.reports.comparison_phrases import ends, factor
from tollgraph.reports.document import Document, Labelled, Paragraph, Table, next_steps
from tollgraph.reports.numbers import UNKNOWN, count, money, money_column, percent, seconds

_FIRST_SHARE = 0.1
_MOST_STEPS = 8


def points(share: float) -> str:
    """Rounded up, since it is used for limits."""
    steps = 10 if abs(share) < 0.1 else 1
    size = math.ceil(round(abs(share) * 100 * steps, 6)) / steps
    return f"{size:g} point{'' if size == 1 else 's'}"


def signed(share: float) -> str:
    size = round(share * 100)
    return f"{size:+}".replace("-", "−") if size else "0"


def _change(change: Interval) -> str:
    if change.value is None or change.low is None or change.high is None:
        return ""
    return f"{signed(change.value)} ({signed(change.low)} to {signed(change.high)})"


def _ratio(ratio: Interval) -> str:
    return "" if ratio.value is None else f"{factor(ratio.value)}× ({ends(ratio.low, ratio.high)})"


def cost_phrase(ratio: Interval) -> str:
    value, low, high = ratio.value, ratio.low, ratio.high
    if value is None:
        return "of unknown cost"
    if low is None or high is None:
        return f"{factor(value)}× the cost on one task"
    if verdict(low, high) == "cheaper":
        return f"{percent(1 - value)} cheaper ({percent(1 - high).rstrip('%')} to {percent(1 - low)})"
    if verdict(low, high) == "dearer":
        return f"{factor(value)}× as dear ({ends(low, high)})"
    return f"no clear saving ({factor(value)}× the cost, {ends(low, high)})"


def verdict_sentence(found: Verdict, subject: str = "The change") -> str:
    cost, change = cost_phrase(found.cost_ratio), found.score_change
    if not found.tasks:
        return f"{subject} is not shown to hold: no task ran on both sides."
    if change.value is None or change.low is None or change.high is None:
        return f"{subject} is not shown to hold: {cost}, but no answer was judged."
    if found.quality == "holds":
        loss = f"at most {points(change.low)} worse" if change.low < 0 else "no worse"
        return f"{subject} holds: {cost}, and {loss}."
    if found.quality == "worse":
        by = f"{-change.value * 100:.0f} points ({-change.high * 100:.0f} to {-change.low * 100:.0f})"
        return f"{subject} is worse: {cost}, and it loses {by}."
    if not (found.today.score or found.changed.score):
        return f"{subject} is not shown to hold: {cost}, but the judge gave every answer 0."
    if change.low > -found.margin:
        return f"{subject} is not shown to hold: {cost}, but too often it could not be applied."
    return f"{subject} is not shown to hold: {cost}, but it may be {points(change.low)} worse."


def sides_table(found: Verdict, forecast: str = "", score: str = "Score", unit: str = "task") -> Table:
    sides = found.today, found.changed
    costs = money_column([side.cost_per_request_usd for side in sides])
    rows = [["Cost a request", *costs, ", ".join(filter(None, [_ratio(found.cost_ratio), forecast]))]]
    if found.judged_tasks:
        rows.append(
            [score, *(percent(side.score) for side in sides), f"{_change(found.score_change)} points"]
        )
    rows.append(
        ["Latency, mean", *(seconds(side.mean_latency_s) for side in sides), _ratio(found.latency_ratio)]
    )
    rows.append(["Latency, p95", *(seconds(side.p95_latency_s) for side in sides), ""])
    return Table([counted(found.tasks, unit), "Today", "Changed", ""], "lrrw", rows if found.tasks else [])


def shared_cache_note(promised: float | None, measured: Interval) -> str:
    note = "Runs of the same task shared the provider's cache, so both sides cost less than in production."
    if promised is not None and measured.value is not None and promised < 0.99 - measured.value:
        note += f" That can overstate the saving, so the promise is the forecast: {percent(promised)}."
    return note


def _steps_table(steps: list[Step]) -> Table:
    dearest = sorted(steps, key=lambda step: -(step.cost_per_request_usd or 0))[:_MOST_STEPS]
    kept = [step for step in steps if step in dearest]
    rows = [
        [
            step.agent,
            cost,
            percent(step.score) if step.judged_tasks else "",
            _change(step.gain),
            "adds cost and no score" if step.adds_only_cost else "" if step.judged_tasks else "wrote no text",
        ]
        for step, cost in zip(kept, money_column([step.cost_per_request_usd for step in kept]), strict=True)
    ]
    if rest := [step.cost_per_request_usd for step in steps if step not in dearest]:
        rows.append(
            [f"{len(rest)} more", UNKNOWN if None in rest else money(sum(filter(None, rest))), "", "", ""]
        )
    return Table(["Today's steps", "Cost", "Score", "Points gained", ""], "lrrlw", rows)


def answer(trial: Trial | Tried) -> str:
    return verdict_sentence(
        trial, "The baseline" if trial.changed_variant == BASELINE_VARIANT else "The change"
    )


def figures(trial: Trial | Tried) -> Table:
    forecast = ""
    if trial.forecast_cost_ratio is not None:
        forecast = (
            f"forecast {'at least ' if trial.forecast_is_bound else ''}~{factor(trial.forecast_cost_ratio)}×"
        )
    return sides_table(trial, forecast, "As good as today" if trial.judge_model else "Score")


def stopped_note(done: int, planned: int) -> str:
    return f"It stopped at the spending cap, with {done:,} of {counted(planned, 'task')} done."


def _notes(trial: Trial) -> Iterator[str]:
    if trial.stopped != "finished":
        yield stopped_note(trial.tasks, trial.planned_tasks)
    elif missing := trial.planned_tasks - trial.tasks:
        yield f"Left out, for want of a run on each side: {counted(missing, 'task')}."
    if trial.repeated_inputs:
        yield f"Counted as repeats, for having another's input: {counted(trial.repeated_inputs, 'task')}."
    if trial.unapplied_runs:
        runs = counted(trial.unapplied_runs, "run")
        yield f"Left out, since the app's own request was sent: {runs}. {trial.unapplied}"
    if trial.error_runs:
        yield f"{counted(trial.error_runs, 'run')} ended in an error. If threads are the cause, add --concurrency 1."
        yield from (f"{error}." for error in trial.errors)
    if 0 < trial.judged_tasks < trial.tasks:
        yield f"The judge gave no score on {counted(trial.tasks - trial.judged_tasks, 'task')}."
    if trial.judged_tasks and not trial.today.score:
        yield "Today's design scored 0 on every task, so nothing can be worse. Check the judge and `expected`."
    if trial.costed_tasks < trial.tasks:
        yield f"The cost of {'some' if trial.costed_tasks else 'the'} runs is not known. `tollgraph doctor` says why."
    if trial.shared_cache:
        yield shared_cache_note(trial.promised_saving, trial.cost_ratio)
    if trial.noise_floor is not None:
        yield (
            f"Noise floor: {trial.judge_model} found today's answer worse than another of today's "
            f"{percent(trial.noise_floor)} of the time. Only a loss beyond that counts."
        )
    if trial.missing_tools:
        yield (
            f"Today's design used tools that the baseline did not: {', '.join(trial.missing_tools)}. "
            "To give it them, pass a tollgraph.single_agent(model, tools) as --against."
        )


def _next(trial: Trial, store: str) -> Iterator[str]:
    is_cheaper = verdict(trial.cost_ratio.low, trial.cost_ratio.high) == "cheaper"
    if trial.stopped != "finished" and trial.quality == "not_shown":
        yield "Raise --max-cost-usd and run this again. It resumes."
    elif not trial.judged_tasks:
        yield "To measure quality, add --judge, or --judge-model MODEL."
    elif trial.quality == "not_shown" and trial.tasks_needed and trial.score_change.low is not None:
        needed = count(to_digits(max(trial.tasks_needed, trial.judged_tasks * 1.1), 2))
        yield f"To show a loss under {points(trial.margin)} takes roughly {needed} tasks in all."
        yield "Add them all at once, and run this again. Only the new ones run."
    elif trial.quality == "not_shown" and (trial.score_change.value or 0) <= -trial.margin:
        yield "So far it loses more than the margin. Add tasks to see if that lasts."
    elif trial.quality == "holds" and is_cheaper and not trial.is_other_code:
        options = list(trial.changes.options())
        name = re.sub(r"\W+", "-", f"{options[0]} {options[1].partition('=')[0]}").strip("-")
        yield "To give it a tenth of your traffic, add this to tollgraph.toml:"
        yield from rollout_toml(name, trial.changes, _FIRST_SHARE, trial.promised_saving).splitlines()
    if trial.changed_variant == BASELINE_VARIANT:
        unfair = " --keep-unfair" if trial.missing_tools else ""
        yield f"tollgraph compare baseline {shlex.quote(trial.today_variant)}{unfair}{store}"


def trial_screen(trial: Trial, store: str = "") -> Document:
    """`store` is the option that names it, for the next command."""
    spent = money(trial.spent_usd)
    if trial.reused_usd:
        spent += f", and {money(trial.reused_usd)} on earlier runs that were reused"
    return [
        Paragraph([answer(trial)], lead=True),
        figures(trial),
        _steps_table(trial.steps),
        Labelled([("Spent", [spent]), ("Notes", list(_notes(trial)))]),
        next_steps(*_next(trial, store)),
    ]
