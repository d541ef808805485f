"""What changes take out of a thread's prompts."""

import itertools
from bisect import bisect_right
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from tollgraph.model.changes import Changes

# What is left of a masked result.
NOTE_TOKENS = 12


class Piece(NamedTuple):
    turn: int
    kind: str
    name: str | None
    results: int
    key: int | None
    start: int
    tokens: int
    reasoning: int
    effort: str | None
    tool_names: list[str] | None
    tool_sizes: list[int] | None


class Removals:
    """Tokens taken evenly out of stretches of a prompt, which are in order and do not overlap."""

    def __init__(self, stretches: Sequence[tuple[int, int, float]]) -> None:
        """Each is its start, its length, and how many of its tokens go."""
        self.stretches = stretches
        self._ends = [start + length for start, length, _ in stretches]
        self._sums = [0, *itertools.accumulate(gone for _, _, gone in stretches)]

    def count_before(self, position: int) -> int:
        return bisect_right(self._ends, position)

    def before(self, position: int, first: int | None = None) -> float:
        """How many of the tokens before `position` go, from every stretch or only the `first` so many."""
        passed, limit = self.count_before(position), len(self.stretches) if first is None else first
        if passed >= limit:
            return self._sums[limit]
        start, length, gone = self.stretches[passed]
        return self._sums[passed] + gone * max(position - start, 0) / length


def _repeats(pieces: Sequence[Piece], allowed: int) -> tuple[set[int], set[int]]:
    """The starts of the results past the allowed number, and the turns that have no other result."""
    times: Counter[int | None] = Counter()
    starts, all_turns, useful_turns = set(), set(), set()
    for piece in pieces:
        if piece.kind == "tool_result":
            times[piece.key] += 1
            all_turns.add(piece.turn)
            if piece.key is not None and times[piece.key] > allowed:
                starts.add(piece.start)
            else:
                useful_turns.add(piece.turn)
    return starts, all_turns - useful_turns


class Shortening:
    """All that one set of changes takes out of one thread."""

    def __init__(
        self,
        pieces: Sequence[Piece],
        agent: str,
        changes: Changes,
        hidden: Collection[str],
        reasoning_factors: Mapping[str | None, float],
    ) -> None:
        allowed = changes.cap_repeats.get(agent)
        repeats, idle_turns = _repeats(pieces, allowed) if allowed else (set(), set())
        self.unmade_turns = {turn - 1 for turn in idle_turns}  # a result is asked for by the call before
        self.hidden_tools: frozenset[str] = frozenset()
        self.hidden_share = 0.0
        self._kept_turns = changes.mask_tool_results.get(agent)
        self._masked_turns = []
        always, when_old = [], []
        for piece in pieces:
            gone = 0.0
            if piece.kind == "tool_schema":
                self._hide(piece, hidden)
            elif piece.turn in idle_turns or piece.start in repeats:
                gone = piece.tokens
            elif piece.kind == "history":
                gone = piece.reasoning * (1 - reasoning_factors.get(piece.effort, 1))
            else:
                if (cap := changes.cap_tool_result.get(piece.name or "")) is not None:
                    gone = max(piece.tokens - cap * piece.results, 0)
                if self._kept_turns:
                    rest = max(piece.tokens - gone - NOTE_TOKENS * piece.results, 0)
                    when_old.append((piece.start, piece.tokens, rest))
                    self._masked_turns.append(piece.turn)
            if gone:
                always.append((piece.start, piece.tokens, gone))
        self.always, self.masks = Removals(always), Removals(when_old)

    def _hide(self, schemas: Piece, hidden: Collection[str]) -> None:
        sizes = list(zip(schemas.tool_names or (), schemas.tool_sizes or (), strict=True))
        self.hidden_tools = frozenset(name for name, _ in sizes if name in hidden)
        if hidden_chars := sum(size for name, size in sizes if name in hidden):
            self.hidden_share = hidden_chars / sum(size for _, size in sizes)

    @property
    def is_empty(self) -> bool:
        return not (self.hidden_tools or self.always.stretches or self.masks.stretches)

    def masked_by(self, turn: int) -> int:
        """How many results are masked in that turn's call."""
        return bisect_right(self._masked_turns, turn - self._kept_turns) if self._kept_turns else 0
