"""Letting go of the parent's state in a forked child."""

import os
from collections.abc import Callable

from tollgraph.tracer.guard import contained

_resets: list[Callable[[], object]] = []
_process_id = os.getpid()


def after_fork(reset: Callable[[], object]) -> None:
    _resets.append(reset)


def notice_fork() -> None:
    """Also called before each span, because servers written in C, such as uWSGI, fork without telling Python."""
    global _process_id
    if _process_id != (current := os.getpid()):
        _process_id = current
        for reset in _resets:
            with contained("starting afresh after a fork"):
                reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=notice_fork)
