"""Uvicorn, for ASGI apps whose framework has no hooks here."""

from typing import Any

from tollgraph.instrumentations.hosts import asgi
from tollgraph.instrumentations.patching import Patches


def install(patches: Patches) -> None:
    def load(load_app: Any, config: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        load_app(*args, **kwargs)
        if app := getattr(config, "loaded_app", None):

            async def served(scope: Any, receive: Any, send: Any) -> Any:
                given = scope, receive, send
                return await (asgi.serve(app, None, given, {}) if patches.active else app(*given))

            config.loaded_app = served

    patches.wrap("uvicorn.config", "Config.load", load)
