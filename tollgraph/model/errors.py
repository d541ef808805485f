"""The errors that tollgraph raises on purpose."""

import functools
import importlib
import os
import reprlib
import sys
from collections.abc import Iterable
from contextlib import suppress
from types import ModuleType


class TollgraphError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and the fix."""


def shown(value: object, limit: int = 60) -> str:
    """Text from a file, made safe for a one-line message."""
    text = value if isinstance(value, str) else reprlib.repr(value)
    start = "".join(c if c.isprintable() else "?" for c in text[:limit])
    return f"{start}…" if len(text) > limit else start


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no choice is close."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.lower(), by_lower_case, n=1)
    return f" Did you mean {by_lower_case[nearest[0]]}?" if nearest else ""


@functools.cache
def is_slim() -> bool:
    """Whether tollgraph-slim is installed without the full package, and so without what analysis needs."""
    installed = set()
    for folder in sys.path:  # Importing importlib.metadata would take a third of the time of --help.
        with suppress(OSError):
            names = os.listdir(folder or ".")
            installed |= {name.partition("-")[0] for name in names if name.endswith(".dist-info")}
    return "tollgraph_slim" in installed and "tollgraph" not in installed


def needs_full_package(feature: str) -> TollgraphError:
    return TollgraphError(
        f"{feature} needs the full package. This environment has tollgraph-slim, which only records.\n"
        "Run: pip install tollgraph (or, in your tollgraph checkout: pip install .)"
    )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise TollgraphError(
            f"This needs {module}, which is not installed.\n"
            f'In your tollgraph checkout, run: pip install ".[{extra}]"'
        ) from error
