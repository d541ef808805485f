"""Each attempt at a graph's node."""

import copy
import dataclasses
import sys
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    enclosing,
    function_place,
    safely,
    with_run,
)
from tollgraph.instrumentations.frameworks.langchain.graphs import Graph, is_hidden
from tollgraph.model import conventions as names
from tollgraph.rewrites import choice
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import observers
from tollgraph.tracer.run import Run


class Node(SpanlessScope):
    def __init__(self, graph: Graph, task: Any, dropped_by: str | None) -> None:
        self.task = task
        # A task of the functional API is called from inside another, so no edge leads to it.
        arrival = None if task.path[-1] is True else graph.arrival(task)
        attributes = {
            names.GRAPH_STEP: task.config["metadata"].get("langgraph_step") if arrival else None,
            names.DROPPED_KEYS: sorted(arrival.dropped_keys) or None if arrival else None,
        }
        sources = arrival.runs if arrival else None
        options = {"declared": False, "sources": sources, "payload": task.input, "attributes": attributes}
        runnable = getattr(getattr(graph.graph, "nodes", {}).get(task.name), "bound", None)
        place = {names.FRAMEWORK: "langgraph", **function_place(runnable, "func", "afunc")}
        super().__init__(*with_run([], task.name, place=place, **options))
        if dropped_by and self.run:
            self.run.set({names.CHANGES: [dropped_by]})
        if isinstance(self.run, Run) and arrival:
            graph.task_runs[task.id] = self.run

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        if result is None and observers and not self.ended:  # A streamed node returns nothing.
            result = {key: value for key, value in self.task.writes if key.isidentifier()} or None
        super().end(error, result)
        self.task = None


def _dropping(graph: Graph, task: Any) -> str | None:
    """The change that drops this node, if any does. A task of the functional API must return its value."""
    node = getattr(graph.graph, "nodes", {}).get(task.name)
    if (
        node is None
        or getattr(task.proc, "steps", [None])[0] is not node.bound
        or not hasattr(graph.graph, "builder")
    ):
        return None
    if (plan := choice.plan_for(graph)) and (change := plan.skips(task.name)):
        graph.skipped[change] = plan
        return change
    return None


def _without_its_work(runnable: Any) -> Any:
    """The node leaves the state as it is, and its edges are followed as usual."""
    idle = copy.copy(runnable)
    nothing = sys.modules["langchain_core.runnables.base"].RunnableLambda(lambda _state: None)
    idle.steps = [nothing, *runnable.steps[1:]]
    return idle


class _Attempts:
    """Stands in for a task's runnable, which the retry loop calls once per attempt."""

    def __init__(self, graph: Graph, task: Any) -> None:
        dropped_by = _dropping(graph, task) if choice.is_in_use else None
        self._runnable = _without_its_work(task.proc) if dropped_by else task.proc
        self._inside = safely(lambda: Node(graph, task, dropped_by))

    def __getattr__(self, name: str) -> Any:
        member = getattr(self._runnable, name)
        return self._inside(member) if name in ("invoke", "ainvoke", "astream") else member


def run_task(run_with_retry: Any, _instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("starting a node"):
        task = args[0]
        if (graph := enclosing(Graph)) and not graph.is_prebuilt and not is_hidden(task):
            args = (dataclasses.replace(task, proc=_Attempts(graph, task)), *args[1:])
    return run_with_retry(*args, **kwargs)
