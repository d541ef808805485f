"""Which runs lead into each task of a graph, worked out from the channels that earlier tasks wrote."""

from collections import deque
from collections.abc import Iterable
from typing import Any, NamedTuple

from tollgraph.tracer.run import MAX_SOURCES, Predecessor

_SENDS = "__pregel_tasks"
_SENT = "__pregel_push"


class Control(NamedTuple):
    """What a task takes over, or passes on."""

    runs: list[Predecessor]
    dropped_keys: frozenset[str] = frozenset()


def merged(controls: Iterable[Control]) -> Control:
    runs: dict[Predecessor, None] = {}
    dropped: set[str] = set()
    for control in controls:
        runs.update(dict.fromkeys(control.runs))
        dropped |= control.dropped_keys
    return Control(list(runs)[-MAX_SOURCES:], frozenset(dropped))


class Routes:
    def __init__(self, graph: Any) -> None:
        self._graph = graph
        # By channel and reader, then by writer. A join's or a deferred node's may wait for many steps.
        self._edges: dict[tuple[str, str], dict[str, Control]] = {}
        # By node and the identity of the argument, which the graph keeps alive until the next step.
        self._sends: dict[tuple[str, int], deque[Control]] = {}

    def take(self, task: Any) -> Control | None:
        """None if nothing seen in this invocation led to the task."""
        if _SENT in task.triggers:
            senders = self._sends.get((task.name, id(task.input)))
            return senders.popleft() if senders else None
        fired = [
            self._edges.pop((channel, task.name))
            for channel in task.triggers
            # A node lists its joins whether or not they are complete.
            if (writers := self._edges.get((channel, task.name)))
            and writers.keys() >= getattr(self._graph.channels[channel], "names", set())
        ]
        return merged(control for writers in fired for control in writers.values()) if fired else None

    def advance(self, finished: list[tuple[Any, Control]]) -> None:
        self._sends = {}
        for task, control in finished:
            for channel, value in task.writes:
                if channel == _SENDS:
                    self._sends.setdefault((value.node, id(value.arg)), deque()).append(control)
                for reader in self._graph.trigger_to_nodes.get(channel, ()):
                    writers = self._edges.setdefault((channel, reader), {})
                    writers[task.name] = merged([writers.get(task.name, control), control])
