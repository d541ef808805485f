"""Runs designs on more and more of the search's tasks, and drops each as soon as it cannot win."""

from collections.abc import Iterator

from tollgraph.experiments.search.bench import CannotRun, Design, OutOfMoney
from tollgraph.experiments.search.evidence import Evidence
from tollgraph.experiments.search.ledger import Ledger
from tollgraph.experiments.search.sizes import FEWEST_SEARCHED, SEARCH_BUDGET, Split

LEAST_WORTH = 0.02
_MOST_SCREENED = 80
_SCREENING_BUDGET = 0.8 * SEARCH_BUDGET  # the rest is for racing what helped
_SURELY_SLOW = 2  # standard errors


class Race:
    """A design's worth is its saving times its chance of being confirmed.

    The cheapest design that looks good enough is usually at the margin's edge, and then fails the test.
    """

    def __init__(self, ledger: Ledger, split: Split) -> None:
        self._ledger, self._split = ledger, split
        self.seen: dict[Design, Evidence] = {}
        self.finalists: dict[Design, Evidence] = {}
        self.broken: dict[Design, str] = {}
        self.best_worth = LEAST_WORTH
        self.was_cut_short = False  # for want of money

    def chance(self, evidence: Evidence, hope: float = 0) -> float:
        return evidence.chance(len(self._split.searched), len(self._split.held_out), hope)

    def _rounds(self, design: Design, budget: float) -> Iterator[Evidence]:
        """Each has twice the tasks of the last. They end early if the design is broken or slow, or money is short."""
        tasks, count = self._split.searched, FEWEST_SEARCHED
        while design not in self.broken:
            if self._ledger.spent_usd >= budget * self._ledger.goal.max_cost_usd:
                self.was_cut_short = True
                return
            is_last = count >= 0.75 * len(tasks)
            try:
                evidence = self._ledger.evidence(design, tasks if is_last else tasks[:count])
            except OutOfMoney:
                self.was_cut_short = True
                return
            except CannotRun as error:
                self.broken[design] = str(error)
                return
            if design not in self.seen or len(self.seen[design].pairs) < len(evidence.pairs):
                self.seen[design] = evidence
            if evidence.is_slow(0 if is_last else _SURELY_SLOW):
                return
            yield evidence
            if is_last:
                return
            count *= 2

    def enter(self, design: Design) -> None:
        for evidence in self._rounds(design, SEARCH_BUDGET):
            if evidence.saving * self.chance(evidence, hope=1) < self.best_worth:
                return
            if len(evidence.pairs) == len(self._split.searched):
                self.finalists[design] = evidence
                self.best_worth = max(self.best_worth, evidence.saving * self.chance(evidence))

    def screen(self, design: Design) -> Evidence | None:
        """Runs it only until it is fairly clear whether it helps. None if it does not."""
        for evidence in self._rounds(design, _SCREENING_BUDGET):
            if evidence.room < -evidence.error:
                return None
            enough = min(_MOST_SCREENED, len(self._split.searched))
            if evidence.room > evidence.error or len(evidence.pairs) >= enough:
                return evidence if evidence.saving > 0 and evidence.room > 0 else None
        return None

    def is_outdone(self, design: Design) -> bool:
        """Whether it is part of a finalist that lost nothing, so that it can only save less."""
        return any(design <= whole and seen.change >= 0 for whole, seen in self.finalists.items())
