"""The result of `optimize`, and how it follows from a search."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import Field

from tollgraph.analysis.breakeven.verdict import breakeven
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.experiments.candidates import Candidates, Skipped
from tollgraph.experiments.search.bench import NO_RUN, Design
from tollgraph.experiments.search.cheapest import Search
from tollgraph.experiments.search.evidence import Evidence, bound_at
from tollgraph.experiments.search.held_out import Test
from tollgraph.experiments.verdict import Measured, Verdict, verdict
from tollgraph.model.changes import Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.profile import Profile

Reason = Literal[
    "too_few_tasks", "too_few_dollars", "today_scores_nothing", "no_candidates", "no_finalist",
    "worse", "unclear", "too_slow", "no_saving", "out_of_money", "broken",
]  # fmt: skip


class Raced(Result):
    """On the search's tasks. The best of many flatters itself, so these prove nothing."""

    parts: list[Changes]
    tasks: int
    cost_ratio: Number
    score_change: Number
    is_too_slow: bool
    on_frontier: bool
    is_returned: bool


class Unconfirmed(Verdict):
    """The finalist that failed the test on held-out tasks."""

    changes: Changes


class AgainstOneCall(Result):
    alpha: Number | None = None
    f: Number | None = None
    baseline_kind: Literal["measured", "estimated"] | None = None
    baseline_model: str | None = None


class Optimized(Verdict, Versioned):
    """The verdict's figures are those of the returned design, on held-out tasks. With none, they are null."""

    changes: Changes | None = None
    reason: Reason | None = None
    forecast_cost_ratio: Number | None = None
    promised_saving: Number | None = None
    shared_cache: bool = False
    spent_usd: Number | None = 0
    reused_usd: Number | None = 0
    max_cost_usd: Number
    max_latency_s: Number | None
    distinct_tasks: int
    repeated_inputs: int
    searched_tasks: int = 0
    usd_needed: Number | None = None
    was_cut_short: bool = False
    variant: str | None = None
    judge_model: str | None = None
    single_call: AgainstOneCall = AgainstOneCall()
    unconfirmed: Unconfirmed | None = None
    designs: list[Raced] = Field(default_factory=list)
    skipped: list[Skipped] = Field(default_factory=list)


def verdict_of(test: Test | None, margin: float) -> Verdict:
    if not (test and test.evidence):
        return verdict({}, {}, margin)
    pairs = [pair for pair in test.evidence.pairs if NO_RUN not in pair]
    today, changed = (
        {str(number): Measured(*pair[side][:3]) for number, pair in enumerate(pairs)} for side in (0, 1)
    )
    return verdict(today, changed, margin, z=bound_at(test.look))


def against_one_call(profile: Profile, variant: str) -> AgainstOneCall:
    try:
        found = breakeven(profile.narrowed(variant=variant))
    except TollgraphError:  # as when no request has usage for every call
        return AgainstOneCall()
    return AgainstOneCall(**{name: getattr(found, name) for name in AgainstOneCall.model_fields})


def _raced(search: Search, candidates: Candidates) -> Iterator[Raced]:
    seen, winner = search.race.seen, search.winner
    usable = [one for one in seen.values() if not one.is_slow()]

    def is_beaten(one: Evidence) -> bool:
        """By today's design, or by one that ran on as many tasks."""
        own = one.saving, one.change
        rivals = [
            (0, 0),
            *((rival.saving, rival.change) for rival in usable if len(rival.pairs) >= len(one.pairs)),
        ]
        return one.is_slow() or any(
            rival != own and rival[0] >= own[0] and rival[1] >= own[1] for rival in rivals
        )

    for design in sorted(seen, key=lambda design: -seen[design].saving):
        yield Raced(
            parts=candidates.parts(design),
            tasks=len(seen[design].pairs),
            cost_ratio=1 - seen[design].saving,
            score_change=seen[design].change,
            is_too_slow=seen[design].is_slow(),
            on_frontier=not is_beaten(seen[design]),
            is_returned=bool(winner and winner.design == design),
        )


def findings(search: Search, candidates: Candidates, margin: float) -> dict[str, Any]:
    """The fields of `Optimized` that the search alone decides."""
    broken: dict[str, Design] = {}
    for design, reason in search.race.broken.items():
        broken.setdefault(reason, design)
    skipped = [Skipped(changes=candidates.changes(design), reason=why) for why, design in broken.items()]
    found: dict[str, Any] = {
        **dict(verdict_of(search.winner, margin)),
        "designs": list(_raced(search, candidates)),
        "skipped": candidates.skipped + skipped,
        "was_cut_short": search.race.was_cut_short,
    }
    last = search.tests[-1] if search.tests else None
    if last and last.ending != "holds":
        found["unconfirmed"] = Unconfirmed(
            **dict(verdict_of(last, margin)), changes=candidates.changes(last.design)
        )
    if search.winner:
        return found | {"changes": candidates.changes(search.winner.design)}
    if last:
        return found | {"reason": last.ending}
    is_untried = not search.race.seen and not broken
    return found | {
        "reason": "out_of_money"
        if search.race.was_cut_short
        else "no_candidates"
        if is_untried
        else "no_finalist"
    }
