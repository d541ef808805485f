"""The OpenAI Agents SDK.

Its own spans are not used: most apps that run on another provider switch them off.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    argument,
    defined,
    enclosing,
    notes_definition,
    own_request,
    passes_control,
    safely,
    scoped,
    with_run,
)
from tollgraph.instrumentations.frameworks.pauses import read_pause, resume, write_pause
from tollgraph.instrumentations.patching import Patches, Wrapper
from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import texts_in
from tollgraph.tracer.decorator import Steps
from tollgraph.tracer.guard import contained
from tollgraph.tracer.places import recall
from tollgraph.tracer.run import Predecessor, Tool
from tollgraph.tracer.scope import Scope, is_failure

# Where a run that awaits approval keeps its note: on the result, on its state, and in the state's JSON.
_NOTE = "_tollgraph"
_PLACE = "agent"
_LABELS = "_tollgraph_labels"


def _request_for(options: dict[str, Any]) -> list[Scope]:
    config = options.get("run_config")
    settings = config if isinstance(config, dict) else getattr(config, "__dict__", {})
    session_id = getattr(options.get("session"), "session_id", None)
    conversation = options.get("conversation_id") or settings.get("group_id") or session_id
    return own_request(conversation, settings.get("trace_metadata"))


class _Invocation(SpanlessScope):
    """One call of a runner, in which one agent at a time has control."""

    def __init__(self, given: Any, state: Any, options: dict[str, Any]) -> None:
        pause = read_pause(getattr(state, _NOTE, None))
        opened, resumed = resume(pause) if pause else (_request_for(options), {})
        super().__init__(*opened)
        self._active: SpanlessScope | None = None
        # What the next agent to start takes over.
        self._sources: list[Predecessor] | None = resumed.get(_PLACE)
        self._payload = None if given is state else given
        self.reason_chars: int | None = None
        self._awaits_approval = False
        self.streamed_result: Any = None

    def active(self, agent: Any) -> SpanlessScope:
        if self._active is None or self._active.ended:
            attributes = {names.REASON_CHARS: self.reason_chars}
            options = {"sources": self._sources, "payload": self._payload, "attributes": attributes}
            place = defined(("openai-agents", agent.name), "openai-agents")
            self._active = SpanlessScope(*with_run([], agent.name, place=place, **options))
        return self._active

    def see_turn(self, active: SpanlessScope, turn: Any) -> None:
        step = type(getattr(turn, "next_step", None)).__name__
        self._awaits_approval = step == "NextStepInterruption"
        if step == "NextStepFinalOutput":
            self.result = active.result = turn.next_step.output
        elif step == "NextStepHandoff" and active.run:
            self._sources = [active.run]
            self._payload = [turn.original_input, *(item.raw_item for item in turn.generated_items)]
            active.end(None, [item.raw_item for item in turn.new_step_items])

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        with contained("noting an interruption"):
            holder = result if self.streamed_result is None else self.streamed_result
            if self._awaits_approval and holder is not None and self._active and self._active.run:
                setattr(holder, _NOTE, write_pause(self, {_PLACE: [self._active.run]}))
        if self._active:
            self.owned.append(self._active)
        self._active = self._payload = self._sources = self.streamed_result = None
        super().end(error)


class _Part(SpanlessScope):
    """A turn or a guardrail. It ends its run by failing, but not by being cancelled."""

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        if is_failure(error):
            super().end(error)


def _open_run(_runner: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    given = argument(args, kwargs, 1, "input")
    return _Invocation(given, None if isinstance(given, str | list) else given, kwargs)


def _open_stream(_instance: Any, _args: Any, kwargs: dict[str, Any]) -> Scope:
    invocation = _Invocation(kwargs["starting_input"], kwargs.get("run_state"), kwargs)
    invocation.streamed_result = kwargs["streamed_result"]
    return invocation


def _within_agent(agent_of: Callable[[tuple[Any, ...], dict[str, Any]], Any]) -> Wrapper:
    """For one part of an agent's run: a turn, or a guardrail."""

    async def wrapper(part: Any, _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        active = None
        with contained("starting an agent's turn"):
            if invocation := enclosing(_Invocation):
                active = invocation.active(agent_of(args, kwargs))
        if not (active and invocation):
            return await part(*args, **kwargs)
        with Steps(_Part(active)):
            result = await part(*args, **kwargs)
        with contained("reading an agent's turn"):
            if hasattr(result, "next_step"):
                invocation.see_turn(active, result)
        return result

    return wrapper


def _open_handoff(_instance: Any, _args: Any, kwargs: dict[str, Any]) -> Scope:
    chosen = kwargs["run_handoffs"][0]  # The SDK ignores any others.
    if invocation := enclosing(_Invocation):
        invocation.reason_chars = 0
        with suppress(ValueError, RecursionError):
            invocation.reason_chars = sum(map(len, texts_in(json.loads(chosen.tool_call.arguments))))
    return _SdkTool(chosen.handoff.tool_name, attributes=passes_control(chosen.handoff.agent_name))


class _SdkTool(Tool):
    def finish(self, error: BaseException | None, result: Any) -> None:
        # The SDK's wrappers refer to whole agents, so observers get only the output.
        super().finish(error, getattr(result, "output", None))


def _open_function_tool(_instance: Any, _args: Any, kwargs: dict[str, Any]) -> Scope:
    name = kwargs["function_tool"].name
    return _SdkTool(name, attributes=recall(("function tool", name)))


def _carry_note(method: Any, holder: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """From a result to its state, or from a state to its JSON."""
    made = method(*args, **kwargs)
    with contained("saving a paused run"):
        if note := getattr(holder, _NOTE, None):
            (made if isinstance(made, dict) else vars(made))[_NOTE] = note
    return made


async def _load_note(from_json: Any, _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    state = await from_json(*args, **kwargs)
    with contained("loading a paused run"):
        if note := argument(args, kwargs, 1, "state_json").get(_NOTE):
            setattr(state, _NOTE, note)
    return state


def _create_trace(create: Any, _provider: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A trace that is switched off does not keep what it was given."""
    trace = create(*args, **kwargs)
    with contained("reading a workflow's labels"):
        vars(trace)[_LABELS] = argument(args, kwargs, 2, "group_id"), argument(args, kwargs, 3, "metadata")
    return trace


def _enter_trace(enter: Any, trace: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`with trace(...)` is how an app says that several runs are one piece of work."""
    entered = enter(*args, **kwargs)
    with contained("starting a workflow"):
        group_id, metadata = vars(trace).get(_LABELS) or (getattr(trace, "group_id", None), None)
        block = safely(lambda: SpanlessScope(*own_request(group_id, metadata)))
        vars(trace).setdefault(_NOTE, []).append(block)
        block.__enter__()
    return entered


def _exit_trace(leave: Any, trace: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return leave(*args, **kwargs)
    finally:
        with contained("ending a workflow"):
            if blocks := vars(trace).get(_NOTE):
                blocks.pop().__exit__(*args)


def install(patches: Patches) -> None:
    def wrap(module: str, name: str, wrapper: Wrapper) -> None:
        patches.wrap(f"agents.{module}", name, wrapper)

    wrap("run", "AgentRunner.run", scoped(_open_run))
    wrap("run", "start_streaming", scoped(_open_stream))
    turn = _within_agent(lambda args, kwargs: argument(args, kwargs, 1, "bindings").public_agent)
    wrap("run", "run_single_turn", turn)
    wrap("run", "resolve_interrupted_turn", turn)
    wrap("run_internal.run_loop", "run_single_turn_streamed", turn)
    wrap("run_internal.run_loop", "resolve_interrupted_turn", turn)
    wrap("run_internal.guardrails", "run_single_input_guardrail", _within_agent(lambda args, _: args[0]))
    wrap("run_internal.guardrails", "run_single_output_guardrail", _within_agent(lambda args, _: args[1]))
    wrap("run_internal.turn_resolution", "execute_handoffs", scoped(_open_handoff))
    wrap("agent", "Agent.__post_init__", notes_definition(lambda agent: ("openai-agents", agent.name)))
    wrap("tool", "FunctionTool.__post_init__", notes_definition(lambda tool: ("function tool", tool.name)))
    wrap("run_internal.tool_execution", "_invoke_function_tool_with_metadata", scoped(_open_function_tool))
    built_in_tool = scoped(lambda _, args, kwargs: _SdkTool(kwargs["tool_name"]))
    wrap("run_internal.tool_actions", "with_tool_function_span", built_in_tool)
    wrap("tracing.provider", "DefaultTraceProvider.create_trace", _create_trace)
    for kind in ("TraceImpl", "NoOpTrace"):
        wrap("tracing.traces", f"{kind}.__enter__", _enter_trace)
        wrap("tracing.traces", f"{kind}.__exit__", _exit_trace)
    wrap("result", "RunResult.to_state", _carry_note)
    wrap("result", "RunResultStreaming.to_state", _carry_note)
    wrap("run_state", "RunState.to_json", _carry_note)
    wrap("run_state", "RunState.from_json", _load_note)
