"""The `tollgraph` process: what may be done only when the whole process is ours."""

import gc
import os
import sys

# These only answer a question. They run none of the user's code, and start none of the user's programs.
_QUESTIONS = {
    "advise", "breakeven", "check", "compare", "demo", "diff", "draft", "prices", "reconcile", "report",
    "request", "snapshot", "sql", "whatif",
}  # fmt: skip
# More objects than a small question makes, and few enough that a large one's garbage is still collected.
_OBJECTS_PER_COLLECTION = 500_000
_SETTINGS = {
    "OPENBLAS_NUM_THREADS": "1",  # Arrow imports NumPy, whose idle threads spin.
    "PYDANTIC_DISABLE_PLUGINS": "1",  # Looking for them reads every installed package's entry points.
}


def start() -> None:
    is_question = not _QUESTIONS.isdisjoint(sys.argv[1:2])
    if is_question:
        gc.set_threshold(_OBJECTS_PER_COLLECTION)
        for name, value in _SETTINGS.items():
            os.environ.setdefault(name, value)
    from tollgraph.cli.main import main

    try:
        main(prog_name="tollgraph")
    finally:
        if is_question:
            gc.freeze()  # Python's exit would search every object for garbage, several times.
