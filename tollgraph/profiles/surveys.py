"""What planning must know of each pack of span files: its traces, and those of its agents' names that hold ids."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import duckdb

from tollgraph.profiles.engine import connect, filled, is_small, read_files, run, sql, write_file
from tollgraph.profiles.memory import limit_for_building
from tollgraph.store.trace_index import StoredFile, naming_damage, read_columns

SURVEY = "survey"
# Names that differ only in an id are folded into one, if there are more than this many.
MOST_NAMES_ALIKE = 1_000
_STRAYS = """
    WITH split AS (SELECT trace, max(pack) AS home FROM survey GROUP BY trace HAVING min(pack) < home)
    SELECT pack, home, list(trace ORDER BY trace), sum(spans)
    FROM survey
    JOIN split USING (trace)
    WHERE pack <> home
    GROUP BY pack, home
    ORDER BY pack, home
"""


class Strays(NamedTuple):
    """Traces that are in several packs go to the last of them. Packs go by their index, and traces by their hash."""

    origin: int
    home: int
    traces: list[int]
    spans: int


class Findings(NamedTuple):
    strays: list[Strays]
    stems: list[tuple[int, str]]  # each stem to fold, with each pack that has it


def survey_rules() -> str:
    return repr([duckdb.__version__, sql("profiles/names"), sql("profiles/survey"), MOST_NAMES_ALIKE])


def write_survey(pack: Sequence[StoredFile], path: Path) -> None:
    with connect(for_small_data=True) as connection, naming_damage(pack):
        run(connection, sql("profiles/names"))
        connection.register(
            "surveyed", read_columns(connection, pack, ["trace_id", "role", "name", "caller"])
        )
        write_file(connection, filled(sql("profiles/survey"), {"most": str(MOST_NAMES_ALIKE)}), path)


def read_surveys(paths: Sequence[Path], spans: int) -> Findings:
    with connect(for_small_data=is_small(spans)) as connection:
        if not is_small(spans):
            limit_for_building(connection)
        connection.execute(
            f"CREATE TEMP VIEW survey AS SELECT file_index AS pack, * FROM {read_files(paths)}"
        )
        stems = connection.execute(f"""
            SELECT unnest(list(DISTINCT pack)), stem
            FROM survey WHERE stem IS NOT NULL GROUP BY stem HAVING count(DISTINCT name) > {MOST_NAMES_ALIKE}
        """).fetchall()
        strays = run(connection, _STRAYS).fetchall() if len(paths) > 1 else []
    return Findings([Strays(*row) for row in strays], stems)
