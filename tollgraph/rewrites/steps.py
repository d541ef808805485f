"""How each kind of change is applied, or why it cannot be."""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from tollgraph.model.changes import Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites.draft import Draft
from tollgraph.rewrites.effort import with_effort
from tollgraph.rewrites.models import moved
from tollgraph.tracer.scope import Scope

BY_HAND = "Make the change in the code, and compare the two with --against module:function."
_EDITS: dict[str, Callable[[Draft, Any], Draft]] = {"move": moved, "effort": with_effort}


class Step(NamedTuple):
    text: str  # as an option
    agent: str | None  # None: any
    edit: Callable[[Draft, Scope], Draft]
    is_a_setting: bool = True


def steps_of(changes: Changes, called_tools: Mapping[str, Collection[str]] | None) -> list[Step]:
    steps = []
    for field, given in changes:
        if given and field not in _EDITS:
            raise TollgraphError(f"Cannot apply {field} from outside the app.\n{BY_HAND}")
        for agent, value in (given or {}).items():
            text = " ".join(Changes.given(**{field: {agent: value}}).options())
            steps.append(Step(text, agent, _bound(_EDITS[field], value)))
    return steps


def _bound(edit: Callable[[Draft, Any], Draft], value: Any) -> Callable[[Draft, Scope], Draft]:
    return lambda draft, _scope: edit(draft, value)
