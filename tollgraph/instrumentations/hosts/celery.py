"""Celery. Every pool runs a task through the function that `build_tracer` makes for it."""

from typing import Any

from tollgraph.instrumentations.patching import Patches
from tollgraph.tracer.visit import inside, new_visit


def install(patches: Patches) -> None:
    def build(build_tracer: Any, _instance: Any, given: tuple[Any, ...], options: dict[str, Any]) -> Any:
        run_task, name = build_tracer(*given, **options), str(given[0] if given else options.get("name"))

        def run(*args: Any, **kwargs: Any) -> Any:
            if not (patches.active and (visit := new_visit(name))):
                return run_task(*args, **kwargs)
            try:
                with inside(visit):
                    return run_task(*args, **kwargs)
            finally:
                visit.end()

        return run

    patches.wrap("celery.app.trace", "build_tracer", build)
