"""Tests the race's finalists on tasks that it did not see."""

import math
from collections.abc import Iterator
from statistics import fmean
from typing import Literal, NamedTuple

from tollgraph.experiments.search.bench import CannotRun, Design, OutOfMoney
from tollgraph.experiments.search.evidence import LOOKS, Evidence, bound_at
from tollgraph.experiments.search.ledger import Ledger
from tollgraph.experiments.search.race import Race

_MOST_TESTED = 3
_LEAST_CHANCE = 0.05
_LEAST_STEP = 0.05  # a further finalist must be this much cheaper than the one that held
_COST_ALLOWANCE = 1.1

Ending = Literal["holds", "worse", "too_slow", "no_saving", "unclear", "out_of_money", "broken"]


class Test(NamedTuple):
    design: Design
    ending: Ending
    evidence: Evidence | None = None
    look: int = LOOKS


def _ending(evidence: Evidence, look: int) -> Ending | None:
    needed = bound_at(look) * evidence.error
    if evidence.room < -needed:
        return "worse"
    if evidence.is_slow(doubt=0 if look == LOOKS else 2):
        return "too_slow"
    has_points = any(run.score for pair in evidence.pairs for run in pair)
    if evidence.room > needed and has_points and not evidence.is_slow():
        return "holds" if evidence.saving > 0 else "no_saving"
    return "unclear" if look == LOOKS or (look > 1 and evidence.room < 0) else None


def _test(ledger: Ledger, design: Design, tasks: range) -> Test:
    so_far = Test(design, "out_of_money")
    for look in range(1, LOOKS + 1):
        try:
            evidence = ledger.evidence(design, tasks[: math.ceil(len(tasks) * look / LOOKS)])
        except OutOfMoney:
            break
        except CannotRun:
            return so_far._replace(ending="broken")
        if ending := _ending(evidence, look):
            return Test(design, ending, evidence, look)
        so_far = Test(design, "out_of_money", evidence, look)
    return so_far


def _next_finalist(race: Race, saved: float) -> Design | None:
    gains = {
        design: (evidence.saving - saved) * race.chance(evidence)
        for design, evidence in race.finalists.items()
        if race.chance(evidence) > _LEAST_CHANCE
        and 1 - evidence.saving < (1 - _LEAST_STEP * bool(saved)) * (1 - saved)
    }
    return max(gains, key=gains.__getitem__, default=None)


def _affordable(ledger: Ledger, searched: Evidence, tasks: range) -> range:
    pair_usd = fmean(sum(run.spent_usd for run in pair) for pair in searched.pairs)
    left_usd = max(ledger.goal.max_cost_usd - ledger.spent_usd, 0)
    return tasks[: int(min(left_usd / (_COST_ALLOWANCE * pair_usd), len(tasks)))]


def tests_of_finalists(ledger: Ledger, race: Race, tasks: range) -> Iterator[Test]:
    """Ever cheaper ones, up to the first that fails.

    Their order and the test's size come from the search's runs alone, so the 5% covers them all together.
    """
    saved = 0.0
    for number in range(_MOST_TESTED):
        if (design := _next_finalist(race, saved)) is None:
            return
        if not number:
            tasks = _affordable(ledger, race.finalists[design], tasks)
        yield (test := _test(ledger, design, tasks) if tasks else Test(design, "out_of_money"))
        if test.ending != "holds":
            return
        saved = race.finalists[design].saving
