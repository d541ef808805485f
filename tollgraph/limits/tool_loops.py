"""How often each run has gone back to its model after using tools, whichever framework drives it."""

from collections.abc import Iterator
from weakref import WeakKeyDictionary, WeakSet

from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope, current_scope


def _tools_around(scope: Scope) -> Iterator[Tool]:
    """Those between a scope and the run that it lies in."""
    outer = current_scope(scope.parent)
    while outer and not isinstance(outer, Run):
        if isinstance(outer, Tool):
            yield outer
        outer = current_scope(outer.parent)


class ToolLoops:
    """For one request. The caller holds its lock."""

    def __init__(self) -> None:
        self._rounds: WeakKeyDictionary[Run, int] = WeakKeyDictionary()
        self._with_new_results: WeakSet[Run] = WeakSet()
        # A tool that runs an agent is a handoff, whose rounds are counted on its own edge.
        self._handoffs: WeakSet[Tool] = WeakSet()

    def see_run(self, run: Run) -> None:
        self._handoffs.update(_tools_around(run))

    def see_result(self, tool: Tool) -> None:
        if tool.run and tool not in self._handoffs:
            self._with_new_results.add(tool.run)

    def start_round(self, call: ModelCall) -> int | None:
        """The rounds before the one that this call starts, or None if it starts none."""
        run = call.run
        if run is None or run not in self._with_new_results or any(_tools_around(call)):
            return None
        self._with_new_results.discard(run)
        earlier = self._rounds.get(run, 0)
        self._rounds[run] = earlier + 1
        return earlier
