"""What the recorded requests would have cost with changes applied."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tollgraph.analysis.results import Figures, Number, Result, Versioned, period_of
from tollgraph.analysis.savings.volume import volume_factor
from tollgraph.model.changes import KINDS, Change, Changes
from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import FIGURES, sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question

# A larger store is repriced on an even sample of about this many calls.
MAX_CALLS = 200_000


class Swap(Result):
    """A model swap changes how much is written, as well as its price."""

    agent: str
    model: str
    volume_factor: Number | None  # measured, and applied to the agent's output
    break_even_factor: Number | None  # how much more it may write than now before the swap saves nothing


class WhatIf(Versioned):
    changes: Changes
    requests: int
    cost_per_request_usd: Number
    new_cost_per_request_usd: Number
    monthly_cost_usd: Number | None
    new_monthly_cost_usd: Number | None
    cost_ratio: Number | None
    is_floor: bool  # calls with no price or usage are in neither figure
    swaps: list[Swap]
    assumptions: list[str]


class Forecast(NamedTuple):
    bill_usd: float  # for the whole period. Calls whose cost is unknown today stay out of it
    lacks_rates: bool  # some costs came from spans, and could only be scaled with their tokens


class Forecaster:
    """Reprices one profile's requests under any number of sets of changes.

    It takes over `question`, which from then on holds the tables of forecast_base.sql.
    """

    def __init__(self, profile: Profile, question: Question) -> None:
        profile.require_requests()
        self._profile, self._question = profile, question
        row = profile.row(f"SELECT count(*) AS requests, {FIGURES} FROM requests")
        self.requests: int = row["requests"]
        self.totals = Figures(**row)
        if self.totals.cost_usd is None:
            raise TollgraphError(
                "No call has a known cost, so there is nothing to reprice. See: tollgraph doctor"
            )
        self.bill_usd = self.totals.cost_usd
        self._edges = [
            Edge(*ends) for ends in question.tuples("SELECT DISTINCT caller, callee FROM handoffs")
        ]
        self._sampled = min(self.requests, max(1, self.requests * MAX_CALLS // max(self.totals.calls, 1)))
        weight = self.requests / self._sampled
        question.run(sql("analysis/savings/forecast_base"), sampled=self._sampled, sample_weight=weight)
        self._sampled_usd = float(question.value("SELECT coalesce(sum(cost_usd), 0) FROM base_call"))

    def forecast(self, changes: Changes, volumes: Mapping[str, float | None] | None = None) -> Forecast:
        """`volumes` multiplies the output of the agents that are moved."""
        rows = []
        for field, caller, agent, value in changes.each(self._edges):
            amount = (volumes or {}).get(agent) if field == "move" else value
            rows.append([KINDS[field].removes or field, caller, agent, str(amount), str(value)])
        self._question.add_table("change", ["kind", "caller", "agent", "amount", "model"], rows)
        self._question.run(sql("analysis/savings/forecast"))
        self._question.add_prices("forecast", Pricer(self._profile.config, changes.prices_on))
        ((usd, lacks_rates),) = self._question.tuples(sql("analysis/savings/forecast_total"))
        return Forecast(self.bill_usd * usd / self._sampled_usd if self._sampled_usd else usd, lacks_rates)

    def swaps(self, changes: Changes) -> Iterator[Swap]:
        pricer = Pricer(self._profile.config, changes.prices_on)
        for agent, model in changes.move.items():
            if agent in changes.drop:
                raise TollgraphError(f"{agent} cannot be both moved and dropped. Choose one.")
            tariff = pricer.tariff(PriceKey(request_model=model))
            if not tariff.rates_at(datetime.now(UTC)):
                raise TollgraphError(
                    f'{model} has no price. Add it to tollgraph.toml, under [models."{model}"].'
                )
            alone = Changes(move={agent: model})
            as_now, doubled = (self.forecast(alone, {agent: volume}).bill_usd for volume in (1, 2))
            room = self.bill_usd - as_now
            current = self._profile.value(
                "SELECT mode(model ORDER BY model) FROM calls WHERE agent = $agent AND NOT escalated AND model <> $new",
                agent=agent,
                new=tariff.model,
            )
            yield Swap(
                agent=agent,
                model=model,
                volume_factor=volume_factor(self._profile, agent, current, tariff.model or model)
                if current
                else None,
                break_even_factor=1 + room / (doubled - as_now) if room > 0 and doubled > as_now else None,
            )

    def _caveat(self, change: Change) -> str | None:
        """Why a change does nothing. Raises if it cannot be priced at all."""
        kind, agent, ask = KINDS[change.field], change.agent, self._profile.value
        edge = Edge(change.caller or "", agent)
        if kind.removes:
            query = sql("analysis/savings/claiming_edges")
            spenders = [Edge(*ends).option for ends in self._question.tuples(query, cause=kind.removes)]
            if edge.option in spenders:
                return None
            others = f" Try {' or '.join(spenders[:3])}." if spenders else ""
            return f"Nothing was spent on {kind.removes} at {edge.option}.{others}"
        if kind.reprices and ask(
            "SELECT bool_and(cost_usd IS NULL) FROM calls WHERE agent = $agent", agent=agent
        ):
            raise TollgraphError(
                f"No call of {agent} has a known cost today, so this change cannot be priced.\n"
                "`tollgraph doctor` says whether a price or usage is missing."
            )
        if change.field == "cache_prefix" and change.value is None:
            query = "SELECT count(messages_chars) FROM base_call WHERE agent = $agent"
            if not self._question.value(query, agent=agent):
                raise TollgraphError(
                    f"The spans of {agent} do not give the size of its system prompt and tools.\n"
                    f"Give it in tokens: --cache-prefix {agent}=2000"
                )
        query = "SELECT bool_and(kind = 'return') FROM handoffs WHERE caller = $caller AND callee = $callee"
        if change.field == "cap_payload" and ask(query, **edge._asdict()):
            return (
                f"{edge.option} is a return, with no first input to cap: what {agent} reads there is "
                f"its own history. Try --cache-history {agent}."
            )
        return None

    def assumptions(self, changes: Changes, forecast: Forecast) -> Iterator[str]:
        yield from filter(None, map(self._caveat, changes.each(self._edges)))
        if forecast.lacks_rates:
            yield (
                "Some costs come from spans, without rates. They shrink in step with their tokens, input and "
                "output alike, and gain nothing from caching or another date's prices."
            )
        yield from (KINDS[field].assumption for field, given in changes if given)
        if self._sampled < self.requests:
            yield f"The change is worked out on an even sample of {self._sampled:,} requests."
        yield "Quality is not modelled. To measure it, run both versions and use `tollgraph compare`."


def what_if(profile: Profile, **given: Any) -> WhatIf:
    changes = Changes.given(**given)
    if changes == Changes():
        raise TollgraphError("Name at least one change, such as --drop AGENT. See: tollgraph whatif --help")
    with profile.question() as question:
        forecaster = Forecaster(profile, question)
        swaps = list(forecaster.swaps(changes))
        forecast = forecaster.forecast(changes, {swap.agent: swap.volume_factor for swap in swaps})
        assumptions = list(forecaster.assumptions(changes, forecast))
    before, after, requests = forecaster.bill_usd, forecast.bill_usd, forecaster.requests
    period = period_of(profile)
    return WhatIf(
        changes=changes,
        requests=requests,
        cost_per_request_usd=before / requests,
        new_cost_per_request_usd=after / requests,
        monthly_cost_usd=period.monthly(before) if period else None,
        new_monthly_cost_usd=period.monthly(after) if period else None,
        cost_ratio=after / before if before else None,
        is_floor=forecaster.totals.is_floor,
        swaps=swaps,
        assumptions=assumptions,
    )
