"""LlamaIndex workflows, and the agents that are built on them."""

import functools
import sys
from typing import Any

from tollgraph.instrumentations.frameworks.flows import Flow, Step
from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    ToolUse,
    argument,
    defined,
    enclosing,
    function_place,
    name_or_role,
    notes_definition,
    own_request,
    passes_control,
    watched,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import fields_of
from tollgraph.tracer.guard import contained
from tollgraph.tracer.places import place_of
from tollgraph.tracer.scope import Scope

_FRAMEWORK = "llama-index"
_UNNAMED = "Agent"
_TAGS = "llama_index_instrumentation.dispatcher"


def _carried(event: Any) -> Any:
    """An event's declared fields, and those that it was given as keywords."""
    return {**(fields_of(event) or {}), **event._data} if event is not None else None


def _run_of(opened: list[Scope], agent: Any, **options: Any) -> list[Scope]:
    name = name_or_role(None if agent.name == _UNNAMED else agent.name)
    return with_run(opened, name, place=defined(id(agent), _FRAMEWORK), **options)


class _Agent(SpanlessScope):
    def see(self, stop: Any) -> None:
        self.result = getattr(getattr(getattr(stop, "result", None), "response", None), "content", None)


class _Team(_Agent):
    """An `AgentWorkflow`, in which one agent at a time has control."""

    def __init__(self, request: list[Scope], agents: dict[str, Any]) -> None:
        super().__init__(*request)
        self._agents = agents
        self._name: str | None = None
        self._active: SpanlessScope | None = None
        self.reason_chars: int | None = None

    def open_step(self, _worker: Any, _args: Any, kwargs: dict[str, Any]) -> Scope:
        event = kwargs["event"]
        if type(event).__name__ == "AgentInput" and event.current_agent_name != self._name:
            self._pass_to(event.current_agent_name, [message.content for message in event.input])
        inside = SpanlessScope(self._active or self)
        inside.owned.clear()  # The run outlives the step.
        return inside

    def _pass_to(self, name: str, payload: Any) -> None:
        sources = [self._active.run] if self._active else None
        if self._active:
            self.owned.pop().end()
        options = {
            "sources": sources,
            "payload": payload,
            "attributes": {names.REASON_CHARS: self.reason_chars},
        }
        self._name, self._active = name, None
        self._active = SpanlessScope(*_run_of([], self._agents[name], **options))
        self.owned.append(self._active)


class _Workflow(Flow):
    def open_step(self, worker: Any, _args: Any, kwargs: dict[str, Any]) -> Scope:
        state, event = kwargs["state"], kwargs["event"]
        joined = [
            event,
            *(kwargs.get("bound_events") or {}).values(),
            *(waiting for buffer in state.collected_events.values() for waiting in buffer),
            *getattr(state.collection_release_payload, "events", ()),
        ]
        # A person's answer comes from no step, and follows whichever one asked.
        after = None if _is_a(event, "HumanResponseEvent") else map(id, joined)
        place = {names.FRAMEWORK: _FRAMEWORK, **place_of(worker)}
        return _Step(self, kwargs["step_name"], after, place, payload=_carried(event))

    def see(self, stop: Any) -> None:
        self.result = getattr(stop, "result", None)


class _Step(Step):
    def see(self, outputs: list[Any]) -> None:
        for output in outputs:
            self.error = getattr(output, "exception", self.error)
            if (event := getattr(output, "result", None)) is not None:
                self.flow.note(id(event), self.run)
                self.result = event.result if _is_a(event, "StopEvent") else _carried(event)


def _send_event(send: Any, _context: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("following a workflow's events"):
        if step := enclosing(_Step):
            step.flow.note(id(argument(args, kwargs, 0, "message")), step.run)
    return send(*args, **kwargs)


def _is_a(value: Any, class_name: str) -> bool:
    return any(kind.__name__ == class_name for kind in type(value).__mro__)


def _open_workflow(runner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    workflow = runner.workflow
    given = _carried(argument(args, kwargs, 0, "start_event")) or {}
    request = own_request(None, given, sys.modules[_TAGS].active_instrument_tags.get())
    if _is_a(workflow, "BaseWorkflowAgent"):
        said, history = given.get("user_msg"), given.get("chat_history")
        return _Agent(*_run_of(request, workflow, payload=[*history, said] if history else said))
    scope = _Team(request, workflow.agents) if _is_a(workflow, "AgentWorkflow") else _Workflow(request)
    step = watched(scope.open_step)
    # The runner serves this run alone, but the dictionary is shared.
    runner.step_workers = {
        name: functools.partial(_call_step, step, worker) for name, worker in runner.step_workers.items()
    }
    return scope


def _call_step(step: Any, worker: Any, /, *args: Any, **kwargs: Any) -> Any:
    return step(worker, worker, args, kwargs)


class _Tool(ToolUse):
    def __init__(self, workflow: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        tool, given = argument(args, kwargs, 1, "tool"), argument(args, kwargs, 2, "tool_input")
        name, attributes = tool.metadata.name, function_place(tool, "real_fn", "call")
        if name == "handoff" and _is_a(workflow, "AgentWorkflow") and (team := enclosing(_Team)):
            # The model may have written anything as the target.
            attributes = passes_control(
                next((to for to in workflow.agents if to == given.get("to_agent")), None)
            )
            team.reason_chars = len(str(given.get("reason") or ""))
        super().__init__(name, attributes)

    def see(self, output: Any) -> None:
        self.result, self.error = output.content, output.exception


def install(patches: Patches) -> None:
    patches.wrap("workflows.runtime.control_loop.runner", "_ControlLoopRunner.run", watched(_open_workflow))
    patches.wrap("workflows.context.internal_context", "InternalContext.send_event", _send_event)
    agents = "llama_index.core.agent.workflow"
    patches.wrap(f"{agents}.base_agent", "BaseWorkflowAgent.__init__", notes_definition(id, replace=True))
    patches.wrap(f"{agents}.base_agent", "BaseWorkflowAgent._call_tool", watched(_Tool))
    patches.wrap(f"{agents}.multi_agent_workflow", "AgentWorkflow._call_tool", watched(_Tool))
