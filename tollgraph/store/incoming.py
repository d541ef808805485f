"""Takes in the span files that traced apps write, so that a report needs no import step."""

import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from tollgraph.config.schema import Config
from tollgraph.model import conventions as names
from tollgraph.model.errors import TollgraphError
from tollgraph.store.damaged import damage_warnings, set_aside_if_damaged
from tollgraph.store.store import Store

_ABANDONED_SECONDS = 10 * names.SPAN_FILE_SECONDS


def _is_finished(file: Path) -> bool:
    if file.suffix == names.SEALED_SUFFIX:
        return True
    with suppress(FileNotFoundError):
        return time.time() - file.stat().st_mtime > _ABANDONED_SECONDS
    return False


def _opened_ns(file: Path) -> int:
    second = file.name.partition("-")[0]
    return int(second) * 10**9 if second.isdecimal() and len(second) == 10 else file.stat().st_mtime_ns


def _import(files: list[Path], store: Store, config: Config) -> list[str]:
    """A prune applies to the files that were begun before it, however late they are taken in."""
    from tollgraph.store.imports.files import import_paths

    numbers = [prune.number for prune in store.prunes()]
    dated = sorted((max((n for n in numbers if n <= _opened_ns(file)), default=0), file) for file in files)
    warnings = []
    for number, group in itertools.groupby(dated, key=lambda pair: pair[0]):
        paths = [file for _, file in group]
        warnings += import_paths(paths, store.after(number), config, growing=True).warnings
    return warnings


def _read(list_files: Callable[[], list[Path]], store: Store, config: Config) -> tuple[list[Path], list[str]]:
    """Starts again if a writer renames a file, or another reader takes it in, meanwhile."""
    while files := list_files():
        try:
            warnings = _import(files, store, config)
        except (TollgraphError, FileNotFoundError):
            if all(file.exists() for file in files):
                raise
            continue
        if all(file.exists() for file in files):
            return files, warnings
    return [], []


def unread_files(store: Store) -> list[Path]:
    files = (store.folder.home / names.INCOMING_FOLDER).glob("*")
    return sorted(f for f in files if f.suffix in (names.OPEN_SUFFIX, names.SEALED_SUFFIX) and f.is_file())


def take_in(store: Store, config: Config) -> list[str]:
    """Move finished files into the store. Returns warnings."""
    warnings: list[str] = []
    # If the store is read-only or full, the files stay where they are and are read as unfinished ones.
    with suppress(OSError, TollgraphError):
        taken, warnings = _read(lambda: list(filter(_is_finished, unread_files(store))), store, config)
        for file in taken:
            if warnings:
                set_aside_if_damaged(file, store, config)
            file.unlink(missing_ok=True)
    return warnings


def copy_unread(store: Store, scratch: Path, config: Config) -> tuple[Store, list[str]]:
    """A store in `scratch` with the spans that are not taken in yet, and warnings. List `store` afterwards."""
    copies = Store(scratch, origin=store)
    _, warnings = _read(lambda: unread_files(store), copies, config)
    return copies, warnings + damage_warnings(store)
