"""The two layers of views over cached buckets: their rows and rollups, and what the filters let through."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Protocol

from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.profiles.engine import Connection, connect, read_files, table_if, write_file
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.schemas import Definition, Schema, definitions_in

# A cached file → the table that the build leaves for it.
STORED = {
    "requests": "out_request",
    "handoffs": "out_handoff",
    "calls": "out_call",
    "tool_uses": "out_tool_use",
    "deliveries": "out_delivery",
    "span_counts": "out_span_count",
}
# A filtered view → the view of rows.sql that it filters.
_ROWS = {
    "requests": "every_request",
    "handoffs": "every_handoff",
    "calls": "every_call",
    "pieces": "every_piece",
    "tool_uses": "every_tool_use",
    "deliveries": "every_delivery",
    "content_parts": "every_content_part",
    "fees": "every_fee",
}
ROLLUPS = [name for name in definitions_in("profiles/rollups") if name.endswith("_rollup")]
_BINNED = "spread_rollup"
# Up to here, percentiles are worked out from every row.
EXACT_SPANS = 250_000

Files = Callable[[str], Path]  # one bucket's, by name


class Cached(Protocol):
    """A bucket in the cache."""

    @property
    def spans(self) -> int: ...

    def path(self, name: str) -> Path: ...

    def has_rollups_for(self, filters: Filters) -> bool: ...


def _stored(name: str, files: Sequence[Files]) -> str:
    return f"CREATE VIEW stored_{name} AS FROM {read_files([path_of(name) for path_of in files])}"


def _rows(
    database: Connection,
    files: Sequence[Files],
    filters: Filters,
    *,
    is_small: bool = False,
    in_bins: bool = False,
    replaced: dict[str, Definition] | None = None,
) -> Schema:
    definitions: dict[str, Definition] = {
        **{f"stored_{name}": functools.partial(_stored, name, files) for name in STORED},
        **definitions_in("profiles/rows"),
        **definitions_in("profiles/rollups"),
        **(replaced or {}),
    }
    fragments = {
        **table_if(is_small),
        "in_time": filters.during("request_start_ns"),
        "in_bins": str(in_bins),
    }
    return Schema(database, definitions, fragments, is_shared=is_small)


def has_binned_percentiles(buckets: Sequence[Cached], filters: Filters) -> bool:
    spans = sum(bucket.spans for bucket in buckets)
    return spans > EXACT_SPANS and any(bucket.has_rollups_for(filters) for bucket in buckets)


def rows_of(buckets: Sequence[Cached], filters: Filters, *, is_small: bool = False) -> Schema:
    """In a new database. Rollups are read where the cache has them, and worked out for the other buckets."""
    database = connect(for_small_data=is_small)
    rolled_up = [bucket for bucket in buckets if bucket.has_rollups_for(filters)]
    others = [bucket for bucket in buckets if not bucket.has_rollups_for(filters)]
    rest = _rows(database, [bucket.path for bucket in others], filters) if rolled_up and others else None

    def merged(name: str) -> str:
        query = f"FROM {read_files([bucket.path(name) for bucket in rolled_up])}"
        if rest:
            rest.create(name)
            query += f" UNION ALL BY NAME FROM {rest.name}.{name}"
        return f"CREATE TABLE {name} AS {query}"

    read = [name for name in ROLLUPS if name != _BINNED or has_binned_percentiles(buckets, filters)]
    replaced: dict[str, Definition] = {name: functools.partial(merged, name) for name in read if rolled_up}
    return _rows(database, [bucket.path for bucket in buckets], filters, is_small=is_small, replaced=replaced)


def write_rollups(folder: Path) -> None:
    with connect() as database:
        rows = _rows(database, [lambda name: folder / f"{name}.parquet"], Filters(), in_bins=True)
        for name in ROLLUPS:
            rows.create(name)
            write_file(database, f"FROM {rows.name}.{name}", folder / f"{name}.parquet")


def filtered(rows: Schema, filters: Filters, name: str | None = None) -> Schema:
    """The views of views.sql, and for each kind of row:

    calls, …      those in the bill
    all_calls, …  those, and the baselines that the filters let through
    any_calls, …  every one, with the filters' conditions as columns. These are for what a filter must not change:
                  the baselines that a request pairs with, and the pace of the traffic.
    call_sums, …  the rollups of those in the bill
    """
    definitions = dict(definitions_in("profiles/views"))
    # Copying the few rows of one class takes less time than planning its views in every query.
    kind = rows.fragments["table_if_small"] if filters.request_class else "VIEW"
    for view, source in _ROWS.items():
        definitions[view] = f"CREATE {kind} {view} AS FROM {source} WHERE {{in_view}} AND in_bill(variant)"
        definitions[f"all_{view}"] = f"CREATE VIEW all_{view} AS FROM {source} WHERE {{in_view}}"
        definitions[f"any_{view}"] = f"CREATE VIEW any_{view} AS SELECT *, {{flags}} FROM {source}"
    for rollup in ROLLUPS:
        view = rollup.replace("_rollup", "_sums")
        definitions[view] = f"CREATE VIEW {view} AS FROM {rollup} WHERE {{has_labels}} AND in_bill(variant)"
    dated, undated = filters.conditions("request_start_ns"), filters.conditions(None)
    fragments = {
        "in_view": f"{dated['in_scope']} AND {dated['in_class']}",
        "has_labels": f"{undated['in_scope']} AND {undated['in_class']}",
        "flags": ", ".join(f"({test}) IS TRUE AS {flag}" for flag, test in dated.items()),
        "in_days": filters.during("day_ns", "day_ns + 86_399_999_999_999"),
        "kind_of_rows": kind,
        "wants_baseline": str(filters.variant == BASELINE_VARIANT),
    }
    return Schema(rows.database, definitions, fragments, built_on=rows, name=name, is_shared=rows.is_shared)
