"""Open Floor: an envelope that gives an agent something to do is a run of that agent.

The package has no transport and an envelope has no room for a trace, so the app's HTTP code carries the
request with `inject` and `extract`.
"""

import functools
from collections.abc import Iterator
from typing import Any

from tollgraph.instrumentations.patching import Patches
from tollgraph.instrumentations.protocols.served import Served, start_serving
from tollgraph.tracer.decorator import Marker
from tollgraph.tracer.guard import contained
from tollgraph.tracer.scope import current_scope

_HANDOFFS = ("invite", "grantFloor", "utterance")


def _process_envelope(patches: Patches, process: Any, agent: Any, args: Any, kwargs: Any) -> Any:
    run = None
    with contained("reading an Open Floor envelope"):
        start_serving(patches)
        run = _marker(agent, args[0] if args else kwargs.get("in_envelope"))
    return (run(process) if run else process)(*args, **kwargs)


def _marker(agent: Any, envelope: Any) -> Marker[Served] | None:
    name = agent._manifest.identification.conversationalName or agent.speakerUri
    addressed = agent.add_metadata(getattr(envelope, "events", ()))
    events = [
        event for event, about in addressed if about["addressed_to_me"] and event.eventType in _HANDOFFS
    ]
    scope = current_scope()
    if not events or (scope and scope.run and scope.run.name == name):  # the app marked this run itself
        return None
    payload = [text for event in events for text in _spoken(event.parameters.__json__())] or None
    conversation = str(envelope.conversation.id)
    return Marker(lambda: Served(name, payload, conversation))


def _spoken(value: Any) -> Iterator[Any]:
    """The token values in an event's dialog event or history."""
    if isinstance(value, list):
        for item in value:
            yield from _spoken(item)
    elif isinstance(value, dict):
        yield from [value["value"]] if "value" in value else _spoken(list(value.values()))


def install(patches: Patches) -> None:
    patches.wrap(
        "openfloor.agent", "BotAgent.process_envelope", functools.partial(_process_envelope, patches)
    )
