"""Which plan a call is under. Every traced app imports this, so it loads nothing more until there is one."""

import threading
from typing import TYPE_CHECKING

from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.scope import Scope

if TYPE_CHECKING:
    from tollgraph.rewrites.plan import Plan
    from tollgraph.rewrites.rollouts import Rollouts

is_in_use = False
rollouts: "Rollouts | None" = None
_watching: list[Observer] = []
_lock = threading.Lock()


def switch_on(*watchers: Observer) -> None:
    global is_in_use
    is_in_use = True
    with _lock:
        for watcher in watchers:
            if watcher not in _watching:
                _watching.append(watcher)
                observers.append(watcher)


def switch_off() -> None:
    global is_in_use, rollouts
    is_in_use, rollouts = False, None
    while _watching:
        observers.remove(_watching.pop())


def end_rollouts() -> None:
    global rollouts
    if rollouts:
        _watching.remove(rollouts)
        observers.remove(rollouts)
    rollouts = None


def plan_and_variant(scope: Scope) -> tuple["Plan | None", str | None]:
    """The plan and, if the work is in a rollout, its variant."""
    if scope.request and scope.request.plan:
        return scope.request.plan, None
    return rollouts.choose(scope) if rollouts else (None, None)


def plan_for(scope: Scope) -> "Plan | None":
    return plan_and_variant(scope)[0]
