"""The profiles of a set of stores, merged and filtered, as DuckDB views."""

import copy
import functools
import itertools
import tempfile
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import duckdb

from tollgraph.config.schema import Config
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.buckets import Bucket, Slice, plan
from tollgraph.profiles.build.pipeline import RESULTS, select_spans
from tollgraph.profiles.cache import Builder, Cache, build_here
from tollgraph.profiles.empty_message import why_empty
from tollgraph.profiles.engine import Connection, connect, is_small, literal, sql
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.question import Question, Row
from tollgraph.store.compaction import safe_from_compaction
from tollgraph.store.retention import without_pruned
from tollgraph.store.store import Store
from tollgraph.store.trace_index import StoredFile, with_files

T = TypeVar("T")
_UNFILTERED = ("requests", "handoffs", "calls")


class Profile:
    """Views: requests, handoffs, runs, calls, deliveries, edges, agents, span_counts.

    The all_* views add the baselines that the filters let through. The any_* views are not filtered, for what a
    filter must not change: the baselines that a request pairs with, and the pace of the traffic.
    """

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
        self._open()

    def _open(self) -> None:
        self._database = self.new_database(for_small_data=self._is_small)
        self.remembered: dict[Callable[..., Any], Any] = {}

    def _build(self) -> None:
        def profile(files: list[StoredFile]) -> None:
            buckets = plan(files, *self.filters.period_s) or [Bucket(())]
            self._load(buckets)
            read = {file.name for bucket in buckets for _, file in bucket.files}
            if wider_s := self._period_with_baselines([each for each in files if each[1].name not in read]):
                self._load(plan(files, *wider_s))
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
        self._folders = self._cache.profiles(buckets, self.config, self._builder)
        self._is_small = is_small(sum(bucket.spans for bucket in buckets))

    def _period_with_baselines(self, unread: list[StoredFile]) -> tuple[float, float] | None:
        """A task's baseline may have run outside the period. None if there is no more to read."""
        if not unread:
            return None
        with connect() as database:
            if not database.sql(f"FROM {self._table('requests')} WHERE task IS NOT NULL LIMIT 1").fetchall():
                return None
            spans = select_spans(database, Bucket((Slice(tuple(unread)),)))
            [(first_s, last_s)] = database.sql(
                f"SELECT min(start_ns) / 1e9, max(start_ns) / 1e9 FROM ({spans}) WHERE variant IS NOT NULL"
            ).fetchall()
        since_s, until_s = self.filters.period_s
        return None if first_s is None else (min(since_s, first_s), max(until_s, last_s))

    def _table(self, view: str) -> str:
        paths = ", ".join(literal(str(folder / f"{view}.parquet")) for folder in self._folders)
        return f"read_parquet([{paths}], hive_partitioning = false)"

    def with_files(self, work: Callable[[list[StoredFile]], T]) -> T:
        """Do work on the span files as they are now. It is done again if compaction takes one away."""

        scratch, attempts = Path(self._scratch.name), itertools.count()

        def attempt(listed: list[StoredFile]) -> T:
            # Work that is slower than the compactions beside it would otherwise never end.
            files = safe_from_compaction(listed, scratch / "copies") if next(attempts) else listed
            return work(without_pruned(files, Store(scratch / "survivors")))

        with self._scratch_lock:
            return with_files(self.stores, attempt)

    def new_database(self, *, for_small_data: bool = False) -> Connection:
        """The views, in a database that nothing else uses."""
        database = connect(for_small_data=for_small_data)
        # A query on a table is planned sooner than one on files.
        kind = "TABLE" if for_small_data else "VIEW"
        for view in RESULTS:
            table = self._table(view)
            if view == "span_counts":
                days = self.filters.during("day_ns", "day_ns + 86_399_999_999_999")
                database.execute(f"CREATE VIEW span_counts AS FROM {table} WHERE {days}")
            else:
                conditions = self.filters.conditions("start_ns" if view == "requests" else "request_start_ns")
                in_view = f"{conditions['in_scope']} AND {conditions['in_class']}"
                database.execute(f"CREATE {kind} all_{view} AS FROM {table} WHERE {in_view}")
                if view in _UNFILTERED:
                    flags = ", ".join(f"({test}) IS TRUE AS {name}" for name, test in conditions.items())
                    database.execute(f"CREATE VIEW any_{view} AS SELECT *, {flags} FROM {table}")
        database.execute(f"CREATE MACRO wants_baseline() AS {self.filters.variant == BASELINE_VARIANT}")
        database.execute(sql("profiles/views"))
        return database

    def narrowed(self, **filters: Any) -> Self:
        """The same traces with these filters replaced. A period that reaches outside this one is read anew."""
        other = copy.copy(self)
        other.filters = replace(self.filters, **filters)
        (since, until), (new_since, new_until) = self.filters.period_s, other.filters.period_s
        if new_since < since or new_until > until:
            other._build()
        other._open()
        return other

    def require_requests(self) -> None:
        """Raise an error that says what to do next, if there is nothing to report on."""
        if not self.value("SELECT count(*) FROM requests"):
            raise TollgraphError(why_empty(self))

    def question(self) -> Question:
        """For anything that takes several steps: `with profile.question() as question:`."""
        return Question(self._database)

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
