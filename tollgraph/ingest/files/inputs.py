"""From the paths that a user names to the files that they mean."""

import glob
import os
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from stat import S_ISREG
from typing import BinaryIO

from tollgraph.model.errors import TollgraphError, did_you_mean, shown

STDIN = "-"


@dataclass(frozen=True)
class Input:
    name: str  # for messages
    path: str
    size: int | None  # None for a pipe
    changed_ns: int
    named: bool  # by the user, and not just found in a folder

    def open(self) -> AbstractContextManager[BinaryIO]:
        return nullcontext(sys.stdin.buffer) if self.path == STDIN else open(self.path, "rb")


def find_inputs(paths: Sequence[str | os.PathLike[str]]) -> list[Input]:
    """Each file once, however many of the paths lead to it."""
    found: dict[str, Input] = {}
    for path in [os.fspath(path) for path in paths]:
        if path == STDIN:
            found[path] = Input("standard input", STDIN, None, time.time_ns(), named=True)
            continue
        try:
            for item in _expand(os.path.expanduser(path)):
                found.setdefault(os.path.realpath(item.path), item)
        except OSError as error:
            raise cannot_read(error.filename or path, error) from error
    return list(found.values())


def cannot_read(name: str, error: OSError) -> TollgraphError:
    return TollgraphError(f"Cannot read {name}: {error.strerror or error}. Check its path and permissions.")


def _expand(path: str) -> Iterator[Input]:
    if os.path.exists(path):
        yield from _folder(path) if os.path.isdir(path) else [_input(path, named=True)]
        return
    matches = sorted(glob.glob(path, recursive=True))
    if not matches:
        raise _missing(path)
    for match in matches:
        yield from _folder(match) if os.path.isdir(match) else _regular(match)


def _missing(path: str) -> Exception:
    if "://" in path:
        return TollgraphError(
            "A URL is not a file. To pull traces from a server, run: "
            "tollgraph import --from phoenix|langfuse|langsmith URL"
        )
    folder = os.path.dirname(path)
    beside = os.listdir(folder or ".")[:1000] if os.path.isdir(folder or ".") else []
    hint = did_you_mean(path, [os.path.join(folder, name) for name in beside])
    problem = f"No file matches {path}" if set(path) & set("*?[") else f"{path} does not exist"
    return TollgraphError(f"{problem}.{hint or ' Check the path.'}")


def _folder(path: str) -> Iterator[Input]:
    def fail(error: OSError) -> None:
        raise error

    for folder, subfolders, names in os.walk(path, onerror=fail):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        for name in sorted(names):
            if not name.startswith("."):
                yield from _regular(os.path.join(folder, name))


def _regular(path: str) -> list[Input]:
    """Opening a pipe that nobody writes to would wait for ever."""
    return [_input(path, named=False)] if os.path.isfile(path) else []


def _input(path: str, named: bool) -> Input:
    status = os.stat(path)
    size = status.st_size if S_ISREG(status.st_mode) else None
    return Input(shown(path, 4096), os.path.abspath(path), size, status.st_mtime_ns, named)
