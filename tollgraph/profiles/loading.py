"""From what the user named (stores, trace files, or nothing) to a profile."""

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

from tollgraph.config.schema import Config
from tollgraph.model.conventions import INCOMING_FOLDER
from tollgraph.profiles.cache import Builder, build_here
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.profile import Profile
from tollgraph.store.compaction import tidy
from tollgraph.store.incoming import copy_unread, take_in
from tollgraph.store.store import FORMAT_FILE, Store

Location = str | os.PathLike[str]


def _is_store(path: Location) -> bool:
    folder = Path(os.path.expanduser(path))
    return "://" in os.fspath(path) or (
        os.path.exists(folder / FORMAT_FILE) or os.path.isdir(folder / INCOMING_FOLDER)
    )


def _workers(cluster: str | None) -> AbstractContextManager[Any]:
    if not cluster:
        return nullcontext()
    from tollgraph.profiles.cluster import Cluster

    return Cluster(cluster)


def _builder(cluster: str | None) -> Builder:
    if not cluster:
        return build_here
    from tollgraph.profiles.cluster import build_on_cluster

    return partial(build_on_cluster, cluster)


def open_profile(
    paths: Sequence[Location],
    store: Location | None,
    config: Config,
    filters: Filters,
    *,
    strict: bool = False,
    progress: Callable[[int, int | None], None] | None = None,
    cluster: str | None = None,
) -> Profile:
    """With no paths, the store. Trace files are read into a scratch store that goes with the profile."""
    scratch = tempfile.TemporaryDirectory(prefix="tollgraph-")
    lasting = [Store(path) for path in paths if _is_store(path)] if paths else [Store(store)]
    stores, warnings, damage = list(lasting), [], None
    for index, origin in enumerate(lasting):
        warnings += take_in(origin, config)
        tidy(origin, config)
        copies, more = copy_unread(origin, Path(scratch.name, f"unread-{index}"), config)
        stores.append(copies)
        warnings += more
    if files := [path for path in paths if not _is_store(path)]:
        from tollgraph.store.imports.files import import_paths  # A cached report loads no ingest.

        stores.append(passing := Store(Path(scratch.name, "files")))
        with _workers(cluster) as workers:
            summary = import_paths(files, passing, config, strict=strict, progress=progress, executor=workers)
        warnings += summary.warnings
        damage = summary.damage
    return Profile(stores, config, filters, warnings, scratch, _builder(cluster), damage)
