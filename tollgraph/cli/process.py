"""The `tollgraph` process: what may be done only when the whole process is ours."""

import atexit
import gc
import os
import sys
from contextlib import suppress
from types import ModuleType

# These only answer a question. They run none of the user's code, and start none of the user's programs.
_QUESTIONS = {
    "advise", "breakeven", "check", "compare", "demo", "diff", "draft", "prices", "reconcile", "report",
    "request", "snapshot", "sql", "whatif",
}  # fmt: skip
# More objects than a small question makes, and few enough that a large one's garbage is still collected.
_OBJECTS_PER_COLLECTION = 500_000
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # NumPy's idle threads spin.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Looking for them reads every installed package's entry points.
}


def _leave_out(name: str) -> None:
    """Whatever is imported from the module is None."""

    class Absent(ModuleType):
        def __getattr__(self, attribute: str) -> None:
            if attribute.startswith("__"):
                raise AttributeError(attribute)

    sys.modules.setdefault(name, Absent(name))


class _ArrowWithoutNumpy:
    """Arrow imports NumPy if it can, which takes as long as Arrow itself. No question hands arrays between them."""

    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name == "numpy":
            import traceback

            importers = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(None))
            if any(importer.startswith("pyarrow") for importer in importers):
                raise ModuleNotFoundError("Arrow is to do without NumPy.", name=name)


def _run_and_exit_at_once() -> None:
    """Freeing every module and object takes longer than some answers. Files and folders are still cleaned up."""
    status = None

    @atexit.register  # before any other, and so it runs last
    def exit_at_once() -> None:
        if isinstance(status, int):
            # Python's own exit deals with a closed stream.
            with suppress(OSError, ValueError, AttributeError):
                sys.stdout.flush()
                sys.stderr.flush()
                os._exit(status)

    try:
        _main()
    except SystemExit as ending:
        status = ending.code
        raise


def _main() -> None:
    from tollgraph.cli.main import main

    main(prog_name="tollgraph")


def start() -> None:
    if sys.argv[1:2] == ["serve"]:
        # Python's own exit would crash on a thread that is still inside DuckDB.
        return _run_and_exit_at_once()
    if _QUESTIONS.isdisjoint(sys.argv[1:2]):
        return _main()
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    for name, value in _SETTINGS.items():
        os.environ.setdefault(name, value)
    # It would import an HTTP client and asyncio, to fetch prices. Only the bundled ones are ever used.
    _leave_out("genai_prices.update_prices")
    # Arrow loads each that it can, and no store is on them.
    for file_system in ("_azurefs", "_gcsfs", "_hdfs"):
        sys.modules[f"pyarrow.{file_system}"] = None  # type: ignore[assignment]
    sys.meta_path.insert(0, _ArrowWithoutNumpy())
    return _run_and_exit_at_once()
