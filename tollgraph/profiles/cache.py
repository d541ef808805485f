"""Keeps what is worked out from span files until they, the prices or the rules change. It is safe to delete."""

import functools
import hashlib
import os
import re
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import duckdb

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.buckets import Bucket, Pack, Slice
from tollgraph.profiles.build.pipeline import build, rules
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.surveys import SURVEY, survey_rules, write_survey
from tollgraph.profiles.views import ROLLUPS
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
_CHECKSUMS_FILE = "checksums"

Fill = Callable[[Path], None]
# Gives, for each bucket in turn, a function that puts its profile into a folder.
Builder = Callable[[Sequence[Bucket], Config], Iterable[Fill]]


def build_here(buckets: Sequence[Bucket], config: Config) -> Iterable[Fill]:
    return (functools.partial(build_one, bucket, config) for bucket in buckets)


def build_one(bucket: Bucket, config: Config, folder: Path) -> None:
    with naming_damage(bucket.files):
        build(bucket, config, folder)


class Entry:
    """A bucket's files. Each is checked when it is first asked for, so that a report reads only those that it uses."""

    def __init__(self, bucket: Bucket, folder: Path, remake: Callable[[], Path]) -> None:
        self.bucket = bucket
        self._folder = folder
        self._remake = remake
        self._checksums = _listed_checksums(folder)
        self._checked: dict[str, Path] = {}
        self._lock = threading.Lock()

    @property
    def spans(self) -> int:
        return self.bucket.spans

    def has_rollups_for(self, filters: Filters) -> bool:
        """They cover the whole bucket, so the period must too."""
        return f"{ROLLUPS[0]}.parquet" in self._checksums and self.bucket.lies_within(*filters.period_s)

    def path(self, name: str) -> Path:
        file = f"{name}.parquet"
        with self._lock:
            if name not in self._checked:
                # Entries are not synced to disk, so a power cut can leave one short. A disk can flip a bit, too.
                if not _has_checksum(self._folder / file, self._checksums.get(file)):
                    self._folder = self._remake()
                    self._checksums = _listed_checksums(self._folder)
                self._checked[name] = self._folder / file
            return self._checked[name]


class Cache:
    """One reader's use of it. What that has been given stays readable, whatever is deleted meanwhile."""

    def __init__(self, store: Store, scratch: Path) -> None:
        self._root = store.folder.home / CACHE_FOLDER
        self._scratch = scratch
        self._beside: tempfile.TemporaryDirectory[str] | None = None
        self._held: dict[str, Path] = {}

    def profiles(
        self, buckets: Sequence[Bucket], config: Config, builder: Builder = build_here
    ) -> list[Entry]:
        named = _named(buckets, rules(config))
        # Newest first, because those files are the next to be compacted away.
        missing = [name for name in reversed(named) if not self._find(name)]
        for name, fill in zip(missing, builder([named[name] for name in missing], config), strict=True):
            self._add(name, fill, shared=bool(named[name].slices))
        return [
            self._entry(name, bucket, functools.partial(build_one, bucket, config))
            for name, bucket in named.items()
        ]

    def lacking(self, buckets: Sequence[Bucket], config: Config) -> list[Bucket]:
        """Those that have no profile yet."""
        return [bucket for name, bucket in _named(buckets, rules(config)).items() if not self._find(name)]

    def survey(self, pack: Pack) -> Path:
        [(name, bucket)] = _named([Bucket((Slice(pack),))], survey_rules()).items()

        def fill(folder: Path) -> None:
            write_survey(pack, folder / f"{SURVEY}.parquet")

        if not self._find(name):
            self._add(name, fill)
        return self._entry(name, bucket, fill).path(SURVEY)

    def _entry(self, name: str, bucket: Bucket, fill: Fill) -> Entry:
        def remake() -> Path:
            _discard(self._root / name)
            try:
                self._add(name, fill)
            except (OSError, duckdb.IOException) as error:
                raise TollgraphError(
                    f"A file in {self._root} was damaged, and could not be made again: {error}\n"
                    "It has been removed. Run the command again."
                ) from None
            return self._held[name]

        return Entry(bucket, self._held[name], remake)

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
        if name in self._held:
            return True
        entry = self._root / name
        if not _listed_checksums(entry):
            _discard(entry)
            return False
        with suppress(OSError):
            os.utime(entry)
        try:
            held = self._own_folder()
            _link(entry, held)
        except FileNotFoundError:
            _discard(entry)
            return False
        except OSError:
            held = entry  # read-only
        self._held[name] = held
        return True

    def _add(self, name: str, fill: Fill, shared: bool = True) -> None:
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


def _named(buckets: Sequence[Bucket], made_by: str) -> dict[str, Bucket]:
    digest = hashlib.sha256(made_by.encode()).hexdigest()
    return {f"{bucket.first_s}-{bucket.fingerprint(digest)}": bucket for bucket in buckets}


def _new_folder(parent: Path, prefix: str = "") -> Path:
    folder = parent / f"{prefix}{uuid.uuid4().hex}"
    folder.mkdir()
    return folder


def _filled(folder: Path, fill: Fill) -> Path:
    try:
        fill(folder)
        lines = [f"{_checksum(path)} {path.name}\n" for path in sorted(folder.iterdir())]
        (folder / _CHECKSUMS_FILE).write_text("".join(lines))
    except BaseException:
        _discard(folder)
        raise
    return folder


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return checksum(file)


def _has_checksum(path: Path, expected: str | None) -> bool:
    try:
        return _checksum(path) == expected
    except OSError:
        return False


def _listed_checksums(entry: Path) -> dict[str, str]:
    """By file name. Empty if the list is missing."""
    try:
        text = (entry / _CHECKSUMS_FILE).read_text(errors="replace")
    except OSError:
        return {}
    return {name: value for value, name in re.findall(r"(?am)^(\w{8}) (\w+\.parquet)$", text)}


def _link(source: Path, target: Path) -> None:
    for name in (*_listed_checksums(source), _CHECKSUMS_FILE):
        try:
            os.link(source / name, target / name)
        except OSError:  # a file system without hard links, or another user's file
            shutil.copyfile(source / name, target / name)


def _discard(entry: Path) -> None:
    """A reader that meets half an entry takes it for none."""
    shutil.rmtree(entry, ignore_errors=True)
