"""`tollgraph run --save-tasks`: the one place where a request's text is written down.

Each traced process appends inputs to a file in the command's scratch folder, and the command gathers them.
"""

import json
import os
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from tollgraph.instrumentations.launch import RUN_VARIABLE, TASKS_FOLDER
from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import texts_in
from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.remote import current_remote
from tollgraph.tracer.request import Request
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import Scope

if TYPE_CHECKING:
    from tollgraph.prompts.prompt import Prompt
    from tollgraph.tracer.call import ModelCall

MOST_TASKS = 10_000  # from one process
_LONGEST_LINE = 100_000


def _as_json(value: Any) -> str | None:
    """None unless it is plain data of a fair size."""
    try:
        pieces, size = [], 0
        for piece in json.JSONEncoder(allow_nan=False).iterencode(value):
            if (size := size + len(piece)) > _LONGEST_LINE:
                return None
            pieces.append(piece)
    except (TypeError, ValueError, RecursionError):
        return None
    return "".join(pieces)


class _Saver(Observer):
    """A request's input is the first of these that is seen: its function's, its first agent's, its first call's."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._saved: dict[int, object] = {}  # traces and requests

    def _save(self, scope: Scope, given: Any) -> None:
        remote = current_remote(scope.parent)
        if remote or len(self._saved) >= MOST_TASKS or not given:
            return
        # Each call that lies outside all spans is a request of its own.
        span = scope.request.span if scope.request else scope.span
        trace_id = (
            (span if span.is_recording() else trace.get_current_span(scope.parent))
            .get_span_context()
            .trace_id
        )
        key = hash(scope.request.labels[names.REQUEST_ID] if scope.request else trace_id or os.urandom(8))
        if key in self._saved:
            return
        request_class = scope.request.request_class if scope.request else None
        # As a report names the request, so that `retrace --propose` can find its input.
        request_id = (
            scope.request.labels[names.REQUEST_ID] if scope.request else trace_id and f"{trace_id:032x}"
        )
        labels = {"class": request_class, "request_id": request_id and str(request_id)}
        line = _as_json({"input": given} | {name: label for name, label in labels.items() if label})
        if line and self._saved.setdefault(key, mine := object()) is mine:
            # A line at a time, which the system appends whole, so threads need no lock.
            with (self._folder / f"{os.getpid()}.jsonl").open("ab", buffering=0) as file:
                file.write(f"{line}\n".encode())

    def function_called(self, scope: Scope, arguments: tuple[Any, ...]) -> None:
        if isinstance(scope, Request | Run) and len(arguments) == 1:
            self._save(scope, arguments[0])

    def run_started(self, run: Run, payload: Any) -> None:
        if len(texts := list(islice(texts_in(payload), 2))) == 1:
            self._save(run, texts[0])

    def call_starting(self, call: "ModelCall", prompt: "Prompt | None") -> None:
        if prompt and call.attributes[names.OPERATION] not in names.NOT_CHAT:
            said = [text for role, text in prompt.messages if role == "user"]
            self._save(call, said[-1] if said else None)


def configure() -> None:
    """Only under a `tollgraph run` that has made the folder."""
    marks = os.environ.get(RUN_VARIABLE)
    if marks and Path(marks, TASKS_FOLDER).is_dir() and not any(isinstance(one, _Saver) for one in observers):
        observers.append(_Saver(Path(marks, TASKS_FOLDER)))
