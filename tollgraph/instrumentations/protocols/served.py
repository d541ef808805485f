"""The run of an agent that a protocol serves.

Its handler often runs a framework's agent of the same name. That is one activation, not an agent calling
itself, so the inner run takes the handoff and the outer one becomes plumbing.
"""

from typing import Any

from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.prompts.prompt import Prompt
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.remote import DESCRIPTION
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import current_scope


class Served(Run):
    def __init__(self, name: str, payload: Any, conversation_id: str | None) -> None:
        self.replaced = False
        attributes = {names.CONVERSATION_ID: conversation_id}
        super().__init__(name, declared=False, payload=payload, attributes=attributes)
        self.declared = True  # its span says so only at the end, unless it has been replaced

    @property
    def attributes(self) -> Any:
        return getattr(self.span, "attributes", None) or {}

    def finish(self, error: BaseException | None, result: Any) -> None:
        self.kind = self.attributes.get(names.HANDOFF_KIND, self.kind)  # the sender may have declared it
        if not self.replaced:
            self.set({names.HANDOFF_KIND: self.kind})
        super().finish(error, result)


def _served_as(run: Run) -> Served | None:
    scope = current_scope(run.parent)
    outer = scope.run if scope else None
    while outer and not (outer.declared or outer.calls):
        scope = current_scope(outer.parent)
        outer = scope.run if scope else None
    return outer if isinstance(outer, Served) and outer.name == run.name else None


def _take_over(run: Run) -> None:
    if run.kind == names.DELEGATE and (served := _served_as(run)):
        served.replaced = True
        run.caller, run.kind = served.caller, served.kind
        described = {name: served.attributes.get(name) for name in DESCRIPTION.values()}
        run.set(described | {names.CALLER: run.caller or names.USER, names.HANDOFF_KIND: run.kind})


class _Merger(Observer):
    def run_started(self, run: Run, payload: Any) -> None:
        if run.declared:
            _take_over(run)

    def call_starting(self, call: ModelCall, prompt: Prompt | None) -> None:
        """A framework's node turns out to be an agent at its first call."""
        if call.run and not (call.run.declared or call.run.calls):
            _take_over(call.run)
            call.attributes[names.CALLER] = call.run.caller


_merger = _Merger()


def start_serving(patches: Patches) -> None:
    """Called once the app serves an agent, so that its clients pay nothing for this."""
    if _merger not in observers:
        observers.append(_merger)
        patches.on_undo(lambda: observers.remove(_merger))
