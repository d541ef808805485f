"""Keeps a database within a small share of memory, by having it spill to disk."""

import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import duckdb

Connection = duckdb.DuckDBPyConnection

_BUILDING_MIB = 320
_READING_MIB = 192
# A large store gets more, since spilling all of it would be slow.
_SPANS_PER_MIB = 100_000
_UNIT_MIB = {"MiB": 1, "GiB": 2**10, "TiB": 2**20, "PiB": 2**30}


def _limit_mib(connection: Connection) -> float:
    amount, unit = connection.execute("SELECT current_setting('memory_limit')").fetchall()[0][0].split()
    return float(amount) * _UNIT_MIB.get(unit, 0)


def _set_limit(connection: Connection, mib: float) -> bool:
    """It never exceeds DuckDB's own, which fits the machine. Returns whether there was room for this much."""
    connection.execute("RESET memory_limit")
    if has_room := mib < _limit_mib(connection):
        connection.execute(f"SET memory_limit = '{mib:.0f}MiB'")
    return has_room


def limit_for_building(connection: Connection) -> None:
    _set_limit(connection, _BUILDING_MIB)


def limit_for_reading(connection: Connection, spans: int, spill_to: Path) -> None:
    """The process may end with the database open, so it spills into a folder that is removed then."""
    connection.execute("SET temp_directory = ?", [str(spill_to / uuid.uuid4().hex)])
    _set_limit(connection, _READING_MIB + spans / _SPANS_PER_MIB)


def execute(connection: Connection, statement: duckdb.Statement, values: Mapping[str, Any]) -> None:
    """Not every step can spill. A statement that runs out of memory runs again with twice as much."""
    can_grow = True
    while True:
        try:
            connection.execute(statement, values)
            return
        except duckdb.OutOfMemoryException:
            if not can_grow:
                raise
            can_grow = _set_limit(connection, 2 * _limit_mib(connection))
