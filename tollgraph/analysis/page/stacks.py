"""The bill by path: as flat stacks, and as the tree that a flame graph shows."""

from collections import defaultdict
from typing import Any

from tollgraph.analysis.page.trimmed_graph import Measure
from tollgraph.analysis.results import Causes, Figures, Result
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES
from tollgraph.profiles.profile import Profile

MOST_FRAMES = 80
MOST_DEPTH = 10
_AMOUNTS = {"cost": "cost_usd", "tokens": "input_tokens + output_tokens", "calls": "calls"}
_PATHS = f"SELECT path_agents(path) AS agents, {FIGURES}, {CAUSE_SUMS} FROM runs GROUP BY path"


class Stack(Figures):
    """The calls made at the end of one path."""

    agents: list[str]


class Frame(Figures):
    """One agent on a path. The figures include everything further down; `causes` do too."""

    agent: str
    causes: Causes
    children: list["Frame"]


class Flame(Result):
    roots: list[Frame]
    folded_paths: int  # too small or too deep to draw; their cost stays in the frame above


def stacks(profile: Profile) -> list[Stack]:
    return [Stack(**row) for row in profile.rows(f"{_PATHS} ORDER BY path")]


def flame(profile: Profile, measure: Measure) -> Flame:
    # A prefix holds at least as much as any that extends it, so the largest ones form a tree.
    rows = profile.rows(f"""
        FROM (
            SELECT agents[:depth] AS prefix, count(*) FILTER (depth = len(agents)) AS ends_here,
                   {FIGURES}, {CAUSE_SUMS}
            FROM (SELECT *, unnest(generate_series(1, least(len(agents), {MOST_DEPTH}))) AS depth FROM ({_PATHS}))
            GROUP BY prefix
        )
        WHERE {_AMOUNTS[measure]} > 0
        ORDER BY {_AMOUNTS[measure]} DESC, len(prefix), prefix
        LIMIT {MOST_FRAMES}
    """)
    below: dict[tuple[str, ...], list[dict[str, Any]]] = defaultdict(list)
    for row in rows:
        below[tuple(row["prefix"][:-1])].append(row)

    def frames(prefix: tuple[str, ...]) -> list[Frame]:
        return [
            Frame(**row, agent=row["prefix"][-1], causes=Causes.of(row), children=frames((*row["prefix"],)))
            for row in below[prefix]
        ]

    paths = profile.value("SELECT count(DISTINCT path) FROM runs")
    return Flame(roots=frames(()), folded_paths=paths - sum(row["ends_here"] for row in rows))
