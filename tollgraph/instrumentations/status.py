"""Which supported libraries are installed, and whether each can be traced."""

import importlib
import importlib.metadata
import json
import logging
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from tollgraph.instrumentations.libraries import LIBRARIES, Library, LibraryPatches
from tollgraph.model.untraced import UNTRACED

_PROBE_SECONDS = 120
_ANSWER = "tollgraph-probe:"
# Importing a library to look at it must not make it phone home.
_OFFLINE = {
    "AGNO_TELEMETRY": "false",
    "AWS_EC2_METADATA_DISABLED": "true",
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class LibraryStatus(NamedTuple):
    distribution: str
    version: str | None  # None if it is not installed
    problem: str | None  # why it is not fully traced
    probed: bool  # whether it was really imported and patched

    @property
    def can_instrument(self) -> bool:
        return self.problem is None


def library_statuses(*, probe: bool = False) -> list[LibraryStatus]:
    """One row for each supported library, and each installed framework that is not, from package metadata alone.

    With `probe`, each one that is installed is imported and patched in a process of its own, which finds
    hooks that have moved and takes up to several seconds a library.
    """
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        statuses = list(pool.map(lambda library: _status(library, probe), LIBRARIES))
    for name, framework in UNTRACED.items():
        with suppress(importlib.metadata.PackageNotFoundError):
            statuses.append(
                LibraryStatus(name, importlib.metadata.version(name), framework.way, probed=False)
            )
    return statuses


def _status(library: Library, probe: bool) -> LibraryStatus:
    try:
        version = importlib.metadata.version(library.distribution)
    except importlib.metadata.PackageNotFoundError:
        return LibraryStatus(library.distribution, None, "not installed", probed=False)
    if probe:
        return LibraryStatus(library.distribution, version, _probe_apart(library), probed=True)
    is_old = _numbers(version) < _numbers(library.oldest)
    problem = f"too old: upgrade to {library.oldest} or later" if is_old else None
    return LibraryStatus(library.distribution, version, problem, probed=False)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", version)[:3]]


def _probe_apart(library: Library) -> str | None:
    # -P, or a folder named `agents` in the working directory would be imported instead.
    command = [sys.executable, "-P", "-m", __name__, library.distribution]
    try:
        done = subprocess.run(
            command,
            env=os.environ | _OFFLINE,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_PROBE_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return f"importing it took over {_PROBE_SECONDS} s"
    _, answered, answer = done.stdout.rpartition(_ANSWER)
    if not answered:
        return f"importing it ended Python with status {done.returncode}"
    problem: str | None = json.loads(answer.splitlines()[0])
    return problem


def _probe(library: Library) -> str | None:
    try:
        importlib.import_module(library.module)
    except Exception as error:
        return f"it cannot be imported ({type(error).__name__}: {error})"
    patches = LibraryPatches(library)
    patches.start()
    for module in patches.modules:  # grows as hooks add hooks
        with suppress(ImportError):  # a part whose extra is not installed, which the app cannot use either
            importlib.import_module(module)
    return patches.problem and f"a hook has moved in this version ({patches.problem})"


if __name__ == "__main__":
    logging.disable()
    (chosen,) = (library for library in LIBRARIES if library.distribution == sys.argv[1])
    print(f"\n{_ANSWER}{json.dumps(_probe(chosen))}", flush=True)
