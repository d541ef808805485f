"""Times `json.loads` over a file's lines, and then importing the file: import_ FILE STORE."""

import json
import os
import sys
import time
from collections.abc import Callable


def _parse(file: str) -> None:
    with open(file, "rb") as lines:
        for line in lines:
            json.loads(line)


def _timed(work: Callable[[], object]) -> dict[str, float]:
    started, used = time.perf_counter(), sum(os.times()[:4])  # with that of child processes
    work()
    return {"seconds": time.perf_counter() - started, "cpu_s": sum(os.times()[:4]) - used}


def main(file: str, store: str) -> None:
    parsing = _timed(lambda: _parse(file))
    # Only now: with these loaded, each garbage collection would slow `json.loads`.
    from tollgraph.config.schema import Config
    from tollgraph.store.imports.files import import_paths
    from tollgraph.store.store import Store

    print(json.dumps([parsing, _timed(lambda: import_paths([file], Store(store), Config()))]))


if __name__ == "__main__":
    main(*sys.argv[1:])
