"""The profiles of a set of stores, merged and filtered, as DuckDB views."""

import copy
import functools
import itertools
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.buckets import Bucket, Slice, plan
from tollgraph.profiles.build.pipeline import select_spans
from tollgraph.profiles.cache import Builder, Cache, build_here
from tollgraph.profiles.empty_message import why_empty
from tollgraph.profiles.engine import connect, is_small, read_files
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.memory import limit_for_reading
from tollgraph.profiles.question import Question, Row
from tollgraph.profiles.schemas import Schema
from tollgraph.profiles.views import filtered, has_binned_percentiles, rows_of
from tollgraph.store.compaction import safe_from_compaction
from tollgraph.store.retention import without_pruned
from tollgraph.store.store import Store
from tollgraph.store.trace_index import StoredFile, with_files

T = TypeVar("T")
# When the latest requests began that have $calls calls between them.
_RECENT_SINCE = """
    SELECT min(start_ns) // 1_000 FROM (
        FROM (
            SELECT start_ns, calls + failed_attempts AS attempts
            FROM requests WHERE attempts > 0 ORDER BY start_ns DESC LIMIT $calls
        )
        QUALIFY sum(attempts) OVER (ORDER BY start_ns DESC ROWS UNBOUNDED PRECEDING) - attempts < $calls
    )
"""


