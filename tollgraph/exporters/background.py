"""The thread on which an exporter works, and waiting for it for a bounded time."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from opentelemetry import context as otel_context

from tollgraph.exporters import native
from tollgraph.tracer.forks import after_fork
from tollgraph.tracer.guard import contained

_POLL_SECONDS = 0.002
# A collector that has been silent for a while still gets this long to answer.
_LAST_CHANCE_SECONDS = 0.05
_FORK_WAIT_SECONDS = 2


class Flush:
    """One request to export everything that is there now."""

    def __init__(self, exporter: "BackgroundExporter", *, done: bool = False) -> None:
        self.exporter = exporter
        self.done = done


class BackgroundExporter:
    """Calls `export` on a thread of its own: at intervals, and when asked. The thread starts on first use.

    Spans can end inside a garbage collection or a signal handler, so nothing here takes a lock.
    """

    def __init__(self, interval_s: float) -> None:
        self._interval_s = interval_s
        self.closed = False
        self.reset()

    def reset(self) -> None:
        """Also run in a forked child, which has no thread, and leaves what was queued to its parent."""
        self._requests: native.SimpleQueue[Flush | None] = native.SimpleQueue()
        self._stopped = [True]  # whoever pops this starts the thread
        self._was_used = False
        self._thread_id: int | None = None
        self._flushes: list[Flush] = []

    def export(self) -> None:
        raise NotImplementedError

    def is_stalled(self) -> bool:
        """Whether the destination has been silent for so long that an app should not wait for it."""
        return False

    def before_exit(self) -> None:
        """The process may end after the next export."""

    def after_exit_wait(self) -> None:
        """The process is ending, whether or not that export finished."""

    def start(self) -> bool:
        """False if no thread can be started."""
        if not self._stopped:
            return True
        try:
            self._stopped.pop()
        except IndexError:  # another thread was quicker
            return True
        self._was_used = True
        try:
            native.start_thread(self._run, ())
        except RuntimeError:  # the interpreter is exiting, or the process may have no more threads
            self._stopped.append(True)
            return False
        return True

    def wake(self) -> None:
        self._requests.put(None)
        self.start()

    def flush(self) -> Flush:
        if not self._was_used or self._thread_id == native.thread_id():
            return Flush(self, done=True)
        self._requests.put(flush := Flush(self))
        if not self.start():
            self._take_turn(0)
        return flush

    def close(self) -> Flush:
        """The thread ends after this flush, and comes back briefly for anything that arrives later."""
        self.closed = True
        return self.flush()

    @property
    def is_awaited(self) -> bool:
        return bool(self._flushes)

    def rest(self, seconds: float) -> None:
        """Pause the export thread, unless someone is waiting for it, or starts to."""
        deadline = time.monotonic() + seconds
        while not self._flushes and (left_s := deadline - time.monotonic()) > 0:
            with suppress(native.Empty):
                if flush := self._requests.get(timeout=left_s):
                    self._flushes.append(flush)

    def _run(self) -> None:
        self._thread_id = native.thread_id()
        with contained("starting an export thread"):
            otel_context.attach(otel_context.Context({otel_context._SUPPRESS_INSTRUMENTATION_KEY: True}))
        while not (self.closed and self._requests.empty()):
            self._take_turn(self._interval_s)
        self._thread_id = None
        self._stopped.append(True)
        if not self._requests.empty():
            self.start()

    def _take_turn(self, wait_s: float) -> None:
        with suppress(native.Empty):
            request = self._requests.get(timeout=wait_s)
            while True:
                if request:
                    self._flushes.append(request)
                request = self._requests.get_nowait()
        asked = len(self._flushes)
        with contained("exporting"):
            self.export()
        for flush in self._flushes[:asked]:
            flush.done = True
        # One that came during a rest also wants what was queued since this turn began.
        for flush in self._flushes[asked:]:
            self._requests.put(flush)
        self._flushes.clear()


def wait(
    flushes: Iterable[Flush],
    timeout_s: float,
    *,
    patient: bool = False,
    sleep: Callable[[float], None] = native.sleep,
) -> bool:
    """Whether all were done in time. Unless `patient`, a destination that is stalled is not waited for."""
    started, waiting = time.monotonic(), list(flushes)
    while waiting := [flush for flush in waiting if not flush.done]:
        waited_s = time.monotonic() - started
        if waited_s >= timeout_s:
            return False
        if not patient and waited_s > _LAST_CHANCE_SECONDS and all(f.exporter.is_stalled() for f in waiting):
            return False
        sleep(_POLL_SECONDS)
    return True


class _Imports:
    """Keeps a fork from cutting short an import on an export thread. The child could never finish it."""

    def __init__(self) -> None:
        self._under_way: list[int] = []

    @contextmanager
    def in_background(self) -> Iterator[None]:
        self._under_way.append(native.thread_id())
        try:
            yield
        finally:
            self._under_way.remove(native.thread_id())

    def wait(self) -> None:
        deadline = time.monotonic() + _FORK_WAIT_SECONDS
        while self._under_way and native.thread_id() not in self._under_way and time.monotonic() < deadline:
            native.sleep(_POLL_SECONDS)

    def forget(self) -> None:
        self._under_way.clear()


_imports = _Imports()
importing = _imports.in_background
after_fork(_imports.forget)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_imports.wait)
