"""Microsoft Agent Framework."""

import weakref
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
    opened_safely,
    own_request,
    scoped,
    watched,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.tracer.decorator import Steps
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import observers
from tollgraph.tracer.scope import Scope

_FRAMEWORK = "agent-framework"
_METADATA = "function_invocation_kwargs"


def _plain(value: Any) -> Any:
    """The framework's messages as what they say, since their own classes cannot be measured."""
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if not type(value).__module__.startswith("agent_framework"):
        return value
    if type(value).__name__ == "Content":
        return value.text or value.arguments or value.result
    holders = ("full_conversation", "messages", "contents")
    return next((_plain(held) for name in holders if (held := getattr(value, name, None))), None)


class _Agent(SpanlessScope):
    def __init__(self, agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._step = enclosing(Step)
        session = None if self._step else kwargs.get("session")  # A workflow makes one up for each agent.
        request = own_request(getattr(session, "session_id", None), kwargs.get(_METADATA))
        payload, place = (
            _plain(argument(args, kwargs, 0, "messages")),
            defined((_FRAMEWORK, agent.id), _FRAMEWORK),
        )
        super().__init__(*with_run(request, name_or_role(agent.name), payload=payload, place=place))
        self.stream: weakref.ref[Any] | None = None

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        with contained("reading an agent's output"):
            if observers and not self.ended:
                stream = self.stream and self.stream()
                self.result = "".join(part.text for part in (stream.updates if stream else [result]) if part)
                if self._step and not self._step.ended:
                    self._step.result = self.result
        super().end(error)


def _run_agent(run: Any, agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """`run` starts the framework's own span at once, and leaves the work to a coroutine or a stream."""
    steps = Steps(scope := opened_safely(lambda: _Agent(agent, args, kwargs)))
    with steps:
        work = run(*args, **kwargs)
    if not hasattr(work, "__aiter__"):
        return _awaited(steps, work)
    with contained("following a stream"):
        if isinstance(scope, _Agent):
            scope.stream = weakref.ref(work)
        # First in the list, so that the framework's own contexts lie inside ours.
        work._pull_context_manager_factories.insert(0, lambda: steps)
        work.with_cleanup_hook(weakref.finalize(work, scope.end))
    return work


async def _awaited(steps: Steps, work: Any) -> Any:
    with steps:
        response = await work
    steps.scope.end(None, response)
    return response


class _Tool(ToolUse):
    def see(self, result: Any) -> None:
        self.result = _plain(result)


def _open_step(executor: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    message = argument(args, kwargs, 0, "message")
    data = message.data if type(message).__name__ == "WorkflowMessage" else message
    is_news = type(data).__name__ == "AgentExecutorRequest" and not data.should_respond
    if is_news or not (flow := enclosing(Flow)):
        return SpanlessScope()
    place = {names.FRAMEWORK: _FRAMEWORK, **function_place(executor, "_original_func")}
    return Step(
        flow, executor.id, argument(args, kwargs, 1, "source_executor_ids"), place, payload=_plain(data)
    )


def install(patches: Patches) -> None:
    def wrap(module: str, name: str, wrapper: Any) -> None:
        patches.wrap(f"agent_framework.{module}", name, wrapper)

    # By its id, which the copies that an orchestration makes keep.
    wrap("_agents", "Agent.__init__", notes_definition(lambda agent: (_FRAMEWORK, agent.id)))
    wrap("_agents", "Agent.run", _run_agent)
    wrap(
        "_tools",
        "FunctionTool.invoke",
        watched(lambda tool, *_: _Tool(tool.name, function_place(tool, "func"))),
    )
    flow = scoped(lambda _workflow, _args, kwargs: Flow(own_request(None, kwargs.get(_METADATA))))
    wrap("_workflows._workflow", "Workflow._run_core", flow)
    wrap("_workflows._functional", "FunctionalWorkflow._run_core", flow)
    wrap("_workflows._executor", "Executor.execute", scoped(_open_step))
