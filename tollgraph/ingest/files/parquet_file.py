"""The rows of a Parquet file."""

from collections.abc import Iterator
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

MAGIC = b"PAR1"


def rows(file: BinaryIO, notes: Notes) -> Iterator[dict[str, Any]]:
    notes.unit = "row"
    try:
        parquet = pq.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False)
        if {"start_ns", "response_key"} <= set(parquet.schema_arrow.names):
            raise TollgraphError(f"{notes.name} is part of a tollgraph store. Name its store with --store.")
        for batch in parquet.iter_batches(batch_size=1024):
            plain = pa.RecordBatch.from_arrays(list(map(_plain, batch.columns)), batch.schema.names)
            for row in plain.to_pylist(maps_as_pydicts="lossy"):
                notes.line += 1
                yield row
    except (pa.ArrowException, OSError, ValueError):
        notes.recognised = True
        notes.broken = "this Parquet file is damaged or cut off"


def _plain(column: pa.Array) -> pa.Array:
    """Python's datetime cannot hold nanoseconds."""
    if pa.types.is_timestamp(column.type):
        return column.cast(pa.timestamp("ns", column.type.tz), safe=False).cast(pa.int64())
    return column.cast(pa.float64()) if pa.types.is_decimal(column.type) else column
