"""Entering and leaving a graph. An interrupt leaves a note on its checkpoint, which the resume reads.

The note is a pending write of a task that does not exist, so it is in neither the state nor the metadata.
"""

import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, suppress
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import argument, enclosing, safely
from tollgraph.instrumentations.frameworks.langchain.graphs import Graph
from tollgraph.instrumentations.frameworks.pauses import Pause, read_pause, write_pause
from tollgraph.tracer.guard import contained

_CHANNEL = "__tollgraph__"
_MAX_EDITS = 8  # how many `update_state` calls may lie between an interrupt and its resume


class _Call:
    """One call of `stream` or `astream`."""

    def __init__(self, method: Any, graph: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._method, self._graph, self._args, self._kwargs = method, graph, args, kwargs
        self._given = argument(args, kwargs, 0, "input")
        self.resumes = self._given is None or (
            type(self._given).__name__ == "Command" and getattr(self._given, "resume", None) is not None
        )
        self._pause: Pause | None = None
        self.saver: Any = None

    def _config(self) -> Any:
        from langgraph._internal._config import ensure_config

        return ensure_config(self._graph.config, argument(self._args, self._kwargs, 1, "config"))

    def first_to_read(self) -> Any:
        """The config of the checkpoint that an outermost graph resumes from."""
        config = self._config()
        settings = config.get("configurable", {})
        self.saver = settings.get("__pregel_checkpointer", self._graph.checkpointer)
        return None if settings.get("checkpoint_ns") else config

    def next_to_read(self, saved: Any) -> Any:
        pauses = [read_pause(note) for _, channel, note in saved.pending_writes or () if channel == _CHANNEL]
        self._pause = max(filter(None, pauses), key=lambda pause: pause.since_ns, default=None)
        return saved.parent_config if not self._pause and saved.metadata["source"] == "update" else None

    def start(self) -> Any:
        inside = safely(lambda: Graph(self._graph, self._given, self._config(), self._pause))
        return inside(self._method)(*self._args, **self._kwargs)


def stream(method: Any, graph: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = _Call(method, graph, args, kwargs)
    return _resumed(call) if call.resumes else call.start()


def astream(method: Any, graph: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    call = _Call(method, graph, args, kwargs)
    return _resumed_async(call) if call.resumes else call.start()


def _resumed(call: _Call) -> Iterator[Any]:
    # If the checkpoint cannot be read, the graph is about to say so itself.
    with suppress(Exception):
        config = call.first_to_read()
        for _ in range(_MAX_EDITS):
            config = config and call.next_to_read(call.saver.get_tuple(config))
    yield from call.start()


async def _resumed_async(call: _Call) -> AsyncIterator[Any]:
    with suppress(Exception):
        config = call.first_to_read()
        for _ in range(_MAX_EDITS):
            config = config and call.next_to_read(await call.saver.aget_tuple(config))
    async with aclosing(call.start()) as chunks:
        async for chunk in chunks:
            yield chunk


def leave_loop(leave: Any, loop: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("leaving a graph"):
        if (graph := enclosing(Graph)) and graph.graph.nodes is loop.nodes:
            if args[0] is None:
                graph.finished_loop = loop
            elif any(kind.__name__ == "GraphInterrupt" for kind in args[0].__mro__):
                graph.note_interrupt(list(loop.tasks.values()))
                if loop.checkpointer and not loop.is_nested:
                    loop.put_writes(str(uuid.uuid4()), [(_CHANNEL, write_pause(graph, graph.paused))])
    return leave(*args, **kwargs)
