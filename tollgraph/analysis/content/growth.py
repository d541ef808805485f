"""How input grows along the commonest paths."""

import itertools

from tollgraph.analysis.content.results import Growth, GrowthStep, Origins
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Question

_PATHS = 3
# Each step must add this share of the mean rise, so that one jump is not taken for steady growth.
_STEADY = 0.25


def _rises_steadily(sizes: list[float]) -> bool:
    rises = [later - earlier for earlier, later in itertools.pairwise(sizes)]
    return min(rises) > 0 and min(rises) >= _STEADY * sum(rises) / len(rises)


def is_quadratic(steps: list[GrowthStep]) -> bool:
    """Three sizes can rise by chance, so with only three the rise must be seen to be upstream output."""
    if len(steps) < 3 or steps[-1].input_tokens < 2 * steps[0].input_tokens:
        return False
    upstream = [step.origins.upstream for step in steps if step.origins]
    if len(upstream) == len(steps) and _rises_steadily(upstream):
        return 2 * upstream[-1] >= steps[-1].input_tokens - steps[0].input_tokens
    return len(steps) > 3 and _rises_steadily([step.input_tokens for step in steps])


def growth(question: Question) -> list[Growth]:
    """`question` must have the view `first_prompt`, which may be empty."""
    paths = []
    found = question.rows(sql("analysis/content/growth"), paths=_PATHS)
    for (_, requests), rows in itertools.groupby(found, key=lambda row: (row["whole_path"], row["requests"])):
        steps = [GrowthStep(**row, origins=None if row["other"] is None else Origins(**row)) for row in rows]
        if len(steps) > 1:
            paths.append(Growth(steps=steps, requests=requests, quadratic=is_quadratic(steps)))
    return paths
