"""Which designs enter the race, and in what order."""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence

from tollgraph.experiments.search.bench import Design, Option
from tollgraph.experiments.search.race import Race

Forecast = Callable[[Design], float]
Slots = Sequence[Sequence[Option]]

# Beyond these, one harmful option would be paid for again in every design that has it.
_MOST_SLOTS_LISTED, _MOST_DESIGNS_LISTED = 3, 150
_LEAST_GAIN = 0.01  # of the cost that is left


def _slots(options: Iterable[Option]) -> Slots:
    return [list(same) for _, same in itertools.groupby(sorted(options), lambda option: option.slot)]


def _savers(slot: Sequence[Option], forecast: Forecast) -> list[Option]:
    """Those that should save something alone, with the cheapest last."""
    alone = {option: forecast(frozenset({option})) for option in slot}
    return sorted((option for option in slot if alone[option] > 0), key=alone.__getitem__)


def boldest(options: Iterable[Option], forecast: Forecast) -> Design:
    """Each slot's cheapest option."""
    return frozenset(savers[-1] for slot in _slots(options) if (savers := _savers(slot, forecast)))


def run_race(race: Race, options: Iterable[Option], forecast: Forecast) -> None:
    slots = _slots(options)
    designs = math.prod(len(slot) + 1 for slot in slots)
    is_small = len(slots) <= _MOST_SLOTS_LISTED and designs <= _MOST_DESIGNS_LISTED
    (_list_all if is_small else _combine_what_helps)(race, slots, forecast)


def _cheapest_first(race: Race, designs: Iterable[Design], forecast: Forecast) -> None:
    for design in sorted(designs, key=forecast, reverse=True):
        if forecast(design) < race.best_worth:
            return
        if not race.is_outdone(design):
            race.enter(design)


def _list_all(race: Race, slots: Slots, forecast: Forecast) -> None:
    """This finds changes that work only together, such as a planner and a solver that suit each other."""
    choices = itertools.product(*([None, *slot] for slot in slots))
    _cheapest_first(race, (frozenset(filter(None, chosen)) for chosen in choices if any(chosen)), forecast)


class _Combination:
    """Each option is tried on top of those that helped before it, so runs get cheaper and clashes show."""

    def __init__(self, race: Race, forecast: Forecast) -> None:
        self._race, self._forecast = race, forecast
        self.harm: dict[
            Option, float
        ] = {}  # of each option in it: the most that it may lose, for what it saves

    @property
    def design(self) -> Design:
        return frozenset(self.harm)

    def add_one_of(self, waiting: list[Option]) -> None:
        """The last that helps. Those that are tried leave the list."""
        before = self._race.seen.get(self.design)
        saved = self._forecast(self.design) if self.harm else 0
        while waiting:
            design = self.design | {option := waiting.pop()}
            gain = self._forecast(design) - saved
            if gain > _LEAST_GAIN * (1 - saved) and (seen := self._race.screen(design)):
                self.harm[option] = ((before.change if before else 0) - seen.change + seen.error) / gain
                return


def _combine_what_helps(race: Race, slots: Slots, forecast: Forecast) -> None:
    everything = boldest(itertools.chain(*slots), forecast)
    _cheapest_first(race, [everything], forecast)
    if race.is_outdone(everything):
        return
    waiting = {slot[0].slot: _savers(slot, forecast) for slot in slots}
    combination = _Combination(race, forecast)
    for option in sorted(sorted(everything), key=lambda one: -forecast(frozenset({one}))):
        combination.add_one_of(waiting[option.slot])
    while (design := combination.design) and forecast(design) >= race.best_worth:
        race.enter(design)
        if race.is_outdone(design):
            return
        worst = max(combination.harm, key=combination.harm.__getitem__)
        del combination.harm[worst]
        combination.add_one_of(waiting[worst.slot])
