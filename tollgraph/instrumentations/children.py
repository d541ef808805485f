"""Carries the current request into child processes. Pools are in `concurrency`."""

import json
import os
from contextlib import suppress
from typing import Any

from tollgraph.instrumentations.launch import PARENT_VARIABLE, RUN_VARIABLE
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer import carrier
from tollgraph.tracer.guard import contained
from tollgraph.tracer.propagation import entries
from tollgraph.tracer.remote import Remote
from tollgraph.tracer.scope import current_scope, switch_to
from tollgraph.tracer.visit import has_work

_ENV_POSITION = 10  # among Popen's arguments


def _join(parent: Any) -> None:
    with contained("joining the parent process's request"):
        if received := carrier.read(parent):
            switch_to(Remote(received, inherited=True).context)


def _popen(start: Any, _process: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    with contained("passing a request to a child process"):
        given = kwargs.get("env")
        # An environment that the app built from nothing stays as it is.
        if has_work() and len(args) <= _ENV_POSITION and (given is None or RUN_VARIABLE in given):
            inherited = os.environ if given is None else given
            kwargs = {**kwargs, "env": {**inherited, PARENT_VARIABLE: json.dumps(entries())}}
    return start(*args, **kwargs)


class _JoinsWhenUnpickled:
    """A forked process has the context already; a spawned one gets it with its Process object."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _join, (entries(),)


def _start_process(start: Any, process: Any, args: Any, kwargs: Any) -> Any:
    if not has_work():
        return start(*args, **kwargs)
    vars(process)["_tollgraph_parent"] = _JoinsWhenUnpickled()
    try:
        return start(*args, **kwargs)
    finally:
        vars(process).pop("_tollgraph_parent", None)


def install(patches: Patches) -> None:
    if not current_scope():
        with suppress(KeyError, ValueError, RecursionError):
            _join(json.loads(os.environ[PARENT_VARIABLE]))
    patches.wrap("subprocess", "Popen.__init__", _popen)
    patches.wrap("multiprocessing.process", "BaseProcess.start", _start_process)
