"""The tasks of an experiment, from a file or from dicts."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from tollgraph.ingest.files.user_table import Row, known_fields, read_table
from tollgraph.model.errors import TollgraphError, shown

TaskSource = str | os.PathLike[str] | Iterable[Mapping[str, Any]]

_COLUMNS = {
    "id": ("id", "task_id"),
    "input": ("input", "prompt", "question", "query", "text"),
    "expected": ("expected", "expected_output", "expected_answer", "answer", "reference", "target"),
    "class": ("class", "request_class"),
    "task": ("task",),  # the id, or the input if nothing else is
}
_MOST_ID_CHARS = 200


@dataclass(frozen=True)
class Task:
    id: str
    request_class: str | None
    input: Any  # the other columns, if none is the input
    expected: Any  # the whole row, if no column is the answer
    has_expected: bool
    request_id: str | None = None  # of the request that it was saved from


def _input_and_id(row: Row) -> tuple[Any, str | None]:
    """A `task` is an id if it is one word and something else can be the input. No answer gets into an input."""
    rest = {key: value for key, value in row.fields.items() if not known_fields({key: value}, _COLUMNS)}
    label = row.text("task")
    is_id = label is not None and len(label.split()) == 1 and ("input" in row.known or bool(rest))
    name = row.text("id") or (label if is_id else None)
    if "input" in row.known:
        return row.known["input"], name
    return (row.known["task"] if label and not is_id else rest or None), name


def _task(row: Row) -> Task:
    known, (given, name) = row.known, _input_and_id(row)
    if given is None:
        raise TollgraphError(f"{row.place}: this task has no input. Give it an `input`, or remove it.")
    if name and len(name) > _MOST_ID_CHARS:
        raise TollgraphError(f"{row.place}: this task's id is over {_MOST_ID_CHARS} characters. Shorten it.")
    # An id is stored and the input is not. A digest also survives reordering the file.
    name = name or hashlib.sha256(json.dumps(given, sort_keys=True, default=str).encode()).hexdigest()[:12]
    request_id = str(row.fields.get("request_id") or "") or None
    return Task(
        name, row.text("class"), given, known.get("expected", row.fields), "expected" in known, request_id
    )


def read_tasks(source: TaskSource) -> list[Task]:
    if isinstance(source, str | os.PathLike):
        rows: Iterable[Row] = read_table(source, _COLUMNS, "tasks")
    else:
        fields = (dict(item) if isinstance(item, Mapping) else {"input": item} for item in source)
        rows = (Row(f"Task {n}", item, known_fields(item, _COLUMNS)) for n, item in enumerate(fields, 1))
    tasks: dict[tuple[str | None, str], tuple[Task, str]] = {}
    for row in rows:
        task = _task(row)
        first, place = tasks.setdefault((task.request_class, task.id), (task, row.place))
        if first is not task:
            raise TollgraphError(
                f"{row.place}: the task {shown(task.id)} is already at {place}. Give each task an id of its own."
            )
    if not tasks:
        raise TollgraphError("There are no tasks to run.")
    return [task for task, _ in tasks.values()]
