"""A design, and the fingerprint that keeps the runs of one from being taken for another's."""

import functools
import hashlib
import inspect
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tollgraph.model.changes import Changes

_SOURCE_SUFFIXES = (".py", ".j2", ".jinja", ".jinja2", ".prompt", ".yaml", ".yml")
_MOST_FILES = 5_000
_MOST_FOLDERS = 2_000
_DEEPEST_CLOSURE = 8


@dataclass(frozen=True)
class Design:
    """The app with `changes` applied from outside, or another `function` in its place. With neither: today's."""

    name: str
    changes: Changes = field(default_factory=Changes)
    function: Callable[[Any], Any] | None = None

    @property
    def is_today(self) -> bool:
        return self.function is None and self.changes == Changes()


TODAY = Design("today")


def digest(*values: Any) -> str:
    text = json.dumps(values, default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _source_files(folder: Path) -> Iterator[Path]:
    for parent, folders, files in itertools.islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", "__", "node_modules", "site-packages"))
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        )
        yield from (Path(parent, name) for name in sorted(files) if name.endswith(_SOURCE_SUFFIXES))


def _code_around(module_name: str) -> str:
    """Of the source files in the module's top package, or in its folder if it is in no package."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file or module_name.partition(".")[0] == "tollgraph":
        return ""
    depth = module_name.count(".") + (Path(file).stem == "__init__")
    folder, found = Path(file).absolute().parents[max(depth - 1, 0)], hashlib.sha256()
    for path in itertools.islice(_source_files(folder), _MOST_FILES):
        if path.is_file() and os.access(path, os.R_OK):
            found.update(path.read_bytes())
    return found.hexdigest()


def _described(value: Any, modules: set[str], depth: int = 0) -> Any:
    """Only what stays the same from one process to the next: names, code and plain settings."""
    if isinstance(value, str | int | float | None):
        return value
    if depth > _DEEPEST_CLOSURE:
        return None
    inner = functools.partial(_described, modules=modules, depth=depth + 1)
    if isinstance(value, tuple):
        return list(map(inner, value))
    if isinstance(value, functools.partial):
        return inner((value.func, value.args, tuple(value.keywords.items())))
    if inspect.iscode(value):
        return [value.co_code.hex(), value.co_names, inner(value.co_consts)]
    if not callable(value):
        return None
    value = inspect.unwrap(value)
    modules.add(getattr(value, "__module__", None) or "")
    if not inspect.isfunction(value):
        return [
            getattr(value, "__qualname__", type(value).__qualname__),
            inner(getattr(value, "settings", None)),
        ]
    held = tuple(cell.cell_contents for cell in value.__closure__ or ())
    return [value.__qualname__, inner(value.__code__), inner(held)]


def fingerprint(function: Callable[..., Any] | None) -> str:
    """It changes when the function or the code around it does, or the `settings` of a callable object."""
    modules: set[str] = set()
    return digest(_described(function, modules), [_code_around(name) for name in sorted(modules)])