class Profile:
    """`filtered` in views.py says which views a question can read."""

    def __init__(
        self,
        stores: Sequence[Store],
        config: Config,
        filters: Filters,
        warnings: Sequence[str] = (),
        scratch: tempfile.TemporaryDirectory[str] | None = None,
        builder: Builder = build_here,
        damage: str | None = None,
    ) -> None:
        self.config = config
        self.filters = filters
        self.stores = stores
        self.warnings = list(warnings)  # about reading the files
        self.damage = damage  # the first warning that says part of a trace file was lost
        self._builder = builder
        self._scratch_lock = threading.Lock()
        self._scratch = scratch or tempfile.TemporaryDirectory(prefix="tollgraph-")
        self._cache = Cache(stores[0], Path(self._scratch.name))
        self._build()
        self._open_rows()
        self._open_views()

    def _open_rows(self) -> None:
        spans = sum(entry.spans for entry in self._entries)
        self._rows = rows_of(self._entries, self.filters, is_small=is_small(spans))
        if not is_small(spans):
            limit_for_reading(self._rows.database, spans, Path(self._scratch.name))
        # Profiles that are narrowed from this one within the same period share both.
        self._views_by_filters: dict[Filters, Schema] = {}

    def _open_views(self) -> None:
        if self.filters not in self._views_by_filters:
            self._views_by_filters[self.filters] = filtered(self._rows, self.filters)
        self._views = self._views_by_filters[self.filters]
        self.remembered: dict[Callable[..., Any], Any] = {}

    def _build(self) -> None:
        def profile(files: list[StoredFile]) -> None:
            buckets = plan(files, *self.filters.period_s, self._cache.survey) or [Bucket(())]
            self._load(buckets)
            read = {file.name for bucket in buckets for _, file in bucket.files}
            if wider_s := self._period_with_baselines([each for each in files if each[1].name not in read]):
                self._load(plan(files, *wider_s, self._cache.survey))
            self.files = files

        try:
            self.with_files(profile)
            cutoff_s = max((prune.cutoff_s for prune in self.stores[0].prunes()), default=0)
        except (OSError, duckdb.IOException, duckdb.OutOfMemoryException) as error:
            cause = getattr(error, "strerror", None) or error
            raise TollgraphError(
                f"Cannot read the store {self.stores[0].location}: {cause}.\n"
                f"Reading needs access to it, and room in {tempfile.gettempdir()} (set by TMPDIR)."
            ) from None
        self._cache.sweep(read_all=not (self.filters.since or self.filters.until), cutoff_s=cutoff_s)

    def _load(self, buckets: Sequence[Bucket]) -> None:
        self._entries = self._cache.profiles(buckets, self.config, self._builder)

    @property
    def folded_stems(self) -> list[str]:
        """The agent names, such as worker-*, that stand for many which differ only in an id."""
        return sorted({stem for entry in self._entries for stem in entry.bucket.stems})

    @property
    def has_binned_percentiles(self) -> bool:
        """Whether those of edges and agents come from the rollups' bins, and so are approximate."""
        return has_binned_percentiles(self._entries, self.filters)

    def _period_with_baselines(self, unread: list[StoredFile]) -> tuple[float, float] | None:
        """A task's baseline may have run outside the period. None if there is no more to read."""
        if not unread:
            return None
        with connect() as database:
            requests = read_files([entry.path("requests") for entry in self._entries])
            if not database.sql(f"FROM {requests} WHERE task IS NOT NULL LIMIT 1").fetchall():
                return None
            spans = select_spans(database, Bucket((Slice(tuple(unread)),)))
            [(first_s, last_s)] = database.sql(
                f"SELECT min(start_ns) / 1e9, max(start_ns) / 1e9 FROM ({spans}) WHERE variant IS NOT NULL"
            ).fetchall()
        since_s, until_s = self.filters.period_s
        return None if first_s is None else (min(since_s, first_s), max(until_s, last_s))

    def with_files(self, work: Callable[[list[StoredFile]], T]) -> T:
        """Do work on the span files as they are now. It is done again if compaction takes one away."""

        scratch, attempts = Path(self._scratch.name), itertools.count()

        def attempt(listed: list[StoredFile]) -> T:
            # Work that is slower than the compactions beside it would otherwise never end.
            files = safe_from_compaction(listed, scratch / "copies") if next(attempts) else listed
            return work(without_pruned(files, Store(scratch / "survivors")))

        with self._scratch_lock:
            return with_files(self.stores, attempt)

    def new_views(self) -> Schema:
        """The views, in a database that nothing else uses."""
        return filtered(rows_of(self._entries, self.filters), self.filters, name="main")

    def narrowed(self, **filters: Any) -> Self:
        """The same traces with these filters replaced. A period that reaches outside this one is read anew."""
        other = copy.copy(self)
        other.filters = replace(self.filters, **filters)
        (since, until), (new_since, new_until) = self.filters.period_s, other.filters.period_s
        if new_since < since or new_until > until:
            other._build()
        if (new_since, new_until) != (since, until):
            other._open_rows()
        other._open_views()
        return other

    def recent(self, calls: int) -> Self:
        """At least the latest requests that have this many calls, and no bucket that is older than they are."""
        since_us = self.value(_RECENT_SINCE, calls=calls) if len(self._entries) > 1 else None
        if since_us is None or since_us <= 0:
            return self
        other = copy.copy(self)
        other._entries = [entry for entry in self._entries if entry.bucket.last_s >= since_us // 10**6]
        other.filters = replace(
            self.filters, since=datetime.fromtimestamp(0, UTC) + timedelta(microseconds=since_us)
        )
        other._open_rows()
        other._open_views()
        return other

    def require_requests(self) -> None:
        """Raise an error that says what to do next, if there is nothing to report on."""
        if not self.value("SELECT count(*) FROM requests"):
            raise TollgraphError(why_empty(self))

    def question(self) -> Question:
        """For anything that takes several steps: `with profile.question() as question:`."""
        return Question(self._views)

    def rows(self, query: str, /, **values: Any) -> list[Row]:
        """A question of one step, as `row` and `value` are."""
        with self.question() as question:
            return question.rows(query, **values)

    def row(self, query: str, /, **values: Any) -> Row:
        return self.rows(query, **values)[0]

    def value(self, query: str, /, **values: Any) -> Any:
        with self.question() as question:
            return question.value(query, **values)


def once_per_profile(answer: Callable[[Profile], T]) -> Callable[[Profile], T]:
    """For what a report, its advice and its page all need. A profile never changes, and each caller gets a copy."""

    @functools.wraps(answer)
    def remembered(profile: Profile) -> T:
        if answer not in profile.remembered:
            profile.remembered[answer] = answer(profile)
        known: T = profile.remembered[answer]
        return copy.deepcopy(known)

    return remembered
