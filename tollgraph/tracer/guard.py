"""Keeps tollgraph's own failures away from the traced app."""

import functools
import logging
from collections import deque
from types import TracebackType

from tollgraph.model.errors import TollgraphError

logger = logging.getLogger("tollgraph")

# The latest contained failures. The test suite fails any test that adds to it.
failures: deque[str] = deque(maxlen=32)
_warned: set[str] = set()
_MAX_WARNINGS = 100


class Enforced(TollgraphError):
    """The one kind of error that reaches the app, because the user asked for it."""


def warn_once(topic: str, message: str) -> bool:
    """Whether it was logged."""
    if topic not in _warned and len(_warned) < _MAX_WARNINGS:
        _warned.add(topic)
        logger.warning("tollgraph: %s", message)
        return True
    return False


class _Guard:
    __slots__ = ("_activity",)

    def __init__(self, activity: str) -> None:
        self._activity = activity

    def __enter__(self) -> None:
        pass

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> bool:
        if error is None or not isinstance(error, Exception) or isinstance(error, Enforced):
            return False
        # Only the type: an error's message can quote a prompt.
        summary = f"{type(error).__name__} while {self._activity}"
        failures.append(summary)
        warn_once(self._activity, f"{summary}. The app carries on; its trace may lack something.")
        logger.debug(summary, exc_info=error)
        return True


# `with contained("reading usage"):` around our code, and never around the app's.
# A guard has no state, so each is made once: a call passes through more than a dozen.
contained = functools.lru_cache(maxsize=256)(_Guard)
