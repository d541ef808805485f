"""The Parquet form of the span model."""

from collections.abc import Sequence
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from tollgraph.ingest.model import Span
from tollgraph.store.column_types import Id, column_types

_TYPES = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_(), Id: pa.uint64()}
# So many fit in the processor's cache.
_CACHED_SPANS = 128
# Sorting fewer saves next to no room, and loads Arrow's compute functions, which are slow to import.
_SORTED_FROM_SPANS = 100
# Nearly every value of these is new, so a dictionary would only add to them.
_ENCODINGS = {
    "span_id": "PLAIN",
    "parent_id": "PLAIN",
    "response_key": "PLAIN",
    "start_ns": "DELTA_BINARY_PACKED",
    "end_ns": "DELTA_BINARY_PACKED",
}


SCHEMA = pa.schema(column_types(_TYPES, pa.list_, pa.map_))


def to_table(spans: Sequence[Span]) -> pa.Table:
    if not spans:
        return SCHEMA.empty_table()
    arrays = [
        pa.array(values, field.type) if values else pa.nulls(len(spans), field.type)
        for values, field in zip(_columns(spans), SCHEMA, strict=True)
    ]
    return pa.Table.from_arrays(arrays, schema=SCHEMA)


def _columns(spans: Sequence[Span]) -> list[list[Any]]:
    """The values of each field. Most fields are unknown in every span, and their lists stay empty."""
    columns: list[list[Any]] = [[] for _ in SCHEMA]
    for start in range(0, len(spans), _CACHED_SPANS):
        some = spans[start : start + _CACHED_SPANS]
        unknown = (None,) * len(some)
        by_field = zip(*map(msgspec.structs.astuple, some), strict=True)
        for column, values in zip(columns, by_field, strict=True):
            if column or values != unknown:
                column += [None] * (start - len(column))
                column += values
    return columns


def to_parquet(table: pa.Table) -> bytes:
    """Sorted by trace, which is what makes ids and times compress."""
    empty = [name for name in table.column_names if 0 < table[name].null_count == len(table)]
    ordered = table.drop_columns(empty)
    if len(table) >= _SORTED_FROM_SPANS:
        ordered = ordered.sort_by([("trace_id", "ascending"), ("start_ns", "ascending")])
    columns = [(table if name in empty else ordered)[name] for name in table.column_names]
    sink = pa.BufferOutputStream()
    pq.write_table(
        pa.Table.from_arrays(columns, schema=table.schema),
        sink,
        compression="zstd",
        row_group_size=65_536,
        use_dictionary=[name for name in table.column_names if name not in _ENCODINGS],
        column_encoding=_ENCODINGS,
        write_statistics=True,
        write_page_checksum=True,  # for readers that fetch only some columns
        store_schema=False,
    )
    return bytes(sink.getvalue())
