"""Running functions on every core.

multiprocessing either forks, which is unsafe beside the threads of Arrow and DuckDB, or runs the user's
script again. These workers are fresh interpreters that end when their pipe closes, as when we are killed.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any, Protocol, Self

_START = "import sys; sys.path[:] = sys.argv[1:]; from tollgraph.ingest.workers import serve; serve()"
# Decoding makes many small objects and no cycles, so frequent collection only costs time.
_GC_THRESHOLD = 100_000
# A worker stands idle while its answer is read, and each read from its pipe waits this long for our turn.
_SWITCH_SECONDS = 0.000_1


class Executor(Protocol):
    """As in concurrent.futures. A Dask client is one too."""

    def submit(self, function: Any, /, *arguments: Any) -> Any: ...


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def collecting_rarely() -> Iterator[None]:
    thresholds = gc.get_threshold()
    gc.set_threshold(thresholds[0] and _GC_THRESHOLD)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


class Workers:
    """This process is one of the workers, so that work starts before the others are up."""

    def __init__(self, count: int) -> None:
        self._threads = ThreadPoolExecutor(count)
        self._children: dict[int, subprocess.Popen[bytes] | None] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Self:
        self._switch_seconds = sys.getswitchinterval()
        sys.setswitchinterval(_SWITCH_SECONDS)
        return self

    def __exit__(self, *_: object) -> None:
        sys.setswitchinterval(self._switch_seconds)
        self._threads.shutdown(wait=False, cancel_futures=True)
        with self._lock:
            children = [child for child in self._children.values() if child]
            self._closed = True
        for child in children:
            child.kill()
        self._threads.shutdown()
        for child in children:
            with suppress(OSError):
                child.communicate()

    def submit(self, function: Callable[..., Any], /, *arguments: Any) -> Future[Any]:
        return self._threads.submit(self._run, function, arguments)

    def _run(self, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        child = self._child()
        if child and child.stdin and child.stdout:
            with suppress(OSError, EOFError, pickle.UnpicklingError):
                pickle.dump((function, arguments), child.stdin)
                child.stdin.flush()
                succeeded, result = pickle.load(child.stdout)
                if succeeded:
                    return result
        # Whether the worker died or the function raised, running it here gives the result or the real error.
        return None if self._closed else function(*arguments)

    def _child(self) -> "subprocess.Popen[bytes] | None":
        thread = threading.get_ident()
        with self._lock:
            if thread not in self._children:
                self._children[thread] = _spawn() if self._children and not self._closed else None
            return self._children[thread]


def _spawn() -> "subprocess.Popen[bytes] | None":
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    command = [sys.executable, "-c", _START, *sys.path]
    try:
        return subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        )
    except OSError:
        return None


def serve() -> None:
    requests, answers = sys.stdin.buffer, sys.stdout.buffer
    sys.stdout = sys.stderr
    gc.set_threshold(_GC_THRESHOLD)
    while True:
        try:
            function, arguments = pickle.load(requests)
        except EOFError:
            return
        try:
            answer = (True, function(*arguments))
        except Exception:
            answer = (False, None)
        pickle.dump(answer, answers, pickle.HIGHEST_PROTOCOL)
        answers.flush()
