"""Sending the last spans when SIGTERM ends a process that does not handle it, as pools end their workers.

A Python handler runs only between two lines of Python, so it would keep a process alive for as long as a
call into C lasts. Ours is therefore connected to the signal only while spans are waiting to be sent, which
is a second at most. The rest of the time, SIGTERM ends the process at once, as it would without us. The
`signal` module cannot switch a handler from the export thread, so that goes through Python's C interface.

The app sees the default handler wherever ours is, and one of its own always replaces ours.
"""

import os
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tollgraph.exporters import native
from tollgraph.tracer.forks import after_fork
from tollgraph.tracer.guard import contained

_get_handler, _set_handler = signal.getsignal, signal.signal


class _Catcher:
    def __init__(self, before_dying: Callable[[], None]) -> None:
        import ctypes

        self._before_dying = before_dying
        pointer, number = ctypes.c_void_p, ctypes.c_int
        self._get_c_handler = ctypes.PYFUNCTYPE(pointer, number)(("PyOS_getsig", ctypes.pythonapi))
        self._set_c_handler = ctypes.PYFUNCTYPE(pointer, number, pointer)(("PyOS_setsig", ctypes.pythonapi))
        self._pythons_c_handler: int | None = None  # None is also how C writes the default

    def __call__(self, _number: int, _frame: object) -> None:
        is_installed = self.is_installed
        self.connect(False)  # so that a second SIGTERM does not wait
        with contained("sending spans before a signal ends the process"):
            self._before_dying()
        if is_installed:  # and not merely called by a handler of the app's
            with _lock:
                self.connect(False)
                os.kill(os.getpid(), signal.SIGTERM)

    @property
    def is_installed(self) -> bool:
        return _get_handler(signal.SIGTERM) is self

    def install(self) -> None:
        with _lock, suppress(ValueError):  # only the main thread may
            if _get_handler(signal.SIGTERM) == signal.SIG_DFL and not self._get_c_handler(signal.SIGTERM):
                _set_handler(signal.SIGTERM, self)
                self._pythons_c_handler = self._get_c_handler(signal.SIGTERM)
                self.connect(bool(_holders))

    def connect(self, wanted: bool) -> None:
        with _lock:
            # A C library may have set a handler that Python does not know of.
            is_ours = self._get_c_handler(signal.SIGTERM) in (None, self._pythons_c_handler)
            if is_ours and self.is_installed:
                self._set_c_handler(signal.SIGTERM, self._pythons_c_handler if wanted else None)


_lock = native.RLock()
_catcher: _Catcher | None = None
_holders: set[object] = set()  # the exporters that have spans waiting


def install(before_dying: Callable[[], None]) -> None:
    global _catcher
    if os.name == "posix":
        with suppress(ImportError, AttributeError):  # a Python that was built without ctypes
            _catcher = _catcher or _Catcher(before_dying)
            _catcher.install()


def uninstall() -> None:
    global _catcher
    with _lock, suppress(ValueError):
        if catcher := _catcher:
            catcher.connect(False)
            _catcher = None  # first, or putting the default back would install it again
            if catcher.is_installed:
                _set_handler(signal.SIGTERM, signal.SIG_DFL)


def hold(exporter: object) -> None:
    if exporter not in _holders:
        _holders.add(exporter)
        _update()


def release(exporter: object) -> None:
    if exporter in _holders:
        _holders.discard(exporter)
        _update()


def _update() -> None:
    with _lock:
        if _catcher:
            _catcher.connect(bool(_holders))


def _as_the_app_sees_it(handler: Any) -> Any:
    return signal.SIG_DFL if isinstance(handler, _Catcher) else handler


def getsignal(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    return _as_the_app_sees_it(original(*args, **kwargs))


def set_signal(original: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    with _lock:
        previous = original(*args, **kwargs)
        if _catcher:
            with contained("watching for SIGTERM"):
                _catcher.install()  # if the app has just put the default back
    return _as_the_app_sees_it(previous)


def _before_fork() -> None:
    """Python forgets a signal that it catches just after a fork, and the child would then never end."""
    if _catcher:
        _catcher.connect(False)


def _in_child() -> None:
    global _lock
    _lock = native.RLock()
    _holders.clear()
    _update()


after_fork(_in_child)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_update)
