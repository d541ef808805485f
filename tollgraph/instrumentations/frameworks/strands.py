"""Strands Agents."""

from typing import Any

from tollgraph.instrumentations.frameworks.flows import Flow, Step
from tollgraph.instrumentations.frameworks.hooks import (
    SpanlessScope,
    ToolUse,
    argument,
    defined,
    enclosing,
    function_place,
    innermost,
    name_or_role,
    notes_definition,
    own_request,
    passes_control,
    scoped,
    watched,
    with_run,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.tracer.guard import contained
from tollgraph.tracer.run import Tool
from tollgraph.tracer.scope import Scope

_UNNAMED = "Strands Agents"
_PLACE = {names.FRAMEWORK: "strands"}


def _request(owner: Any, state: Any) -> list[Scope]:
    manager = getattr(owner, "_session_manager", None) or getattr(owner, "session_manager", None)
    attributes = owner.trace_attributes or {}
    return own_request(
        getattr(manager, "session_id", None) or attributes.get("session.id"), state, attributes
    )


class _Agent(SpanlessScope):
    def __init__(self, agent: Any, prompt: Any, state: Any = None) -> None:
        name = name_or_role(None if agent.name == _UNNAMED else agent.name)
        payload = [*(message["content"] for message in agent.messages), prompt] if agent.messages else prompt
        place = defined(id(agent), "strands")
        super().__init__(*with_run(_request(agent, state), name, payload=payload, place=place))

    def see(self, event: Any) -> None:
        if "result" in event:
            self.result = "".join(block.get("text", "") for block in event["result"].message["content"])


def _open_agent(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    return _Agent(agent, argument(args, kwargs, 0, "prompt"), kwargs.get("invocation_state"))


def _open_structured(agent: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    return _Agent(agent, argument(args, kwargs, 1, "prompt"))


class _Tool(ToolUse):
    def see(self, event: Any) -> None:
        if type(event).__name__ == "ToolResultEvent":
            self.result, self.error = event.tool_result.get("content"), event.exception


def _open_tool(_instance: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    use = argument(args, kwargs, 0, "ctx")
    if use.tool is None:  # The model made the name up.
        return SpanlessScope()
    return _Tool(use.tool_use["name"], function_place(use.tool, "_tool_func", "stream"))


class _Team(Flow):
    """A graph or a swarm."""

    def __init__(self, team: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        super().__init__(_request(team, argument(args, kwargs, 1, "invocation_state")))
        self.reason_chars: int | None = None  # of a swarm's latest handoff
        # By node: the nodes that have finished since it last ran, and whose edges to it were not refused.
        self.waiting: dict[str, dict[str, None]] = {}


class _Node(Step):
    def see(self, event: Any) -> None:
        if type(event).__name__ == "MultiAgentNodeStopEvent":
            self.result = getattr(event["node_result"].result, "message", {}).get("content")


class _GraphNode(_Node):
    def __init__(self, team: _Team, graph: Any, node: Any) -> None:
        super().__init__(team, node.node_id, team.waiting.pop(node.node_id, ()), _PLACE)
        self._waiting = team.waiting
        self._targets = [edge.to_node.node_id for edge in graph.edges if edge.from_node == node]

    def finish(self, error: BaseException | None, result: Any) -> None:
        super().finish(error, result)
        for target in self._targets:
            self._waiting.setdefault(target, {})[self._name] = None


def _open_graph_node(graph: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    team = enclosing(_Team)
    return _GraphNode(team, graph, argument(args, kwargs, 0, "node")) if team else SpanlessScope()


def _judge_edge(should_traverse: Any, edge: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """A condition is the app's code, so its answer is overheard, and never asked for."""
    is_taken = should_traverse(*args, **kwargs)
    with contained("following a graph's edges"):
        if not is_taken and (team := enclosing(_Team)):
            team.waiting.get(edge.to_node.node_id, {}).pop(edge.from_node.node_id, None)
    return is_taken


def _open_swarm_node(_swarm: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    if not (team := enclosing(_Team)):
        return SpanlessScope()
    name = argument(args, kwargs, 0, "node").node_id
    return _Node(team, name, None, _PLACE, attributes={names.REASON_CHARS: team.reason_chars})


def _hand_off(handle: Any, _swarm: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("noting a handoff"):
        if isinstance(tool := innermost(), Tool) and (team := enclosing(_Team)):
            tool.set(passes_control(argument(args, kwargs, 0, "target_node").node_id))
            team.reason_chars = len(argument(args, kwargs, 1, "message") or "")
    return handle(*args, **kwargs)


def install(patches: Patches) -> None:
    patches.wrap("strands.agent.agent", "Agent.__init__", notes_definition(id, replace=True))
    patches.wrap("strands.agent.agent", "Agent.stream_async", watched(_open_agent))
    patches.wrap("strands.agent.agent", "Agent.structured_output_async", scoped(_open_structured))
    patches.wrap("strands.tools.executors._executor", "_run_tool", watched(_open_tool))
    patches.wrap("strands.multiagent.graph", "Graph.stream_async", scoped(_Team))
    patches.wrap("strands.multiagent.graph", "Graph._execute_node", watched(_open_graph_node))
    patches.wrap("strands.multiagent.graph", "GraphEdge.should_traverse", _judge_edge)
    patches.wrap("strands.multiagent.swarm", "Swarm.stream_async", scoped(_Team))
    patches.wrap("strands.multiagent.swarm", "Swarm._execute_node", watched(_open_swarm_node))
    patches.wrap("strands.multiagent.swarm", "Swarm._handle_handoff", _hand_off)
