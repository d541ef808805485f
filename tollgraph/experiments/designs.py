"""A design, and the fingerprint that keeps the runs of one from being taken for another's."""

import functools
import hashlib
import inspect
import itertools
import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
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
    """Of the source files in the module's top package or folder, and in the working directory if that holds it."""
    file = getattr(sys.modules.get(module_name), "__file__", None)
    if not file or module_name.partition(".")[0] in ("tollgraph", *sys.stdlib_module_names):
        return ""
    path, found = Path(file).absolute(), hashlib.sha256()
    depth = module_name.count(".") + (path.stem == "__init__")
    folders = {path.parents[max(depth - 1, 0)], *([Path.cwd()] if path.is_relative_to(Path.cwd()) else [])}
    for folder in [] if "site-packages" in path.parts else sorted(folders):
        for source in itertools.islice(_source_files(folder), _MOST_FILES):
            found.update(_contents(source))
    found.update(_contents(path))
    return found.hexdigest()


def _contents(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() and os.access(path, os.R_OK) else b""


def _held_by(function: Any) -> Iterator[Any]:
    yield function.__defaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # not yet assigned
            yield cell.cell_contents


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
    return [value.__qualname__, inner(value.__code__), inner(tuple(_held_by(value)))]


def fingerprint(function: Callable[..., Any] | None) -> str:
    """It changes when the function or the code around it does, or the `settings` of a callable object."""
    modules: set[str] = set()
    return digest(_described(function, modules), [_code_around(name) for name in sorted(modules)])
