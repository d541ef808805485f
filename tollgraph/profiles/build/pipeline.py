"""Profiles one bucket: the unit of work that one machine runs in turn and a cluster runs side by side."""

import functools
import importlib.metadata
from collections.abc import Sequence
from pathlib import Path

from tollgraph.config.schema import Config
from tollgraph.model.edge import Edge
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.buckets import Bucket
from tollgraph.profiles.engine import (
    Connection,
    connect,
    filled,
    is_small,
    json_pointer,
    literal,
    run,
    sql,
    table_if,
    text_table,
    write_file,
)
from tollgraph.profiles.memory import limit_for_building
from tollgraph.profiles.rates import add_prices
from tollgraph.profiles.views import STORED, write_rollups

_STEPS = sorted(file.stem for file in Path(__file__).parent.glob("*.sql"))
_FOLD_NAMES = """
    INSERT INTO agent_alias
    SELECT name, name_stem(name)
    FROM (SELECT name FROM bucket WHERE names_an_agent(role) UNION SELECT caller FROM bucket)
    ANTI JOIN agent_alias USING (name)
    WHERE name_stem(name) IN (FROM folded)
"""
_PROFILED_BY = ("discount", "models", "aliases", "edges", "classes")


@functools.cache
def _code() -> str:
    versions = [importlib.metadata.version(name) for name in ("tollgraph", "genai-prices", "duckdb")]
    shared = [sql(f"profiles/{name}") for name in ("macros", "names", "rates", "priced", "rows", "rollups")]
    return repr([versions, shared, [_step(name) for name in _STEPS]])


def _step(name: str) -> str:
    return sql(f"profiles/build/{name}")


def rules(config: Config) -> str:
    """Everything other than spans that a profile depends on."""
    return repr([_code(), [getattr(config, name) for name in _PROFILED_BY], _auxiliary(config)])


def _auxiliary(config: Config) -> list[list[str]]:
    return [[name] for name, agent in config.agents.items() if agent.auxiliary]


def _load_config(connection: Connection, config: Config) -> None:
    text_table(connection, "agent_alias", ["name", "agent"], list(config.aliases.agents.items()))
    text_table(connection, "auxiliary", ["agent"], _auxiliary(config))
    purposes = [[*Edge.parse(name), edge.purpose] for name, edge in config.edges.items()]
    text_table(connection, "edge_purpose", ["caller", "callee", "purpose"], purposes)
    class_rules = [
        [
            f"{position:06}",
            rule.name,
            rule.agent,
            rule.service,
            rule.attribute and json_pointer(rule.attribute),
            rule.equals,
        ]
        for position, rule in enumerate(config.classes)
    ]
    text_table(
        connection, "class_rule", ["position", "name", "agent", "service", "pointer", "equals"], class_rules
    )


def select_spans(connection: Connection, bucket: Bucket) -> str:
    """A query for a bucket's stored rows. A column that an older file lacks reads as NULL."""
    from tollgraph.store.column_types import SQL_TYPES  # A cached report loads no span model.

    columns = ", ".join(f'"{name}" {kind}' for name, kind in SQL_TYPES.items())
    connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS no_spans ({columns})")
    selects = ["FROM no_spans"]
    for index, part in enumerate(bucket.slices):
        paths = ", ".join(literal(str(store.path(file))) for store, file in part.files)
        select = f"FROM read_parquet([{paths}], union_by_name = true, hive_partitioning = false)"
        if part.traces:
            text_table(connection, f"listed_{index}", ["trace"], [[str(trace)] for trace in part.traces])
            select += (
                f" {'SEMI' if part.only else 'ANTI'} JOIN listed_{index} ON hash(trace_id) = trace::UBIGINT"
            )
        if bucket.parts > 1:
            select += f" WHERE hash(trace_id) % {bucket.parts} = {bucket.part}"
        selects.append(select)
    return " UNION ALL BY NAME ".join(selects)


def run_models(
    connection: Connection, spans: str, config: Config, *, small: bool, stems: Sequence[str] = ()
) -> None:
    """`spans` is a query for whole traces. The agents' names that have one of the `stems` are folded into it."""
    _load_config(connection, config)
    connection.execute(f"CREATE TEMP VIEW bucket WITH (DEFER_BINDING) AS {spans}")
    if stems:
        text_table(connection, "folded", ["stem"], [[stem] for stem in stems])
        run(connection, sql("profiles/names") + _FOLD_NAMES)
    fragments = {**table_if(small), "04_tree": _step("04_tree")}
    for name in _STEPS:
        run(connection, filled(_step(name), fragments))
        if name == "08_call_facts":
            add_prices(connection, "attempt_fact", Pricer(config))


def build(bucket: Bucket, config: Config, folder: Path) -> None:
    """Write the bucket's rows into a folder, and its rollups unless they are quick to work out."""
    small = is_small(bucket.spans)
    with connect(for_small_data=small) as connection:
        if not small:
            limit_for_building(connection)
        run_models(connection, select_spans(connection, bucket), config, small=small, stems=bucket.stems)
        if not small:
            # Each thread would hold its own rows until they are written.
            connection.execute("SET threads = 1")
        for name, table in STORED.items():
            write_file(connection, f"FROM {table}", folder / f"{name}.parquet")
    if not small:
        write_rollups(folder)
