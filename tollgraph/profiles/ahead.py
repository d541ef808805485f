"""Profiles a store's large buckets before anyone asks, so that a report finds their rollups in the cache."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from tollgraph.config.schema import Config
from tollgraph.profiles.buckets import plan
from tollgraph.profiles.cache import Cache
from tollgraph.profiles.engine import is_small
from tollgraph.profiles.filters import Filters
from tollgraph.store.compaction import compact, is_settled
from tollgraph.store.folder import LocalFolder
from tollgraph.store.store import SpanFile, Store
from tollgraph.store.trace_index import StoredFile, with_files


class Progress(NamedTuple):
    profiled_any: bool
    is_done: bool


def profile_ahead(store: Store, config: Config, *, routine: bool = False) -> Progress:
    """`routine` does one bucket, and none whose files compaction will replace."""
    if not isinstance(store.folder, LocalFolder):
        return Progress(False, is_done=True)  # The cache of a remote store is on each machine that reports.

    def profile(files: list[StoredFile]) -> Progress:
        if any(file.cutoff_s for _, file in files):
            return Progress(False, is_done=False)  # A prune is about to replace them.
        with tempfile.TemporaryDirectory(prefix="tollgraph-") as scratch:
            cache = Cache(store, Path(scratch))
            buckets = [
                bucket
                for bucket in plan(files, *Filters().period_s, cache.survey)
                if not is_small(bucket.spans) and (not routine or is_settled(bucket.files[0][1]))
            ]
            lacking = cache.lacking(buckets, config)
            done = cache.profiles(lacking[-1:] if routine else lacking, config)
            return Progress(bool(done), is_done=len(done) == len(lacking))

    return with_files([store], profile)


class Upkeep:
    """A receiver's rounds: it compacts what is due, and profiles each file that has become full."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._profiled: list[SpanFile] = []

    def __call__(self, store: Store) -> None:
        compact(store, self._config, routine=True)
        settled = [file for file in store.files() if is_settled(file)]
        if settled != self._profiled and profile_ahead(store, self._config, routine=True).is_done:
            self._profiled = settled
