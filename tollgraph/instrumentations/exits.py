"""The ways out of a process that skip Python's exit handlers. Each sends the last spans first."""

import signal
from typing import Any

from tollgraph.exporters import sigterm
from tollgraph.exporters.destinations import flush_for_exit
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.guard import contained


def _flush_first(leave: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    flush_for_exit()
    return leave(*args, **kwargs)


def _raise_signal(raise_signal: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """Uvicorn and others shut down cleanly, and then die by the signal that asked them to."""
    with contained("flushing before a signal"):
        is_fatal = args and args[0] in (signal.SIGTERM, signal.SIGINT)
        if is_fatal and signal.getsignal(args[0]) == signal.SIG_DFL:
            flush_for_exit()
    return raise_signal(*args, **kwargs)


def install(patches: Patches) -> None:
    # The workers of multiprocessing and Celery leave by `_exit`, and reloaders by `exec`.
    for name in ("_exit", "execv", "execve"):
        patches.wrap("os", name, _flush_first)
    patches.wrap("signal", "raise_signal", _raise_signal)
    # Beneath `signal`, so that copies of that module, such as ddtrace keeps, come through here too.
    patches.wrap("_signal", "signal", sigterm.set_signal)
    patches.wrap("signal", "getsignal", sigterm.getsignal)
    sigterm.install(flush_for_exit)
    patches.on_undo(sigterm.uninstall)
