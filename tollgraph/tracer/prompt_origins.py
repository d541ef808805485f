"""Measures what prompts are made of while the app runs, for the share of requests that the user chose."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from tollgraph.model import conventions as names
from tollgraph.prompts.matching import TooLarge
from tollgraph.prompts.origins import Reading, Transcript
from tollgraph.prompts.prompt import Prompt
from tollgraph.prompts.sizes import texts_in
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.observers import Observer
from tollgraph.tracer.request import Request
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope, current_scope, is_failure


@dataclass
class _Notes:
    transcript: Transcript = field(default_factory=Transcript)
    readings: dict[ModelCall, Reading] = field(default_factory=dict)
    outermost_runs: int = 0
    last_result: list[str] = field(default_factory=list, repr=False)


def _notes(scope: Scope) -> _Notes | None:
    notes: _Notes | None = scope.request.notes.get(_Notes) if scope.request else None
    return notes


@contextmanager
def _giving_up_if_too_large(scope: Scope) -> Iterator[None]:
    try:
        yield
    except TooLarge:
        if scope.request:
            scope.request.notes.pop(_Notes, None)


class OriginObserver(Observer):
    def __init__(self, share: float) -> None:
        self.share = share

    def request_started(self, request: Request) -> None:
        # Not `random`, whose sequence the app may have seeded and a fork would repeat.
        if int.from_bytes(os.urandom(4)) < self.share * 2**32:
            request.wants_text = True
            request.notes[_Notes] = _Notes()

    def run_started(self, run: Run, payload: Any) -> None:
        if notes := _notes(run):
            with _giving_up_if_too_large(run):
                notes.transcript.given(texts_in(payload))

    def call_starting(self, call: ModelCall, prompt: Prompt | None) -> None:
        if (notes := _notes(call)) and prompt and call.attributes[names.OPERATION] not in names.NOT_CHAT:
            with _giving_up_if_too_large(call):
                notes.readings[call] = notes.transcript.prompt(
                    call.agent, prompt.system, prompt.tools, prompt.messages
                )

    def call_ended(self, call: ModelCall, output: Any) -> None:
        if (
            (notes := _notes(call))
            and (reading := notes.readings.pop(call, None))
            and isinstance(output, str)
        ):
            with _giving_up_if_too_large(call):
                span_id = call.span.get_span_context().span_id
                call.facts[names.COMPOSITION] = notes.transcript.output(reading, span_id, output)

    def tool_ended(self, tool: Tool, result: Any) -> None:
        if notes := _notes(tool):
            with _giving_up_if_too_large(tool):
                notes.transcript.tool(tool.agent, "", texts_in(result))

    def run_ended(self, run: Run, error: BaseException | None, result: Any) -> None:
        if (notes := _notes(run)) and not ((outer := current_scope(run.parent)) and outer.run):
            notes.outermost_runs += 1
            notes.last_result = [] if is_failure(error) else list(texts_in(result))

    def request_ended(self, request: Request, result: Any) -> None:
        if notes := _notes(request):
            with _giving_up_if_too_large(request):
                # A `with` block has no result. If one run did all the work, its result is the answer.
                answer_seen = notes.transcript.used_in(texts_in(result)) or (
                    notes.transcript.used_in(notes.last_result) and notes.outermost_runs == 1
                )
                request.set({names.COMPOSITION: notes.transcript.verdict(answer_seen)})
