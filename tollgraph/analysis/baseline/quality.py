"""Pass rates, cost per solved task, the frontier and the oracle router. scoreboard.py works them out."""

from tollgraph.analysis.results import Number, Result
from tollgraph.analysis.statistics.intervals import Interval


class Score(Result):
    """Over the tasks that have an outcome. With none solved, cost per solved task does not exist."""

    tasks: int
    pass_rate: Interval
    cost_per_task_usd: Number | None
    cost_per_solved_usd: Number | None


class Quality(Result):
    variant: Score | None
    baseline: Score | None
    pass_rate_change: Interval | None


class Point(Score):
    name: str
    dominated_by: list[str]


class Oracle(Score):
    """For each task, the variant that solved it most often, and the cheapest of those. No router does better."""

    picks: dict[str, int]
