"""Agno. A team is its leader, and a workflow and its steps are plumbing."""

from collections.abc import AsyncGenerator, Generator
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    ToolUse,
    defined,
    function_place,
    name_or_role,
    notes_definition,
    opened_safely,
    own_request,
    passing,
    scoped,
    watched,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.tracer.decorator import Marker, Steps
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import observers
from tollgraph.tracer.scope import Scope, current_scope

_OUTPUTS = ("RunOutput", "TeamRunOutput")
_KINDS_OF_STEP = ("Step", "Steps", "Parallel", "Loop", "Condition", "Router")


class RunError(Exception):
    """Stands for a failure that Agno has caught, and tells only as a status."""


def _given(args: tuple[Any, ...], kwargs: dict[str, Any], *class_names: str) -> Any:
    """By its class, since its position differs between the variants of a function."""
    return next((value for value in (*args, *kwargs.values()) if type(value).__name__ in class_names), None)


def _request(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Scope]:
    run = _given(args, kwargs, "RunContext")
    return own_request(run.session_id, run.metadata, user_id=run.user_id) if run else own_request()


class _Work(SpanlessScope):
    """Agno fills in the `output` that it was given, whether or not it streams."""

    output: Any = None

    def see(self, item: Any) -> None:
        # A stream's last item. A step stops reading there, so the stream is closed only after the next step begins.
        if type(item).__name__ in _OUTPUTS:
            self.end(None, item)

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        output, self.output = result if self.output is None else self.output, None
        if getattr(output, "status", None) == "ERROR":
            self.error = RunError()
        super().end(error, None if self.error else getattr(output, "content", None))


def _open_agent(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    agent = args[0] if args else kwargs.get("agent") or kwargs["team"]
    output = _given(args, kwargs, *_OUTPUTS)
    payload = getattr(getattr(output, "input", None), "input_content", None)
    place = defined(("agno", agent.name) if agent.name else None, "agno")
    work = _Work(*with_run(_request(args, kwargs), name_or_role(agent.name), payload=payload, place=place))
    work.output = output
    return work


def _open_workflow(workflow: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    place = {names.FRAMEWORK: "agno", **function_place(workflow, "steps")}
    work = _Work(*with_run(_request(args, kwargs), workflow.name or "workflow", declared=False, place=place))
    work.output = _given(args, kwargs, "WorkflowRunOutput")
    return work


class _Step(_Work):
    def __init__(self, step: Any, _args: Any, _kwargs: Any) -> None:
        # A branch follows what came before the fork, even if another branch has finished by now.
        outer = current_scope()
        sources = outer.run.sources if isinstance(outer, _Step) and outer.is_fork and outer.run else None
        place = {names.FRAMEWORK: "agno", **function_place(step, "executor")}
        name = step.name or type(step).__name__.lower()
        super().__init__(*with_run([], name, declared=False, sources=sources, place=place))
        self.is_fork: bool = type(step).__name__ == "Parallel"


class _Tool(ToolUse):
    def __init__(self, call: Any) -> None:
        super().__init__(call.function.name, function_place(call.function, "entrypoint"))

    def see(self, piece: Any) -> None:
        text = piece if isinstance(piece, str) else getattr(piece, "content", None)
        if observers and isinstance(text, str) and not type(piece).__name__.endswith("CompletedEvent"):
            self.result = (self.result or "") + text


def _conclude(scope: Scope, call: Any, outcome: Any) -> Any:
    """A tool that yields, as a team's delegation does, has not begun its work when it returns."""
    with contained("following a tool's result"):
        if isinstance(scope, _Tool) and isinstance(pieces := outcome.result, Generator | AsyncGenerator):
            relay = passing(lambda: pieces, is_async=isinstance(pieces, AsyncGenerator))
            outcome.result = Marker(lambda: scope)(relay)()
            if call.result is pieces:
                call.result = outcome.result
            return outcome
    failure = RunError() if getattr(outcome, "status", None) == "failure" else None
    scope.end(failure, getattr(outcome, "result", None))
    return outcome


def _use_tool(execute: Any, call: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with Steps(scope := opened_safely(lambda: _Tool(call))):
        outcome = execute(*args, **kwargs)
    return _conclude(scope, call, outcome)


async def _await_tool(execute: Any, call: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with Steps(scope := opened_safely(lambda: _Tool(call))):
        outcome = await execute(*args, **kwargs)
    return _conclude(scope, call, outcome)


def _variants(name: str, prefix: str = "_") -> list[str]:
    return [f"{prefix}{a}{name}{stream}" for a in ("", "a") for stream in ("", "_stream")]


def install(patches: Patches) -> None:
    for kind in ("agent", "team"):
        # By name, so that the copy which a server makes for each request keeps its original's place.
        definition = notes_definition(lambda agent: ("agno", agent.name))
        patches.wrap(f"agno.{kind}.{kind}", f"{kind.title()}.__init__", definition)
        for function in (*_variants("run"), *_variants("continue_run")):
            patches.wrap(f"agno.{kind}._run", function, watched(_open_agent))
    for method in (*_variants("execute"), *_variants("continue_execute")):
        patches.wrap("agno.workflow.workflow", f"Workflow.{method}", scoped(_open_workflow))
    for kind in _KINDS_OF_STEP:
        for method in _variants("execute", prefix=""):
            patches.wrap(f"agno.workflow.{kind.lower()}", f"{kind}.{method}", scoped(_Step))
    patches.wrap("agno.tools.function", "FunctionCall.execute", _use_tool)
    patches.wrap("agno.tools.function", "FunctionCall.aexecute", _await_tool)
