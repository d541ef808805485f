"""What the search asks of whatever runs the designs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol


class Option(NamedTuple):
    """One change that a design may have. A design has at most one option in a slot, such as an agent's model."""

    slot: str
    name: str


Design = frozenset[Option]
TODAY: Design = frozenset()


class Run(NamedTuple):
    score: float | None  # from 0 to 1; None if the judge could not tell
    cost_usd: float | None
    seconds: float
    overhead_usd: float = 0  # of judging and repeats

    @property
    def spent_usd(self) -> float:
        return (self.cost_usd or 0) + self.overhead_usd


NO_RUN = Run(None, None, 0)


class Goal(NamedTuple):
    margin: float  # how much score may be lost
    max_cost_usd: float = float("inf")
    max_latency_s: float | None = None  # at the 95th percentile


class OutOfMoney(Exception):
    pass


class CannotRun(Exception):
    """The design is broken, as when a provider refuses its requests. The search goes on without it."""


class Bench(Protocol):
    def forecast(self, design: Design) -> float:
        """The share of today's cost that it should save."""

    def measure(self, design: Design, tasks: Sequence[int]) -> Sequence[tuple[Run, Run]]:
        """Today's run and the design's, for each task. A run that was made before is not made again."""
