"""A request that stops to wait for a person, and carries on later, perhaps in another process."""

import json
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from opentelemetry import trace
from opentelemetry.trace import NonRecordingSpan, Span, SpanContext

from tollgraph.model import conventions as names
from tollgraph.tracer import carrier
from tollgraph.tracer.context import current_context
from tollgraph.tracer.request import Request
from tollgraph.tracer.run import Predecessor
from tollgraph.tracer.scope import Scope, current_scope


class EarlierRun(NamedTuple):
    name: str
    span: Span


class Pause(NamedTuple):
    anchor: SpanContext  # the span under which the work carries on
    since_ns: int
    labels: dict[str, Any]
    runs: dict[str, list[Predecessor]]  # who had control, by the framework's name for each place


def write_pause(scope: Scope, runs: Mapping[str, Sequence[Predecessor]]) -> str:
    """A note for the framework to keep with its checkpoint. It holds ids and agents' names only."""
    request = scope.request
    labels = request.labels if request else {}
    return json.dumps(
        {
            "anchor": carrier.write((request or scope).span.get_span_context(), {}),
            "since_ns": time.time_ns(),
            "labels": {
                key: labels.get(key) for key in (names.REQUEST_ID, names.REQUEST_CLASS, names.REQUEST_VARIANT)
            },
            "runs": {
                place: [(run.name, f"{run.span.get_span_context().span_id:x}") for run in sources]
                for place, sources in runs.items()
            },
        }
    )


def read_pause(note: Any) -> Pause | None:
    """None for anything but a well-formed note."""
    with suppress(TypeError, ValueError, KeyError, AttributeError):
        saved = json.loads(note)
        if arrival := carrier.read(saved["anchor"]):
            trace_id = arrival.parent.trace_id
            runs: dict[str, list[Predecessor]] = {
                place: [
                    EarlierRun(str(name), NonRecordingSpan(SpanContext(trace_id, int(span_id, 16), True)))
                    for name, span_id in sources
                ]
                for place, sources in saved["runs"].items()
            }
            return Pause(arrival.parent, int(saved["since_ns"]), dict(saved["labels"]), runs)
    return None


def resume(pause: Pause) -> tuple[list[Scope], dict[str, list[Predecessor]]]:
    """Record the wait, and give the scopes to carry on in and the runs to carry on from."""
    scope = current_scope()
    if scope and scope.span.get_span_context().trace_id != pause.anchor.trace_id:
        return [], {}  # The app has made this a request of its own.
    under_anchor = trace.set_span_in_context(NonRecordingSpan(pause.anchor), current_context())
    wait = Scope(None if scope else under_anchor)
    wait.start("wait for a person", {names.HUMAN_WAIT: True}, start_time=min(pause.since_ns, time.time_ns()))
    wait.end()
    return [] if scope else [Request(pause.labels, under_anchor)], pause.runs
