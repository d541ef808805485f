"""Keeps each bucket's profile until its spans, the prices or the rules change. It is safe to delete."""

import functools
import os
import re
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from tollgraph.config.schema import Config
from tollgraph.profiles.buckets import Bucket
from tollgraph.profiles.build.pipeline import RESULTS, build, rules
from tollgraph.store.checksums import checksum
from tollgraph.store.store import Store
from tollgraph.store.trace_index import naming_damage

CACHE_FOLDER = "cache"
# Unused entries are for other configs and periods. There is room for this many more than are in use.
_SPARE_ENTRIES = 16
_UNUSED_S = 7 * 86_400
# The first second that an entry covers, and its fingerprint. A leading dot marks one process's own folder.
_ENTRY = re.compile(r"(\d+)-[0-9a-f]{32}")
_OWN = ".tollgraph-"
_VIEW_FILES = [f"{view}.parquet" for view in RESULTS]
_CHECKSUMS_FILE = "checksums"

Fill = Callable[[Path], None]
# Gives, for each bucket in turn, a function that puts its profile into a folder.
Builder = Callable[[Sequence[Bucket], Config], Iterable[Fill]]


def build_here(buckets: Sequence[Bucket], config: Config) -> Iterable[Fill]:
    return (functools.partial(build_one, bucket, config) for bucket in buckets)


def build_one(bucket: Bucket, config: Config, folder: Path) -> None:
    with naming_damage(bucket.files):
        build(bucket, config, folder)


class Cache:
    """One reader's use of it. What that has been given stays readable, whatever is deleted meanwhile."""

    def __init__(self, store: Store, scratch: Path) -> None:
        self._root = store.folder.home / CACHE_FOLDER
        self._scratch = scratch
        self._beside: tempfile.TemporaryDirectory[str] | None = None
        self._held: dict[str, Path] = {}

    def profiles(
        self, buckets: Sequence[Bucket], config: Config, builder: Builder = build_here
    ) -> list[Path]:
        """The folder of each bucket's profile."""
        fixed = rules(config)
        named = {f"{bucket.first_s}-{bucket.fingerprint(fixed)}": bucket for bucket in buckets}
        # Newest first, because those files are the next to be compacted away.
        missing = [name for name in reversed(named) if name not in self._held and not self._find(name)]
        for name, fill in zip(missing, builder([named[name] for name in missing], config), strict=True):
            self._add(name, fill, shared=bool(named[name].slices))
        return [self._held[name] for name in named]

    def _own_folder(self) -> Path:
        """A new one on the cache's file system, which hard links cannot leave."""
        self._root.parent.mkdir(parents=True, exist_ok=True)
        self._root.mkdir(exist_ok=True)
        if self._root.stat().st_dev == self._scratch.stat().st_dev:
            return _new_folder(self._scratch)
        if not (self._beside and os.path.isdir(self._beside.name)):
            self._beside = tempfile.TemporaryDirectory(
                dir=self._root, prefix=_OWN, ignore_cleanup_errors=True
            )
        return _new_folder(Path(self._beside.name))

    def _find(self, name: str) -> bool:
        entry = self._root / name
        if not _is_whole(entry):
            _discard(entry)
            return False
        with suppress(OSError):
            os.utime(entry)
        try:
            held = self._own_folder()
            _link(entry, held)
        except FileNotFoundError:
            return False
        except OSError:
            held = entry  # read-only
        self._held[name] = held
        return True

    def _add(self, name: str, fill: Fill, shared: bool) -> None:
        held = None
        if shared:
            with suppress(OSError, duckdb.IOException):  # read-only or full
                held = _filled(self._own_folder(), fill)
                self._publish(held, name)
        self._held[name] = held or _filled(_new_folder(self._scratch), fill)

    def _publish(self, held: Path, name: str) -> None:
        draft = _new_folder(self._root, _OWN)
        try:
            _link(held, draft)
            draft.rename(self._root / name)  # It fails if another reader was quicker.
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def sweep(self, *, read_all: bool, cutoff_s: int) -> None:
        """After a read of the whole store, every entry that is not held is of little use."""
        unused = []
        for entry in self._root.glob("*"):
            with suppress(OSError):
                used_at, match = entry.stat().st_mtime, _ENTRY.fullmatch(entry.name)
                if entry.name in self._held or not (match or entry.name.startswith(_OWN)):
                    continue
                if time.time() - used_at > _UNUSED_S or (match and int(match[1]) < cutoff_s):
                    _discard(entry)
                elif match and read_all:
                    unused.append((used_at, entry))
        for _, entry in sorted(unused, reverse=True)[len(self._held) + _SPARE_ENTRIES :]:
            _discard(entry)


def forget(store: Store, cutoff_s: float) -> None:
    """Remove every profile that may hold a trace from before that second."""
    for entry in (store.folder.home / CACHE_FOLDER).glob("*"):
        if (match := _ENTRY.fullmatch(entry.name)) and int(match[1]) < cutoff_s:
            _discard(entry)


def _new_folder(parent: Path, prefix: str = "") -> Path:
    folder = parent / f"{prefix}{uuid.uuid4().hex}"
    folder.mkdir()
    return folder


def _filled(folder: Path, fill: Fill) -> Path:
    try:
        fill(folder)
        (folder / _CHECKSUMS_FILE).write_bytes(_checksums(folder))
    except BaseException:
        _discard(folder)
        raise
    return folder


def _checksums(entry: Path) -> bytes:
    lines = []
    for name in _VIEW_FILES:
        with (entry / name).open("rb") as file:
            lines.append(f"{checksum(file)} {name}\n")
    return "".join(lines).encode()


def _is_whole(entry: Path) -> bool:
    """Entries are not synced to disk, so a power cut can leave one short. A disk can flip a bit, too."""
    try:
        return (entry / _CHECKSUMS_FILE).read_bytes() == _checksums(entry)
    except OSError:
        return False


def _link(source: Path, target: Path) -> None:
    for name in (*_VIEW_FILES, _CHECKSUMS_FILE):
        try:
            os.link(source / name, target / name)
        except OSError:  # a file system without hard links, or another user's file
            shutil.copyfile(source / name, target / name)


def _discard(entry: Path) -> None:
    """A reader that meets half an entry takes it for none."""
    shutil.rmtree(entry, ignore_errors=True)
