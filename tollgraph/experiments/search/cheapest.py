"""The whole search: a race on some tasks, and then a test on the rest."""

import functools
from collections.abc import Collection
from typing import NamedTuple

from tollgraph.experiments.search.bench import Bench, Goal, Option
from tollgraph.experiments.search.entrants import run_race
from tollgraph.experiments.search.held_out import Test, tests_of_finalists
from tollgraph.experiments.search.ledger import Ledger
from tollgraph.experiments.search.race import Race
from tollgraph.experiments.search.sizes import Split


class Search(NamedTuple):
    race: Race
    tests: list[Test]
    spent_usd: float

    @property
    def winner(self) -> Test | None:
        return next((test for test in reversed(self.tests) if test.ending == "holds"), None)


def find_cheapest(bench: Bench, options: Collection[Option], split: Split, goal: Goal) -> Search:
    ledger = Ledger(bench, goal)
    race = Race(ledger, split)
    run_race(race, options, functools.cache(bench.forecast))
    tests = list(tests_of_finalists(ledger, race, split.held_out))
    return Search(race, tests, ledger.spent_usd)
