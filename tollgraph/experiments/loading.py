"""The user's own functions, named on a command line."""

import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from tollgraph.experiments.judges import BUILT_IN, Judge
from tollgraph.model.errors import TollgraphError, did_you_mean


def load_function(name: str) -> Callable[..., Any]:
    """`package.module:function`, importable from the working directory."""
    module_name, _, function_name = name.partition(":")
    if not (module_name and function_name):
        raise TollgraphError(f"Write {name} as module:function, such as app.graph:answer.")
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    try:
        module = importlib.import_module(module_name.removesuffix(".py").replace("/", "."))
    except Exception as error:
        raise TollgraphError(
            f"Cannot import {module_name}: {type(error).__name__}: {error}.\nRun this from your app's folder."
        ) from None
    function = getattr(module, function_name, None)
    if not callable(function):
        raise TollgraphError(
            f"{module_name} has no function {function_name}.{did_you_mean(function_name, dir(module))}"
        )
    return function  # type: ignore[no-any-return]


def load_judge(name: str) -> Judge:
    if name not in BUILT_IN and ":" not in name:
        raise TollgraphError(
            f"There is no judge {name}. Give exact, contains, or your own as module:function."
        )
    return BUILT_IN.get(name) or load_function(name)
