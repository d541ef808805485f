"""What to change first: fixes ranked by what a what-if says they save."""

import itertools
from collections.abc import Iterable, Iterator

from pydantic import Field

from tollgraph.analysis.bill import graph
from tollgraph.analysis.bill.findings import findings, link_to
from tollgraph.analysis.content.origins import state_flow
from tollgraph.analysis.results import Number, Versioned, period_of
from tollgraph.analysis.savings.advisers import all_remedies
from tollgraph.analysis.savings.class_checks import ClassAnswers, class_answers
from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.analysis.savings.whatif import Forecaster
from tollgraph.model.changes import Changes
from tollgraph.profiles.profile import Profile

# Below this, a rate says more about chance than about the graph.
FEWEST_REQUESTS = 10
MOST_FIXES = 8
# The least share of the bill that a fix must save.
LEAST_SAVING = 0.01


class Fix(Remedy):
    saving_usd: Number  # over the recorded requests, once the fixes above it are made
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
    overlap_usd: Number = 0  # what adding up the fixes' savings alone would count twice
    classes: list[ClassAnswers] = Field(default_factory=list)


def _withheld(profile: Profile) -> str | None:
    complete = profile.value("SELECT count(*) FROM requests WHERE NOT incomplete")
    if complete < FEWEST_REQUESTS:
        return f"Too few requests to advise on: {complete} complete, and advice needs {FEWEST_REQUESTS}."
    if not profile.value("SELECT coalesce(sum(cost_usd), 0) > 0 FROM requests"):
        return "No call has a known cost above $0, so no saving can be priced."
    if not profile.value("SELECT count(kind) FROM handoffs"):
        return "No call is in an agent, so there is no handoff to advise on."
    return None


def _ranked(forecaster: Forecaster, candidates: Iterable[Remedy]) -> Iterator[tuple[Remedy, float, float]]:
    """Each remedy with what it adds to those before it, and what it saves alone. The best comes next."""
    made, bill = Changes(), forecaster.bill_usd
    # What a remedy adds can only fall as others are made, so only the leader needs pricing again.
    priced = ((bill - forecaster.forecast(remedy.changes).bill_usd, remedy) for remedy in candidates)
    waiting = [(usd, usd, made, remedy) for usd, remedy in priced]
    while waiting:
        waiting.sort(key=lambda entry: entry[0])
        adds, alone, priced_after, remedy = waiting.pop()
        if adds < LEAST_SAVING * forecaster.bill_usd:
            return
        if priced_after is made:
            yield remedy, adds, alone
            made, bill = made | remedy.changes, bill - adds
        else:
            waiting.append((bill - forecaster.forecast(made | remedy.changes).bill_usd, alone, made, remedy))


def advise(profile: Profile) -> Advice:
    profile.require_requests()
    if withheld := _withheld(profile):
        return Advice(requests=profile.value("SELECT count(*) FROM requests"), withheld=withheld)
    period, edges, flow = period_of(profile), graph.edges(profile), state_flow(profile)
    assert period is not None
    found = findings(profile, edges)
    with profile.question() as question:
        forecaster = Forecaster(profile, question)
        remedies = all_remedies(Evidence(profile, question, edges, found[: 2 * MOST_FIXES], flow))
        ranked = list(itertools.islice(_ranked(forecaster, remedies), MOST_FIXES))
    fixes = [
        Fix(
            **dict(remedy),
            saving_usd=adds,
            saving_alone_usd=alone,
            monthly_saving_usd=period.monthly(adds),
            link=link_to(profile, remedy.request),
        )
        for remedy, adds, alone in ranked
    ]
    saving = sum(fix.saving_usd for fix in fixes)
    return Advice(
        requests=forecaster.requests,
        cost_usd=forecaster.bill_usd,
        monthly_cost_usd=period.monthly(forecaster.bill_usd),
        is_floor=forecaster.totals.is_floor,
        fixes=fixes,
        saving_usd=saving,
        monthly_saving_usd=period.monthly(saving),
        overlap_usd=round(sum(fix.saving_alone_usd for fix in fixes) - saving, 9),
        classes=class_answers(profile, found, flow, FEWEST_REQUESTS),
    )
