"""Doing without an agent that other agents reach as a tool."""

import re

from tollgraph.rewrites.draft import CannotApply, Draft
from tollgraph.rewrites.tools import without_tools
from tollgraph.tracer.run import Tool
from tollgraph.tracer.scope import Scope, current_scope

# What frameworks and people put around an agent's name to name its tool.
_AROUND_NAME = re.compile(r"^((transfer|delegate|handoff|hand_off)_to|ask|call|run|consult)_|_(agent|tool)$")


def _core(name: str) -> str:
    return _AROUND_NAME.sub("", re.sub(r"[\W_]+", "_", name.lower()))


def without_agent(draft: Draft, names: list[str], scope: Scope) -> Draft:
    """`names` are the agent's own and those that are aliases of it."""
    if scope.agent in names:
        raise CannotApply(_why_it_ran(scope))
    cores = set(map(_core, names))
    return without_tools(draft, lambda tool: _core(tool) in cores)


def _why_it_ran(scope: Scope) -> str:
    outer = current_scope(scope.run.parent) if scope.run else None
    if isinstance(outer, Tool) and outer.agent:
        return f"it ran all the same, through a tool that --hide-tools {outer.agent}={outer.name} would leave out"
    return "it ran all the same, since it is neither a graph's node nor a tool that is named after it"
