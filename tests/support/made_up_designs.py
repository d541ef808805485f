"""A bench for the search whose true scores and costs are known."""

import math
import random
from collections import Counter
from dataclasses import dataclass, field
from typing import NamedTuple

from tollgraph.experiments.search.bench import TODAY, CannotRun, Goal, Option, OutOfMoney, Run
from tollgraph.experiments.search.cheapest import find_cheapest
from tollgraph.experiments.search.sizes import split


class Effect(NamedTuple):
    cost: float  # multiplies the cost of a run, which is $1 today
    loses: float = 0  # the share of tasks that it fails
    seconds: float = 0
    is_refused: bool = False


@dataclass
class MadeUp:
    """Today's design passes every task in one second. Options are written "slot=name"."""

    effects: dict[str, Effect]
    seed: int = 0
    cap_usd: float = math.inf
    runs: dict = field(default_factory=dict)
    spent_usd: float = 0

    def _effects(self, design):
        return {name: self.effects[name] for name in names(design)}

    def forecast(self, design):
        return 1 - math.prod(effect.cost for effect in self._effects(design).values())

    def fails(self, design, task):
        effects = self._effects(design).items()
        return any(random.Random(f"{self.seed} {name} {task}").random() < one.loses for name, one in effects)

    def _run(self, design, task):
        if (design, task) not in self.runs:
            effects, cost = self._effects(design).values(), 1 - self.forecast(design)
            if any(effect.is_refused for effect in effects):
                raise CannotRun("refused")
            if self.spent_usd + cost > self.cap_usd:
                raise OutOfMoney
            self.spent_usd += cost
            seconds = 1 + sum(effect.seconds for effect in effects)
            self.runs[design, task] = Run(float(not self.fails(design, task)), cost, seconds)
        return self.runs[design, task]

    def measure(self, design, tasks):
        return [(self._run(TODAY, task), self._run(design, task)) for task in tasks]

    def search(self, tasks=300, margin=0.05, max_latency_s=None):
        goal = Goal(margin, self.cap_usd, max_latency_s)
        options = [Option(*name.split("=")) for name in self.effects]
        return find_cheapest(self, options, split(tasks, goal, pair_usd=1.5), goal)

    def runs_by_design(self):
        return Counter(names(design) for design, _ in self.runs)


def names(design):
    return tuple(sorted("=".join(option) for option in design))
