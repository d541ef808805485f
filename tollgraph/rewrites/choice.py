"""Which plan a call is under. Every traced call asks, so this loads nothing more until there is one."""

import threading
from typing import TYPE_CHECKING

from tollgraph.rewrites.draft import Draft
from tollgraph.rewrites.rewrite import Rewrite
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


def _chosen(scope: Scope) -> tuple["Plan | None", str | None]:
    """The plan and, if the work is in a rollout, its variant."""
    if scope.request and scope.request.plan:
        return scope.request.plan, None
    return rollouts.choose(scope) if rollouts else (None, None)


def plan_for(scope: Scope) -> "Plan | None":
    return _chosen(scope)[0]


def rewrite_of(draft: Draft, scope: Scope) -> Rewrite:
    """For a call that is about to be made in this scope."""
    plan, variant = _chosen(scope)
    rewrite = plan.rewrite(draft, scope) if plan else Rewrite(draft, draft)
    # Without a request's span, the calls carry the label.
    rewrite.variant = None if scope.request else variant
    return rewrite
