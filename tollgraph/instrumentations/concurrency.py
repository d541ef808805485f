"""Carries the current request and agent into threads, thread pools and process pools."""

import threading
from collections.abc import Callable
from typing import Any

from opentelemetry.context import Context

from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.context import current_context
from tollgraph.tracer.propagation import extract, inject
from tollgraph.tracer.scope import current_scope, current_visit, switch_to
from tollgraph.tracer.visit import inside

_POOL_METHODS = ("apply_async", "_map_async", "imap", "imap_unordered")


class _Job:
    """A function with the context in which it was submitted."""

    def __init__(self, function: Callable[..., Any], context: Context | None = None) -> None:
        self._function = function
        self._context = current_context() if context is None else context
        self._visit = current_visit.get()

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        previous = switch_to(self._context)
        try:
            with inside(self._visit):
                return self._function(*args, **kwargs)
        finally:
            switch_to(previous)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._function, name)

    def __reduce__(self) -> tuple[Any, ...]:
        previous = switch_to(self._context)
        try:
            with inside(self._visit):
                return _RemoteJob, (self._function, dict(inject()))
        finally:
            switch_to(previous)


class _RemoteJob:
    def __init__(self, function: Callable[..., Any], carrier: dict[str, Any]) -> None:
        self._function = function
        self._carrier = carrier

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        # A forked worker still has the context of whichever request started the pool.
        previous = switch_to(Context())
        try:
            with inside(None), extract(self._carrier):
                return self._function(*args, **kwargs)
        finally:
            switch_to(previous)


def _submit(submit: Any, _pool: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if args:
        return submit(_Job(args[0]), *args[1:], **kwargs)
    return submit(**{key: _Job(value) if key == "func" else value for key, value in kwargs.items()})


def _start_thread(start: Any, thread: threading.Thread, args: Any, kwargs: Any) -> Any:
    # A daemon thread usually serves many requests, and must not bill them all to the one that started it.
    # A visit ends by itself, and takes no work after that.
    takes_scope = current_scope() is not None and not thread.daemon
    if (takes_scope or current_visit.get()) and not _is_pool_thread(thread):
        job = _Job(thread.run, None if takes_scope else Context())

        def run() -> None:
            vars(thread).pop("run", None)
            job()

        vars(thread).setdefault("run", run)
    return start(*args, **kwargs)


def _is_pool_thread(thread: threading.Thread) -> bool:
    module = getattr(getattr(thread, "_target", None) or type(thread), "__module__", None) or ""
    return module.startswith(("concurrent.futures", "anyio"))


def install(patches: Patches) -> None:
    patches.wrap("threading", "Thread.start", _start_thread)
    patches.wrap("concurrent.futures.thread", "ThreadPoolExecutor.submit", _submit)
    patches.wrap("concurrent.futures.process", "ProcessPoolExecutor.submit", _submit)
    for method in _POOL_METHODS:
        patches.wrap("multiprocessing.pool", f"Pool.{method}", _submit)
