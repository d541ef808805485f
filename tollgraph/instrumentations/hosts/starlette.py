"""Starlette, and FastAPI, which is built on it."""

from typing import Any

from tollgraph.instrumentations.hosts import asgi
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.guard import contained
from tollgraph.tracer.scope import current_visit
from tollgraph.tracer.visit import add_route


def _template(route: Any, scope: dict[str, Any]) -> str:
    # FastAPI keeps the prefixes of included routers beside the route.
    included = scope.get("fastapi", {}).get("effective_route_context")
    return str((included if getattr(included, "original_route", None) is route else route).path_format)


def _handle_route(handle: Any, route: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("reading a route"):
        if (visit := current_visit.get()) and not visit.is_routed and len(args) == 3:
            visit.add_route(_template(route, args[0]))
            # Here too, since middleware may hold the answer back.
            args = (*args[:2], asgi.noting_answer(visit, args[2]))
    return handle(*args, **kwargs)


def _handle_mount(handle: Any, mount: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    with contained("reading a route"):
        add_route(mount.path, is_last=False)
    return handle(*args, **kwargs)


def install(patches: Patches) -> None:
    patches.wrap("starlette.applications", "Starlette.__call__", asgi.serve)
    patches.wrap("starlette.routing", "Route.handle", _handle_route)
    patches.wrap("starlette.routing", "Mount.handle", _handle_mount)
    patches.wrap("fastapi.routing", "APIRoute.handle", _handle_route)
