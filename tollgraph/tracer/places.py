"""Where in the app's own code an agent or a tool is defined, or a call is made."""

import functools
import os
import sys
from collections.abc import Hashable
from contextlib import suppress
from types import FrameType
from typing import Any, NamedTuple

from tollgraph.model import conventions as names
from tollgraph.model.paths import is_installed, short_path

# Packages that stand between an app and its model. Any other installed package may be the app itself.
_LIBRARIES = frozenset((
    "tollgraph", "opentelemetry", "wrapt", "openai", "anthropic", "google", "vertexai", "boto3", "botocore",
    "aiobotocore", "ollama", "litellm", "langchain", "langgraph", "langsmith", "deepagents", "agents",
    "pydantic", "crewai", "mcp", "fastmcp", "a2a", "instructor", "dspy", "llama", "haystack", "autogen",
    "smolagents", "strands", "trustcall", "tenacity", "backoff", "anyio", "httpx", "openinference", "langfuse",
    "logfire", "mlflow", "openlit", "ddtrace", "sentry", "typing", "websockets", "agno", "workflows",
    "agent_framework",
))  # fmt: skip
# What lies beyond these only started the program, the thread or the event loop.
STARTERS = frozenset(("asyncio.events", "threading", "importlib._bootstrap", "runpy"))
# Libraries whose own settings an app uses, in place of those of the client or the framework below.
_GATEWAYS = {"litellm": names.SDK, "deepagents": names.FRAMEWORK}
_MAX_REMEMBERED = 4_096
_MAX_WRAPPERS = 8

# Span attributes, which are shared and so never changed.
Place = dict[str, Any]
_remembered: dict[Hashable, Place] = {}


class _Source(NamedTuple):
    package: str
    path: str | None  # None unless it may be the app's
    is_installed: bool


@functools.lru_cache(maxsize=_MAX_REMEMBERED)
def source_of(file: str, module: str) -> _Source:
    package = module.partition(".")[0]
    installed = is_installed(file)
    families = (package.partition("_")[0], "_".join(package.split("_")[:2]))
    is_library = package == "tollgraph" or (installed and not _LIBRARIES.isdisjoint(families))
    is_standard = not installed and file.startswith(os.path.dirname(os.__file__) + os.sep)
    if is_library or is_standard or not file.endswith(".py"):
        return _Source(package, None, installed)
    try:
        folder = os.getcwd()
    except OSError:  # it was deleted
        folder = None
    return _Source(package, short_path(file, folder, module), installed)


def here(*, is_definition: bool = False) -> Place:
    """The app's nearest frame. An installed package has it if the app has none, or if it defines the thing."""
    found: Place = {}
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module in STARTERS:
            break
        source = source_of(frame.f_code.co_filename, module)
        if source.path is None:
            if source.package in _GATEWAYS:
                found[_GATEWAYS[source.package]] = source.package
        elif is_definition or not source.is_installed:
            return found | {names.CODE_FILE: source.path, names.CODE_LINE: frame.f_lineno}
        elif names.CODE_FILE not in found:
            found |= {names.CODE_FILE: source.path, names.CODE_LINE: frame.f_lineno}
        frame = frame.f_back
    return found


def place_of(function: Any) -> Place:
    """Where the app defines a function, under any decorators. Empty for a library's."""
    found: Place = {}
    for _ in range(_MAX_WRAPPERS):
        if isinstance(function, functools.partial):
            function = function.func
        if (code := getattr(function, "__code__", None)) is not None:
            module = str(getattr(function, "__globals__", {}).get("__name__"))
            if path := source_of(code.co_filename, module).path:
                found = {names.CODE_FILE: path, names.CODE_LINE: code.co_firstlineno}
        if (function := getattr(function, "__wrapped__", None)) is None:
            break
    return found


def remember(key: Hashable, place: Place) -> Place:
    """The places that were used least lately make room."""
    _remembered.pop(key, None)
    _remembered[key] = place
    if len(_remembered) > _MAX_REMEMBERED:
        with suppress(RuntimeError):  # another thread has just changed it
            _remembered.pop(next(iter(_remembered)), None)
    return place


def recall(key: Hashable) -> Place | None:
    place = _remembered.get(key)
    return None if place is None else remember(key, place)


def first_seen_here(key: Hashable) -> Place:
    """`here`, looked up only once for each key."""
    place = _remembered.get(key)
    return remember(key, here()) if place is None else place
