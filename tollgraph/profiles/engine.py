"""DuckDB connections, and the SQL files that run on them."""

import functools
import json
import os
import re
import tempfile
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import duckdb

from tollgraph.model.causes import CAUSES, FAN_OUT_AGENTS
from tollgraph.model.content import HOSTED_TOOLS, START_CHARS
from tollgraph.model.conventions import CODING_AGENTS, TIERS
from tollgraph.model.runaways import MIN_REPEATS
from tollgraph.model.units import COMMON, RARE, UNITS, billed_quantities
from tollgraph.profiles.memory import execute
from tollgraph.store.best_copy import BEST_COPY_FIRST

Connection = duckdb.DuckDBPyConnection

# Up to here, planning a query takes longer than running it.
SMALL_SPANS = 10_000
_CHEAP_OPTIMIZERS = {"filter_pushdown", "unused_columns"}
_CONDITIONAL = re.compile(r"^-- IF EXISTS (\(.*?\))$(.*?)^-- END IF$", re.MULTILINE | re.DOTALL)
_PARQUET = "(COMPRESSION zstd, PARQUET_VERSION v2, WRITE_BLOOM_FILTER false, ROW_GROUP_SIZE 61440)"

COUNTS = (
    "calls", "input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens", "reasoning_tokens",
    "unpriced_calls", "uncertain_calls", "calls_without_usage", "calls_without_output",
    "failed_attempts",
)  # fmt: skip


def _usd_sum(column: str) -> str:
    # Rows with no calls cost 0, and must not turn a sum of unknown costs into 0.
    known = f"sum(if(calls + unpriced_calls > 0 OR {column} > 0, {column}, NULL))"
    return f"known_usd({known}, coalesce(sum(calls + unpriced_calls), 0)) AS {column}"


FIGURES = ", ".join([*(f"coalesce(sum({name}), 0) AS {name}" for name in COUNTS), _usd_sum("cost_usd")])
CAUSE_SUMS = ", ".join(_usd_sum(f"{cause}_usd") for cause in CAUSES)

# What a request, or a run, keeps of its calls.
_CALL_SUMS = ", ".join(
    [
        *(f"coalesce(sum({name}), 0)::BIGINT AS {name}" for name in COUNTS),
        *(f"usd(sum({name}_usd)) AS {name}_usd" for name in ("cost", *CAUSES)),
        *(
            f"count(*) FILTER (tier_rank = {rank} AND NOT failed) AS {name}_calls"
            for rank, name in enumerate(TIERS, 1)
        ),
        "bool_or(payload_is_bound AND payload_usd > 0) AS payload_is_bound",
    ]
)

_RARE_COLUMNS = {name: unit.column for name, unit in RARE.items() if unit.column}


def _room_for_rare_unit() -> str:
    """The most that the map entry `u` can be: the smallest of the common counts that it is part of."""
    by_wholes = defaultdict(list)
    for name, unit in RARE.items():
        if wholes := ", ".join(f"{whole}_tokens" for whole in unit.part_of if whole in COMMON):
            by_wholes[wholes].append(name)
    cases = (
        f"WHEN list_contains({names}, u.key) THEN least({wholes})" for wholes, names in by_wholes.items()
    )
    return f"CASE {' '.join(cases)} END"


# What SQL files may write in braces, so that no list of columns is kept in two places.
_FRAGMENTS = {
    "figures": FIGURES,
    "causes": CAUSE_SUMS,
    # Patterns for COLUMNS(…), which match those names and no other.
    "counts": f"^({'|'.join(COUNTS)}|(fast|mid|frontier)_calls)$",
    "money": f"^(cost|{'|'.join(CAUSES)})_usd$",
    "call_sums": _CALL_SUMS,
    "labels": "class, variant, service, release",
    "fan_out_agents": str(FAN_OUT_AGENTS),
    "min_repeats": str(MIN_REPEATS),
    "whole_call_causes": ", ".join(
        f"if(cause = '{name}' OR cost_usd IS NULL, cost_usd, usd(0)) AS {name}_usd"
        for name, cause in CAUSES.items()
        if cause.takes_whole_calls
    ),
    "rare_unit_columns": ", ".join(_RARE_COLUMNS.values()),
    "rare_unit_map": ", ".join(f"'{name}': {column}" for name, column in _RARE_COLUMNS.items()),
    "room_for_rare_unit": _room_for_rare_unit(),
    "unit_lines": ", ".join(
        str((name, *line)) for name in UNITS for line in billed_quantities({name: 1}).items()
    ),
    "start_chars": str(START_CHARS),
    "hosted_tools": str(list(HOSTED_TOOLS)),
    "coding_agents": str(list(CODING_AGENTS)),
    "best_copy_first": ", ".join(BEST_COPY_FIRST.values()),
}


