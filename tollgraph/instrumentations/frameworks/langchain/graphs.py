"""One invocation of a graph. A prebuilt agent is one run; in any other graph each node may be one."""

from typing import TYPE_CHECKING, Any

from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    defined,
    enclosing,
    innermost,
    own_request,
    with_run,
)
from tollgraph.instrumentations.frameworks.langchain.routes import Control, Routes
from tollgraph.instrumentations.frameworks.pauses import Pause, resume
from tollgraph.model import conventions as names
from tollgraph.prompts.sizes import payload_keys
from tollgraph.tracer.guard import contained
from tollgraph.tracer.run import Predecessor, Run, Tool
from tollgraph.tracer.scope import is_failure

if TYPE_CHECKING:
    from tollgraph.rewrites.plan import Plan

_UNNAMED = "LangGraph"
_PREBUILT_NODES = {"model": "langchain.agents.factory", "agent": "langgraph.prebuilt.chat_agent_executor"}
# Supplied by the runtime to each graph that declares them, so never handed over.
_MANAGED_KEYS = {"is_last_step", "remaining_steps"}


class Graph(SpanlessScope):
    def __init__(self, graph: Any, given: Any, config: dict[str, Any], pause: Pause | None) -> None:
        settings = config.get("configurable", {})
        self.graph = graph
        self.place = settings.get("checkpoint_ns", "")
        self.outer = enclosing(Graph) if self.place else None
        # Who had control at each place when the graph was last interrupted, and who has it at this interrupt.
        self.resumed: dict[str, list[Predecessor]] = self.outer.resumed if self.outer else {}
        self.paused: dict[str, list[Predecessor]] = self.outer.paused if self.outer else {}
        if pause:
            opened, self.resumed = resume(pause)
        else:
            opened = own_request(settings.get("thread_id"), config.get("metadata"), settings)
        dropped = _dropped_on_entry(graph, given) if self.outer else frozenset()
        self.is_prebuilt = _is_prebuilt(graph)
        framework = "langchain" if self.is_prebuilt else "langgraph"
        self.defined_at = defined(id(getattr(graph, "builder", None)), framework)
        if self.outer and names.CODE_FILE not in self.defined_at:  # a subagent that a library built on demand
            self.defined_at = self.outer.defined_at | self.defined_at
        if self.is_prebuilt and (name := _agent_name(graph)):
            attributes = {names.DROPPED_KEYS: sorted(dropped) or None}
            sources = self.resumed.get(self.place)
            opened = with_run(
                opened, name, sources=sources, payload=given, attributes=attributes, place=self.defined_at
            )
        elif self.is_prebuilt and isinstance(node := innermost(), Run):
            node.add_place(self.defined_at)
        super().__init__(*opened)
        self._entry = Control(self.run.exits if self.run and not self.run.is_agent else [], dropped)
        self._routes = Routes(graph)
        self.finished_loop: Any = None
        self.skipped: dict[str, Plan] = {}  # the changes that have dropped a node
        self._written: set[str] = set()
        # By task id, for the current step.
        self._arrivals: dict[str, Control] = {}
        self.task_runs: dict[str, Run] = {}
        self._lost: dict[str, frozenset[str]] = {}

    def arrival(self, task: Any) -> Control:
        """The same for every attempt at a task."""
        if task.id not in self._arrivals:
            control = self._routes.take(task) or self._entry
            self._arrivals[task.id] = control._replace(runs=self.resumed.get(task.id, control.runs))
        return self._arrivals[task.id]

    def departure(self, task: Any) -> Control:
        arrival, run = self.arrival(task), self.task_runs.get(task.id)
        exits = run.exits if run else arrival.runs
        # Keys that were dropped on the way here travel on until they reach an agent.
        carried = arrival.dropped_keys if exits == arrival.runs else frozenset()
        return Control(exits, carried | self._lost.get(task.id, frozenset()))

    def finish_step(self, tasks: list[Any]) -> None:
        self._routes.advance([(task, self.departure(task)) for task in tasks])
        self._written.update(key for task in tasks if not is_hidden(task) for key, _ in task.writes)
        self._arrivals, self.task_runs, self._lost = {}, {}, {}

    def note_interrupt(self, tasks: list[Any]) -> None:
        if not self.is_prebuilt:
            self.paused.update({task.id: self.departure(task).runs for task in tasks})
        elif self.run and self.run in self.owned:
            self.paused[self.place] = [self.run]

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        loop, self.finished_loop = self.finished_loop, None
        with contained("reading a graph's output"):
            if loop:
                self.result = _without_history(loop.output)
                self._note_lost_keys(loop.output)
        for change, plan in self.skipped.items() if is_failure(error) else ():
            plan.switch_off(change, f"the graph raised {type(error).__name__} without that node")
        super().end(error, result)

    def _note_lost_keys(self, output: Any) -> None:
        node, _, task_id = self.place.rpartition("|")[2].partition(":")
        if self.outer and not self.outer.is_prebuilt and hasattr(self.graph, "builder"):
            returned = set(payload_keys(output))
            lost = (self._written & set(self.graph.builder.channels)) - returned
            # A node that calls a subgraph from its own code chooses for itself what to keep.
            if getattr(self.outer.graph.nodes.get(node), "bound", None) is self.graph:
                lost |= returned - set(self.outer.graph.channels)
            self.outer._lost[task_id] = frozenset(filter(_is_state_key, lost))


def is_hidden(task: Any) -> bool:
    return bool(task.name == "__start__")


def _without_history(output: Any) -> Any:
    """Of a graph's messages, only the last is its answer."""
    if isinstance(output, dict) and isinstance(output.get("messages"), list):
        return {**output, "messages": output["messages"][-1:]}
    return output


def _is_state_key(key: str) -> bool:
    return key.isidentifier() and not key.startswith("__") and key not in _MANAGED_KEYS


def _dropped_on_entry(graph: Any, given: Any) -> frozenset[str]:
    builder = getattr(graph, "builder", None)
    if builder is None or type(given).__name__ == "Command":
        return frozenset()
    accepted = builder.schemas[builder.input_schema]
    if "__root__" in accepted:
        return frozenset()
    return frozenset(key for key in payload_keys(given) if key not in accepted and _is_state_key(key))


def _is_prebuilt(graph: Any) -> bool:
    """Whether `create_agent`, `create_deep_agent` or the older `create_react_agent` made it."""
    # By its model's node, since an app may replace the metadata that says so.
    for node, module in _PREBUILT_NODES.items():
        function = getattr(getattr(graph.nodes.get(node), "bound", None), "func", None)
        if getattr(function, "__module__", None) == module:
            return True
    return (graph.config or {}).get("metadata", {}).get("ls_integration") in names.PREBUILT_INTEGRATIONS


def _agent_name(graph: Any) -> str | None:
    """An agent with no name of its own is the node that runs it, or takes the name of its tool."""
    if graph.name != _UNNAMED:
        return str(graph.name)
    outer = innermost()
    return None if isinstance(outer, Run) else outer.name if isinstance(outer, Tool) else "agent"


def after_step(apply_writes: Any, loop: Any, args: Any, kwargs: Any) -> Any:
    with contained("following a graph's edges"):
        if (graph := enclosing(Graph)) and graph.graph.nodes is loop.nodes and not graph.is_prebuilt:
            graph.finish_step(list(loop.tasks.values()))
    return apply_writes(*args, **kwargs)
