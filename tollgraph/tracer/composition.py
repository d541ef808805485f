"""The switch for measuring prompts' origins. Every traced app imports this, so it loads nothing more until it is on."""

import os

from tollgraph.tracer.guard import warn_once
from tollgraph.tracer.observers import Observer, observers

SHARE_VARIABLE = "TOLLGRAPH_COMPOSITION"

_observer: Observer | None = None


def configure(share: float | None) -> None:
    """With None, the environment decides."""
    global _observer
    given = (os.environ.get(SHARE_VARIABLE, "").strip() or 0) if share is None else share
    try:
        chosen = float(given)
    except (TypeError, ValueError):
        chosen = -1
    if not 0 <= chosen <= 1:
        warn_once("composition", f"composition is a share of requests from 0 to 1; {given!r} leaves it off.")
        chosen = 0
    if _observer and _observer in observers:
        observers.remove(_observer)
    if chosen:
        from tollgraph.tracer.prompt_origins import OriginObserver

        observers.append(_observer := OriginObserver(chosen))
