"""What to change first: fixes ranked by what a what-if says they save."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator

from pydantic import Field

from tollgraph.analysis.bill import graph
from tollgraph.analysis.bill.findings import Finding, findings, link_to
from tollgraph.analysis.content.origins import flow_with
from tollgraph.analysis.content.results import DiscardedOutput
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Number, Versioned, period_of
from tollgraph.analysis.savings.advisers import all_remedies
from tollgraph.analysis.savings.agent_facts import agent_facts
from tollgraph.analysis.savings.class_checks import ClassAnswers, class_answers
from tollgraph.analysis.savings.enough import FEWEST_CALLS, FEWEST_REQUESTS
from tollgraph.analysis.savings.remedy import LEAST_SAVING, Evidence, Remedy
from tollgraph.analysis.savings.whatif import Forecast, Forecaster
from tollgraph.model.changes import KINDS, Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.profile import Profile

MOST_FIXES = 8
# A change that puts quality at risk must save this share of the bill by itself.
WORTH_TRYING = 0.03


class Fix(Remedy):
    saving_usd: Number  # over the recorded requests, once the certain fixes and the larger ones are made
    saving_alone_usd: Number
    monthly_saving_usd: Number | None
    link: str | None


class Advice(Versioned):
    requests: int
    cost_usd: float | None = None
    monthly_cost_usd: Number | None = None
    is_floor: bool = False
    withheld: str | None = None  # why there is no advice
    fixes: list[Fix] = Field(default_factory=list)
    saving_usd: Number = 0  # of all the fixes together
    monthly_saving_usd: Number | None = None
    certain_saving_usd: Number = Field(default=0, description="Of the fixes that are certain.")
    untried_saving_usd: Number = Field(
        default=0, description="The most that the other fixes would add to that."
    )
    overlap_usd: Number = 0  # what adding up the fixes' savings alone would count twice
    classes: list[ClassAnswers] = Field(default_factory=list)

    def certain_first(self) -> list[Fix]:
        """The order in which the fixes were priced, and are best made."""
        return sorted(self.fixes, key=lambda fix: not fix.certain)


def _withheld(complete: int, calls: int, has_cost: bool) -> str | None:
    if complete < FEWEST_REQUESTS and calls < FEWEST_CALLS:
        return (
            f"Too few requests to advise on: {complete} complete, with {counted(calls, 'call')}. "
            f"Advice needs {FEWEST_REQUESTS} requests or {FEWEST_CALLS} calls."
        )
    if not has_cost:
        return "No call has a known cost above $0, so no saving can be priced."
    return None


class _Savings:
    """What sets of changes save, each priced once."""

    def __init__(self, forecaster: Forecaster) -> None:
        self.bill_usd = forecaster.bill_usd
        self._forecaster = forecaster
        self._known: dict[str, Forecast] = {}

    def forecast(self, changes: Changes) -> Forecast:
        key = changes.model_dump_json()
        if key not in self._known:
            try:
                self._known[key] = self._forecaster.forecast(changes, self._forecaster.volumes(changes))
            except TollgraphError:  # such as a tier or a lifetime that the model lacks
                self._known[key] = Forecast(self.bill_usd, lacks_rates=False)
        return self._known[key]

    def usd(self, changes: Changes) -> float:
        return self.bill_usd - self.forecast(changes).bill_usd


def _ranked(savings: _Savings, candidates: Iterable[Remedy]) -> Iterator[tuple[Remedy, float]]:
    """Each remedy with what it adds to those before it: the certain ones first, and then the best."""
    made = Changes()
    # What a remedy adds can only fall as others are made, so only the leader needs pricing again.
    waiting = [(savings.usd(remedy.changes), made, remedy) for remedy in candidates]
    waiting = [entry for entry in waiting if entry[2].certain or entry[0] >= WORTH_TRYING * savings.bill_usd]
    while waiting:
        waiting.sort(key=lambda entry: (entry[2].certain, entry[0]))
        adds, priced_after, remedy = waiting.pop()
        if adds < LEAST_SAVING * savings.bill_usd:
            continue
        if priced_after is made:
            yield remedy, adds
            made |= remedy.changes
        else:
            waiting.append((savings.usd(made | remedy.changes) - savings.usd(made), made, remedy))


def advise(profile: Profile) -> Advice:
    flow = functools.cache(lambda: flow_with(profile, "discarded", "travelling", "escalations"))
    advice = fixes_for(profile, lambda: flow().discarded)
    if advice.withheld:
        return advice
    classes = class_answers(profile, _findings(profile), flow(), FEWEST_REQUESTS)
    return advice.model_copy(update={"classes": classes})


def _findings(profile: Profile) -> list[Finding]:
    complete = profile.value("SELECT count(*) FROM requests WHERE NOT incomplete")
    return findings(profile)[: 2 * MOST_FIXES] if complete >= FEWEST_REQUESTS else []


def fixes_for(profile: Profile, unused_outputs: Callable[[], list[DiscardedOutput]]) -> Advice:
    """Advice without the answers about classes."""
    seen = profile.row("""
        SELECT count(*) AS requests, count(*) FILTER (NOT incomplete) AS complete, coalesce(sum(calls), 0) AS calls,
               coalesce(sum(cost_usd), 0) > 0 AS has_cost
        FROM requests
    """)
    if not seen["requests"]:
        profile.require_requests()
    if withheld := _withheld(seen["complete"], seen["calls"], seen["has_cost"]):
        return Advice(requests=seen["requests"], withheld=withheld)
    period, edges, found = period_of(profile), graph.edges(profile), _findings(profile)
    assert period is not None
    with profile.question() as question:
        forecaster = Forecaster(profile, question)
        savings, agents = _Savings(forecaster), agent_facts(profile)
        evidence = Evidence(
            profile, question, edges, found, unused_outputs(), agents, savings.bill_usd, savings.usd
        )
        fixes = [
            Fix(
                **remedy.model_dump(exclude={"is_bound", "needs_code"}),
                needs_code=remedy.needs_code
                or any(KINDS[field].needs_code for field, given in remedy.changes if given),
                is_bound=remedy.is_bound or savings.forecast(remedy.changes).is_bound,
                saving_usd=adds,
                saving_alone_usd=savings.usd(remedy.changes),
                monthly_saving_usd=period.monthly(adds),
                link=link_to(profile, remedy.request),
            )
            for remedy, adds in itertools.islice(_ranked(savings, all_remedies(evidence)), MOST_FIXES)
        ]
    fixes.sort(key=lambda fix: -fix.saving_usd)
    saving = sum(fix.saving_usd for fix in fixes)
    return Advice(
        requests=forecaster.requests,
        cost_usd=forecaster.bill_usd,
        monthly_cost_usd=period.monthly(forecaster.bill_usd),
        is_floor=forecaster.totals.is_floor,
        fixes=fixes,
        saving_usd=saving,
        monthly_saving_usd=period.monthly(saving),
        certain_saving_usd=sum(fix.saving_usd for fix in fixes if fix.certain),
        untried_saving_usd=sum(fix.saving_usd for fix in fixes if not fix.certain),
        overlap_usd=round(sum(fix.saving_alone_usd for fix in fixes) - saving, 9),
    )
