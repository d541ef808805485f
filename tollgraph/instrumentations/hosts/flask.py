"""Flask."""

import sys
from typing import Any

from tollgraph.instrumentations.hosts import wsgi
from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.guard import contained
from tollgraph.tracer.visit import add_route


def _preprocess(preprocess: Any, _app: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    try:
        return preprocess(*args, **kwargs)
    finally:  # by when another tracer has opened its server span
        with contained("reading a route"):
            if rule := sys.modules["flask"].request.url_rule:
                add_route(rule.rule)


def install(patches: Patches) -> None:
    patches.wrap("flask.app", "Flask.__call__", wsgi.serve)
    patches.wrap("flask.app", "Flask.preprocess_request", _preprocess)
