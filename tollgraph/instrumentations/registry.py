"""Switching recording on and off."""

import sys
import threading
from typing import Any

from tollgraph.config.environment import setting
from tollgraph.config.source import find_config, read_toml
from tollgraph.exporters import destinations, metrics
from tollgraph.instrumentations import children, concurrency, exits, saved_tasks
from tollgraph.instrumentations.launch import ENDPOINT_VARIABLE
from tollgraph.instrumentations.libraries import LIBRARIES, LibraryPatches
from tollgraph.instrumentations.patching import Patches, StartupPatches
from tollgraph.model.conventions import TIERS
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites import choice
from tollgraph.tracer import labels, provider
from tollgraph.tracer.composition import configure as measure_origins
from tollgraph.tracer.guard import contained, warn_once

_MISSHAPEN = "the config has a mistake, which `tollgraph doctor` names. Recording carries on."

_lock = threading.RLock()
installed: dict[str, Patches] = {}


def instrument(
    *,
    store: destinations.StoreChoice = None,
    otlp_endpoint: str | None = None,
    otlp_protocol: str | None = None,
    composition: float | None = None,
) -> None:
    """Trace every supported library, whether the app imports it before or after. Safe to repeat.

    Spans go to `store` (default: TOLLGRAPH_STORE, else ./.tollgraph; False for none) and, if given, to
    `otlp_endpoint` over `otlp_protocol` ("http/protobuf" or "grpc"). A bare repeat changes nothing.
    `composition` is the share of requests whose prompts are measured (default: TOLLGRAPH_COMPOSITION, else 0).
    """
    with _lock, contained("setting up"):
        if composition is not None or not installed:
            measure_origins(composition)
        if installed and store is None and otlp_endpoint is None:
            return
        settings = _settings()
        otlp_endpoint = otlp_endpoint or setting(ENDPOINT_VARIABLE)
        kept, of_dialect = _kept_attributes(settings)
        labels.keep(kept)
        destinations.configure(store, otlp_endpoint, otlp_protocol, [*kept, *of_dialect])
        metrics.configure(otlp_endpoint, otlp_protocol, _tiers(settings))
        if not installed:
            _install()
        _govern(settings)


def uninstrument() -> None:
    """Flush, and restore every library. Of later spans, only those that have already started are exported."""
    with _lock, contained("uninstrumenting"):
        while installed:
            installed.popitem()[1].undo()
        destinations.disconnect()
        metrics.disconnect()
        measure_origins(0)
        _govern({})
        choice.switch_off()


def _govern(settings: dict[str, Any]) -> None:
    """Contracts, caps and rollouts need Pydantic, so an app that has none never imports them."""
    if settings.keys() & {"contracts", "caps"} or "tollgraph.limits.switch" in sys.modules:
        from tollgraph.limits import switch

        switch.configure(settings)
    if "rollouts" in settings or choice.rollouts:
        from tollgraph.rewrites import rollouts

        rollouts.configure(settings)


def _install() -> None:
    patches = installed["threading"] = StartupPatches("Python")
    concurrency.install(patches)
    children.install(patches)
    exits.install(patches)
    saved_tasks.configure()
    patches = installed["opentelemetry"] = StartupPatches("opentelemetry")
    patches.wrap("opentelemetry.trace", "_set_tracer_provider", _join_new_provider)
    patches.wrap("opentelemetry.metrics._internal", "_set_meter_provider", _join_new_provider)
    for library in LIBRARIES:
        installed[library.module] = for_library = LibraryPatches(library)
        for_library.start()


def _join_new_provider(set_provider: Any, _instance: Any, args: Any, kwargs: Any) -> None:
    set_provider(*args, **kwargs)
    with contained("joining the app's provider"):
        provider.tracer()
        metrics.join_apps_provider()


def _settings() -> dict[str, Any]:
    try:
        path = find_config()
        return {key.lower(): value for key, value in read_toml(path).items()} if path else {}
    except TollgraphError as error:
        warn_once("config", f"{error}\nRecording carries on without it.")
        return {}


def _kept_attributes(settings: dict[str, Any]) -> tuple[list[str], list[str]]:
    """The attributes that the config will need at report time: as labels, and to read the app's own spans."""
    try:
        by_rules = [rule.get("attribute") for rule in settings.get("classes", [])]
        kept, of_dialect = (
            [*settings.get("keep_attributes", []), *by_rules],
            settings.get("dialect", {}).values(),
        )
    except (AttributeError, TypeError):
        warn_once("config", _MISSHAPEN)
        return [], []
    return [name for name in kept if isinstance(name, str)], [
        name for name in of_dialect if isinstance(name, str)
    ]


def _tiers(settings: dict[str, Any]) -> dict[str, str]:
    try:
        models = settings.get("models", {}).items()
        return {name: model["tier"] for name, model in models if "tier" in model and model["tier"] in TIERS}
    except (AttributeError, TypeError):
        warn_once("config", _MISSHAPEN)
        return {}
