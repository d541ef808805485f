"""How tasks and dollars are shared between the search and the test, and when they are too few."""

import math
from typing import NamedTuple

from tollgraph.experiments import verdict
from tollgraph.experiments.search.bench import Goal
from tollgraph.experiments.search.evidence import LAST_BOUND

FEWEST_SEARCHED = 10
SEARCH_BUDGET = 0.5  # of the cap
_SEARCH_SHARE, _MOST_SEARCHED = 0.4, 200
# Of the difference between two designs' scores on a task, as measured on real model swaps.
_USUAL_DEVIATION = 0.4


class Split(NamedTuple):
    searched: range
    held_out: range


def fewest_held_out(margin: float) -> int:
    return verdict.fewest_tasks(margin, LAST_BOUND)


def usual_held_out(margin: float) -> int:
    """For four chances in five of confirming a design that is as good, but gets other tasks right."""
    return verdict.tasks_needed(0, _USUAL_DEVIATION**2, margin, LAST_BOUND) or 0


def tasks_for(held_out: int) -> int:
    return held_out + min(math.ceil(held_out * _SEARCH_SHARE / (1 - _SEARCH_SHARE)), _MOST_SEARCHED)


def fewest_tasks(margin: float) -> int:
    return FEWEST_SEARCHED + fewest_held_out(margin)


def split(tasks: int, goal: Goal, pair_usd: float) -> Split:
    """`pair_usd` is what a task costs under today's design and one other. Tasks must be in random order."""
    affordable = goal.max_cost_usd / pair_usd if pair_usd else math.inf
    usable = min(tasks, affordable)
    # Of the search's dollars, half are left for designs that drop out.
    share = min(_SEARCH_SHARE * tasks, SEARCH_BUDGET / 2 * affordable)
    searched = max(int(min(share, _MOST_SEARCHED, usable - fewest_held_out(goal.margin))), FEWEST_SEARCHED)
    return Split(range(searched), range(searched, int(usable)))
