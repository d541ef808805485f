"""How input grows along the commonest paths."""

import itertools
from typing import Any

from tollgraph.analysis.content.results import Growth, Origins, Step
from tollgraph.profiles.profile import Profile

_PATHS = 3
# Each step must add this share of the mean rise, so that one jump is not taken for steady growth.
_STEADY = 0.25

# The commonest paths that end somewhere and are no part of a longer one that is as common.
_COMMONEST = f"""
    WITH counted AS MATERIALIZED (
        SELECT path, count(DISTINCT request_key) AS requests, max(first_input_tokens) AS largest
        FROM runs
        WHERE kind <> 'return' AND NOT incomplete AND first_input_tokens IS NOT NULL AND depth BETWEEN 2 AND 64
        GROUP BY path
        ORDER BY requests DESC, length(path), path
        LIMIT 1000
    )
    SELECT path, requests
    FROM counted c
    WHERE NOT EXISTS (FROM counted d WHERE starts_with(d.path, c.path || chr(31)) AND 2 * d.requests >= c.requests)
    ORDER BY requests DESC, len(string_split(path, chr(31))) DESC, largest DESC, path
    LIMIT {_PATHS}
"""


def _steps_query(measured: bool) -> str:
    """The runs along each path, in the requests that went the whole way."""
    origins = "".join(
        f", avg(first_input_tokens) * ratio(sum(first_input_tokens * o.{origin}), "
        f"sum(first_input_tokens) FILTER (o.{origin} IS NOT NULL)) AS {origin}"
        for origin in Origins.model_fields
    )
    return f"""
        WITH chosen AS MATERIALIZED ({_COMMONEST}), travelled AS (
            SELECT DISTINCT request_key, path AS whole_path, requests FROM runs JOIN chosen USING (path)
            WHERE kind <> 'return' AND NOT incomplete AND first_input_tokens IS NOT NULL
        )
        SELECT whole_path, requests, agent, avg(first_input_tokens) AS input_tokens {origins * measured}
        FROM runs r
        JOIN travelled USING (request_key)
        {"LEFT JOIN _flow_opening o USING (run_key)" * measured}
        WHERE kind <> 'return' AND first_input_tokens IS NOT NULL
          AND starts_with(whole_path || chr(31), r.path || chr(31))
        GROUP BY whole_path, requests, r.path, agent
        ORDER BY requests DESC, count(*) OVER (PARTITION BY whole_path) DESC, whole_path, length(r.path)
    """


def _rises_steadily(sizes: list[float]) -> bool:
    rises = [later - earlier for earlier, later in itertools.pairwise(sizes)]
    return min(rises) > 0 and min(rises) >= _STEADY * sum(rises) / len(rises)


def is_quadratic(steps: list[Step]) -> bool:
    """Three sizes can rise by chance, so with only three the rise must be seen to be upstream output."""
    if len(steps) < 3 or steps[-1].input_tokens < 2 * steps[0].input_tokens:
        return False
    upstream = [step.origins.upstream for step in steps if step.origins]
    if len(upstream) == len(steps) and _rises_steadily(upstream):
        return 2 * upstream[-1] >= steps[-1].input_tokens - steps[0].input_tokens
    return len(steps) > 3 and _rises_steadily([step.input_tokens for step in steps])


def _step(row: dict[str, Any]) -> Step:
    return Step(**row, origins=None if row.get("other") is None else Origins(**row))


def growth(profile: Profile, measured: bool) -> list[Growth]:
    paths = []
    for (_, requests), rows in itertools.groupby(
        profile.rows(_steps_query(measured)), key=lambda row: (row["whole_path"], row["requests"])
    ):
        if len(steps := [_step(row) for row in rows]) > 1:
            paths.append(Growth(steps=steps, requests=requests, quadratic=is_quadratic(steps)))
    return paths
