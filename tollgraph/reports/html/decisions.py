"""What the page concludes from `compare`, `try` and `optimize`, in the words of their screens."""

from typing import NamedTuple

from tollgraph.analysis.gaps import counted, first_few
from tollgraph.analysis.page.choice import Choice
from tollgraph.experiments.optimized import Optimized
from tollgraph.experiments.records import Record, Tried
from tollgraph.model.changes import Changes
from tollgraph.reports.diagrams.text import shorten
from tollgraph.reports.document import Table
from tollgraph.reports.screens import optimize, trial

_MOST_CHANGES = 8
_MOST_NAMES = 3


class Finding(NamedTuple):
    """One run of `try` or `optimize`."""

    answer: str
    changes: list[str]
    table: Table | None
    notes: list[str]


def what_to_ship(choice: Choice) -> str:
    baseline = shorten(choice.comparison.baseline, 32)
    name = shorten(choice.variant.name, 32) if choice.variant else ""
    match choice.decision:
        case "ship":
            low = choice.least_change or 0
            loss = f"at most {trial.points(low)} worse" if low < 0 else "no worse"
            return f"Ship {name}: it is cheaper than {baseline}, and {loss}."
        case "trade_off":
            return f"It is a trade-off: {name} passes more than {baseline}, but is not shown to be cheaper."
        case "quality_unknown":
            return f"Check quality first: {name} is cheaper than {baseline}, but its pass rate is not known."
        case "undecided":
            return f"It is undecided: no variant's cost against {baseline} is known well enough."
    return f"Keep {baseline}: no other variant is shown to be cheaper and as good."


def _in_words(changes: Changes) -> list[str]:
    """As in "move: triage → gpt-5-mini"."""
    words, lines = list(changes.options()), []
    for option, given in zip(words[::2], words[1::2], strict=True):
        target, _, value = given.partition("=")
        to = f" → {first_few(value.split(','), _MOST_NAMES)}" if value else ""
        lines.append(f"{option.removeprefix('--').replace('-', ' ')}: {target}{to}")
    rest = len(lines[_MOST_CHANGES:])
    return [*lines[:_MOST_CHANGES], f"{rest:,} more"] if rest else lines


def _tried(result: Tried) -> Finding:
    notes = []
    if result.stopped != "finished":
        notes.append(trial.stopped_note(result.tasks, result.planned_tasks))
    if result.shared_cache:
        notes.append(trial.shared_cache_note(result.promised_saving, result.cost_ratio))
    if result.unapplied_runs:
        notes.append(f"Left out, since the change was not applied: {counted(result.unapplied_runs, 'run')}.")
    if result.error_runs:
        notes.append(f"{counted(result.error_runs, 'run')} ended in an error.")
    other_code = ["another version of the app"] if result.is_other_code else []
    return Finding(
        trial.answer(result), [*other_code, *_in_words(result.changes)], trial.figures(result), notes
    )


def _searched(result: Optimized) -> Finding:
    tested = result if result.changes else result.unconfirmed
    changes = _in_words(tested.changes) if tested and tested.changes else []
    notes = [f"{counted(len(result.designs), 'design', 'was/were')} tried."] if result.designs else []
    return Finding(
        optimize.answer(result), changes, optimize.figures(result), [*notes, *optimize.doubts(result)]
    )


def finding(record: Record) -> Finding:
    result = record.result
    return _tried(result) if isinstance(result, Tried) else _searched(result)
