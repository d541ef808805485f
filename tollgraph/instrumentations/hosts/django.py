"""Django, under WSGI or ASGI."""

from typing import Any

from tollgraph.instrumentations.hosts import asgi, wsgi
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.guard import contained
from tollgraph.tracer.visit import add_route


def _resolve(resolve: Any, _handler: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    match = resolve(*args, **kwargs)
    with contained("reading a route"):
        add_route("/" + match.route.removeprefix("^").removesuffix("$"))
    return match


def install(patches: Patches) -> None:
    patches.wrap("django.core.handlers.wsgi", "WSGIHandler.__call__", wsgi.serve)
    patches.wrap("django.core.handlers.asgi", "ASGIHandler.__call__", asgi.serve)
    patches.wrap("django.core.handlers.base", "BaseHandler.resolve_request", _resolve)
