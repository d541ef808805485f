"""The environment in which a Python process traces itself from its first line."""

import os
from collections.abc import Mapping
from pathlib import Path

ENDPOINT_VARIABLE = "TOLLGRAPH_OTLP_ENDPOINT"
# A scratch folder in which the processes under `tollgraph run` leave marks for it.
RUN_VARIABLE = "TOLLGRAPH_RUN"
TRACED_MARK = "traced"
TASKS_FOLDER = "tasks"  # in it, if inputs are to be saved
# The request that a child process joins.
PARENT_VARIABLE = "TOLLGRAPH_PARENT"

_HOOK_FOLDER = str(Path(__file__).with_name("startup"))


def with_startup_hook(environment: Mapping[str, str]) -> dict[str, str]:
    own = environment.get("PYTHONPATH")
    return {**environment, "PYTHONPATH": _HOOK_FOLDER + os.pathsep + own if own else _HOOK_FOLDER}


def traced_like_this_process(environment: Mapping[str, str]) -> Mapping[str, str]:
    """Pass `tollgraph run` on to a child that does not inherit our environment."""
    if RUN_VARIABLE not in os.environ:
        return environment
    ours = {name: value for name, value in os.environ.items() if name.startswith("TOLLGRAPH_")}
    return with_startup_hook({**ours, **environment})
