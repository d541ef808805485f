"""How input grows along the commonest paths."""

import itertools
import statistics

from tollgraph.analysis.content.results import Growth, GrowthStep, Origins
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Question, Row

_PATHS = 3
# Each step must add this share of the mean rise, so that one jump is not taken for steady growth.
_STEADY = 0.25
# A straight line must explain this share of the sizes' variance.
_CLOSE_FIT = 0.95


def _rises_steadily(sizes: list[float]) -> bool:
    rises = [later - earlier for earlier, later in itertools.pairwise(sizes)]
    if min(rises) <= 0 or min(rises) < _STEADY * statistics.fmean(rises):
        return False
    return statistics.correlation(range(len(sizes)), sizes) ** 2 >= _CLOSE_FIT


def is_quadratic(steps: list[GrowthStep]) -> bool:
    """Whether the inputs lie on a rising line, so that their total grows with the square of the depth."""
    sizes = [step.input_tokens for step in steps]
    if len(sizes) < 3 or sizes[-1] < 2 * sizes[0] or not _rises_steadily(sizes):
        return False
    if len(sizes) > 3:
        return True
    # Three sizes can line up by chance, so the rise must be seen to be upstream output.
    upstream = [step.origins.upstream for step in steps if step.origins]
    return len(upstream) == 3 and _rises_steadily(upstream) and 2 * upstream[-1] >= sizes[-1] - sizes[0]


def _step(row: Row, shares: Row | None) -> GrowthStep:
    tokens = shares and {name: shares[name] * row["input_tokens"] for name in Origins.model_fields}
    return GrowthStep(**row, origins=Origins(**tokens) if tokens else None)


def growth(question: Question, *, is_measured: bool) -> list[Growth]:
    """If prompt origins were measured, `question` must have the view `first_prompt`."""
    paths = []
    found = question.rows(sql("analysis/content/growth"), paths=_PATHS)
    for (whole_path, requests), rows in itertools.groupby(
        found, key=lambda row: (row["whole_path"], row["requests"])
    ):
        query = sql("analysis/content/growth_origins")
        shares = (
            {row["path"]: row for row in question.rows(query, whole_path=whole_path)} if is_measured else {}
        )
        steps = [_step(row, shares.get(row["path"])) for row in rows]
        if len(steps) > 1:
            paths.append(Growth(steps=steps, requests=requests, quadratic=is_quadratic(steps)))
    return paths
