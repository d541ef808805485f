"""The operating system's own threads, locks and sleep, whatever gevent or eventlet patch, before us or after.

An export thread that became a greenlet would block the app whenever it waited or wrote to disk.
"""

import importlib.machinery
import importlib.util
from _queue import Empty as Empty
from _queue import SimpleQueue as SimpleQueue
from typing import Any


def _unpatched(name: str) -> Any:
    """A private copy of a built-in module, which no one else can reach."""
    spec = importlib.machinery.BuiltinImporter.find_spec(name)
    if spec is None or spec.loader is None:
        return importlib.import_module(name)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


_threads = _unpatched("_thread")
start_thread = _threads.start_new_thread
thread_id = _threads.get_ident
RLock = _threads.RLock
sleep = _unpatched("time").sleep