@functools.cache
def sql(path: str) -> str:
    """A SQL file's text, by its path in the package: `sql("analysis/bill/footprint")`."""
    text = (Path(__file__).parents[1] / f"{path}.sql").read_text(encoding="utf-8")
    return filled(text, _FRAGMENTS)


def filled(text: str, fragments: Mapping[str, str]) -> str:
    """Puts each fragment where the text names it in braces."""
    text = re.sub(r"\{(\w+)\}", lambda found: fragments.get(found[1], found[0]), text)
    # A view is planned whenever it is used, so planning it when it is created only costs time.
    return re.sub(r"(?m)^(CREATE [A-Z ]*VIEW \S+) AS\b", r"\1 WITH (DEFER_BINDING) AS", text)


def table_if(is_small: bool) -> dict[str, str]:
    """A query on a table is planned sooner than one on a view, but the table takes memory."""
    return {"table_if_small": "TABLE" if is_small else "VIEW"}


@functools.lru_cache(maxsize=1_024)
def _parsed(script: str) -> list[duckdb.Statement]:
    return []  # until `run` has a connection to parse it with


def run(connection: Connection, script: str, /, **values: Any) -> Connection:
    """The script names values as `$name`.

    What lies between the lines `-- IF EXISTS (QUERY)` and `-- END IF` runs only if the query has a row. That spares
    planning what most data does not need.
    """
    start, *rest = _CONDITIONAL.split(script)
    _run_all(connection, start, values)
    for condition, body, after in zip(rest[::3], rest[1::3], rest[2::3], strict=True):
        if _run_all(connection, f"SELECT EXISTS {condition}", values).fetchall()[0][0]:
            _run_all(connection, body, values)
        _run_all(connection, after, values)
    return connection


def _run_all(connection: Connection, script: str, values: Mapping[str, Any]) -> Connection:
    """Parses each script once in a process, since that can take as long as running it."""
    if not (statements := _parsed(script)):
        statements[:] = connection.extract_statements(script)
    for statement in statements:
        execute(connection, statement, {name: values[name] for name in statement.named_parameters})
    return connection


def is_small(spans: int) -> bool:
    return spans <= SMALL_SPANS


def _new_database(**settings: Any) -> Connection:
    database = duckdb.connect(
        config={
            "autoinstall_known_extensions": False,
            "preserve_insertion_order": False,
            "temp_directory": f"{tempfile.gettempdir()}/tollgraph-spill-{uuid.uuid4().hex}",
            **settings,
        }
    )
    database.execute("SET enable_progress_bar = false")
    return run(database, sql("profiles/macros"))


@functools.cache
def _shared_database(_process: int) -> Connection:
    """A forked process gets its own. It keeps nothing of the files that it reads, since it lasts."""
    database = _new_database(threads=1, enable_external_file_cache=False)
    names = database.execute("SELECT name FROM duckdb_optimizers()").fetchall()
    too_dear = ",".join(name for (name,) in names if name not in _CHEAP_OPTIMIZERS)
    return database.execute(f"SET disabled_optimizers = '{too_dear}'")


def connect(*, for_small_data: bool = False) -> Connection:
    """Starting a database takes longer than most work on small data, so all such work shares one.

    What it creates there must be TEMP, or in a `Schema`.
    """
    if not for_small_data:
        return _new_database().execute("SET GLOBAL parquet_metadata_cache = true")
    try:
        _shared_database(os.getpid()).cursor().execute("SELECT 1").fetchall()
    except duckdb.FatalException:  # An internal error has left it unusable.
        _shared_database.cache_clear()
    return _shared_database(os.getpid()).cursor()


def text_table(
    connection: Connection, name: str, columns: Sequence[str], rows: Sequence[Sequence[Any]]
) -> None:
    """Make rows of text queryable, without their ever being part of a query's own text."""
    cells = ", ".join(f'cells[{place}] AS "{column}"' for place, column in enumerate(columns, 1))
    connection.execute(
        f"CREATE OR REPLACE TEMP TABLE {name} AS SELECT {cells} FROM unnest(from_json(?, '[[\"TEXT\"]]')) t(cells)",
        [json.dumps(list(rows))],
    )


def literal(text: str) -> str:
    """For the places where DuckDB takes no parameter."""
    return "'" + text.replace("'", "''").replace("\0", "") + "'"


def read_files(paths: Sequence[Path]) -> str:
    return f"read_parquet([{', '.join(literal(str(path)) for path in paths)}], hive_partitioning = false)"


def write_file(connection: Connection, query: str, path: Path) -> None:
    run(connection, f"COPY ({query}) TO {literal(str(path))} {_PARQUET}")


def json_pointer(key: str) -> str:
    return "/" + key.replace("~", "~0").replace("/", "~1")
