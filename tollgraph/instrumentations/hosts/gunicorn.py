"""Gunicorn, for WSGI apps whose framework has no hooks here."""

from typing import Any

from tollgraph.instrumentations.hosts import wsgi
from tollgraph.instrumentations.patching import Patches

# Other workers load ASGI, aiohttp or Tornado apps with the same method.
_WSGI_WORKERS = {"gunicorn.workers.sync", "gunicorn.workers.gthread", "gunicorn.workers.base_async"}


class _App:
    """A server's hooks may use the app's attributes."""

    def __init__(self, app: Any) -> None:
        self.__wrapped__ = app

    def __getattr__(self, name: str) -> Any:
        return getattr(vars(self)["__wrapped__"], name)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return wsgi.serve(self.__wrapped__, None, args, kwargs)


def _load(load_wsgi: Any, worker: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    load_wsgi(*args, **kwargs)
    if hasattr(worker, "wsgi") and any(kind.__module__ in _WSGI_WORKERS for kind in type(worker).__mro__):
        worker.wsgi = _App(worker.wsgi)


def install(patches: Patches) -> None:
    patches.wrap("gunicorn.workers.base", "Worker.load_wsgi", _load)
