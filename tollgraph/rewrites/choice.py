"""Which plan a call is under. Every traced call asks, so this loads nothing more until there is one."""

from typing import TYPE_CHECKING

from tollgraph.tracer.scope import Scope

if TYPE_CHECKING:
    from tollgraph.rewrites.plan import Plan

is_in_use = False


def plan_for(scope: Scope) -> "Plan | None":
    return scope.request.plan if scope.request else None
