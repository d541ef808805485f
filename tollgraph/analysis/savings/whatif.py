"""What the recorded requests would have cost with changes applied."""

import functools
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

from tollgraph.analysis.results import Figures, Number, Result, Versioned, period_of
from tollgraph.analysis.savings.caveats import cache_caveat, require_lifetime, require_tier
from tollgraph.analysis.savings.fates import Fates, Graph, GraphChanges
from tollgraph.analysis.savings.hiding import hidden_tools
from tollgraph.analysis.savings.replay import Plan, Replay
from tollgraph.analysis.savings.repricing import Repricer
from tollgraph.analysis.savings.sample import sample_calls
from tollgraph.analysis.savings.volume import Reasoning, reasoning_at, volume_factor
from tollgraph.model.changes import KINDS, Change, Changes
from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import FIGURES, sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question, Row

_MOST_NAMED = 6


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
    is_bound: bool = False  # the new cost is the least that it can be, so the saving is "up to"
    swaps: list[Swap]
    assumptions: list[str]


class Forecast(NamedTuple):
    bill_usd: float  # for the whole period. Calls whose cost is unknown today stay out of it
    lacks_rates: bool  # some costs came from spans, and could only be scaled with their tokens
    is_bound: bool = False  # the bill would be at least this


def _effort_caveat(agent: str, level: str, reasoning: Reasoning) -> str | None:
    if reasoning.is_bound:
        return (
            f"How much {agent} reasons at {level} is not measured, so all of its reasoning is taken away. "
            "The real saving is smaller."
        )
    if reasoning.rises_unmeasured:
        return f"How much more {agent} would reason at {level} is not measured, and is left out."
    if not reasoning.factors:
        return f"The calls of {agent} report no reasoning tokens, or are at {level} already."
    return None


class Forecaster:
    """Reprices one profile's requests under any number of sets of changes.

    It takes over `question`, which from then on holds the tables of forecast_base.sql.
    """

    def __init__(self, profile: Profile, question: Question) -> None:
        self._profile, self._question = profile, question
        row = profile.row(f"SELECT count(*) AS requests, {FIGURES} FROM requests")
        self.requests: int = row["requests"]
        if not self.requests:
            profile.require_requests()
        self.totals = Figures(**row)
        if self.totals.cost_usd is None:
            raise TollgraphError(
                "No call has a known cost, so there is nothing to reprice. See: tollgraph doctor"
            )
        self.bill_usd = self.totals.cost_usd
        self._edges = [
            Edge(*ends) for ends in question.tuples("SELECT DISTINCT caller, callee FROM handoffs")
        ]
        self._replay = Replay(question)
        question.run(sql("analysis/savings/forecast_base"))
        self._replayed: int = question.value("SELECT count(*) FROM recent_request")
        spending = "SELECT agent, sum(cost_usd)::DOUBLE FROM {} WHERE cost_usd IS NOT NULL GROUP BY agent"
        self._replayed_usd: dict[str, float] = dict(question.tuples(spending.format("base_call")))
        self._agent_usd: dict[str, float] = self._replayed_usd
        if self._replayed < self.requests:
            self._agent_usd = dict(question.tuples(spending.format("calls")))
        self._reasoning = functools.cache(functools.partial(reasoning_at, profile))
        calls = sample_calls(question)
        self._graph, self._repricer = Graph(question, calls), Repricer(question, calls, profile.config)

    @functools.cached_property
    def _offers(self) -> list[Row]:
        return self._question.rows("SELECT agent, name, times_called, is_known FROM tool_offers")

    @functools.cached_property
    def _tools(self) -> set[str]:
        query = "SELECT DISTINCT name FROM pieces WHERE kind = 'tool_result' AND name IS NOT NULL"
        return {name for (name,) in self._question.tuples(query)}

    def _each(self, changes: Changes) -> Iterator[Change]:
        return changes.each(self._edges, self._tools if changes.cap_tool_result else ())

    def _hidden(self, agent: str, names: str) -> set[str]:
        return hidden_tools(agent, names, [offer for offer in self._offers if offer["agent"] == agent])

    def _fates(self, changes: Changes) -> Fates:
        pricer = Pricer(self._profile.config)
        moves = {
            agent: pricer.tariff(PriceKey(request_model=name)).model for agent, name in changes.move.items()
        }
        return self._graph.fates(GraphChanges(self._each(changes), moves))

    def _scaled(self, new_usd: Mapping[str, float]) -> float:
        """Each agent's whole bill changes in the same proportion as its replayed calls did."""
        change = 0.0
        for agent, before in self._replayed_usd.items():
            scale = self._agent_usd[agent] / before if before else self.requests / self._replayed
            change += (new_usd.get(agent, 0) - before) * scale
        # Costs are stored to ten decimals, so what is left below that is rounding.
        return self.bill_usd + change if abs(change) > 1e-10 * self.totals.calls else self.bill_usd

    def forecast(self, changes: Changes, volumes: Mapping[str, float | None] | None = None) -> Forecast:
        """`volumes` multiplies the output of the agents that are moved."""
        pricer, fates = Pricer(self._profile.config, changes.prices_on), self._fates(changes)
        for agent in changes.cache_ttl:
            require_lifetime(agent, changes, self._replay)
        for agent in changes.service_tier:
            require_tier(agent, changes, self._replay, pricer)
        hidden = {agent: self._hidden(agent, names) for agent, names in changes.hide_tools.items()}
        reasoning = {agent: self._reasoning(agent, level) for agent, level in changes.effort.items()}
        factors = {agent: one.factors for agent, one in reasoning.items()}
        plan = Plan(changes, fates, hidden, factors)
        counts = {(one.request_key, one.ordinal): one for one in self._replay.counts(plan)}
        repriced = self._repricer.repriced(plan, counts, volumes or {})
        return Forecast(
            max(self._scaled(repriced.by_agent), 0),
            repriced.lacks_rates,
            any(one.is_bound for one in reasoning.values()),
        )

    def volumes(self, changes: Changes) -> dict[str, float | None]:
        """How much more each moved agent writes on its new model, where that is measured."""
        pricer = Pricer(self._profile.config, changes.prices_on)
        volumes = {}
        for agent, model in changes.move.items():
            tariff = pricer.tariff(PriceKey(request_model=model))
            if not tariff.rates_at(datetime.now(UTC)):
                raise TollgraphError(
                    f'{model} has no price. Add it to tollgraph.toml, under [models."{model}"].'
                )
            current = self._profile.value(
                "SELECT mode(model ORDER BY model) FROM calls WHERE agent = $agent AND NOT escalated AND model <> $new",
                agent=agent,
                new=tariff.model,
            )
            volumes[agent] = (
                volume_factor(self._profile, agent, current, tariff.model or model) if current else None
            )
        return volumes

    def swaps(self, changes: Changes) -> Iterator[Swap]:
        for agent, volume in self.volumes(changes).items():
            if agent in changes.drop:
                raise TollgraphError(f"{agent} cannot be both moved and dropped. Choose one.")
            alone = Changes(move={agent: changes.move[agent]})
            as_now, doubled = (self.forecast(alone, {agent: factor}).bill_usd for factor in (1, 2))
            room = self.bill_usd - as_now
            yield Swap(
                agent=agent,
                model=changes.move[agent],
                volume_factor=volume,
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
        if kind.by == "tool":
            return None
        if kind.reprices and ask(
            "SELECT bool_and(cost_usd IS NULL) FROM calls WHERE agent = $agent", agent=agent
        ):
            raise TollgraphError(
                f"No call of {agent} has a known cost today, so this change cannot be priced.\n"
                "`tollgraph doctor` says whether a price or usage is missing."
            )
        if self._agent_usd.get(agent) and agent not in self._replayed_usd:
            return f"{agent} is in none of the most recent requests, so the change to it is left out."
        if change.field == "effort":
            return _effort_caveat(agent, change.value, self._reasoning(agent, change.value))
        if change.field == "hide_tools":
            return self._hiding_caveat(agent, change.value)
        query = "SELECT bool_and(kind = 'return') FROM handoffs WHERE caller = $caller AND callee = $callee"
        if change.field == "cap_payload" and ask(query, **edge._asdict()):
            return (
                f"{edge.option} is a return, with no first input to cap: what {agent} reads there is "
                f"its own history. Try --cache-history {agent}."
            )
        return cache_caveat(change, self._replay)

    def _hiding_caveat(self, agent: str, names: str) -> str | None:
        if not self._question.value("SELECT count(tool_sizes) FROM pieces WHERE agent = $agent", agent=agent):
            return (
                f"The spans of {agent} do not give the size of each tool's schema, so no saving is counted."
            )
        if hidden := sorted(self._hidden(agent, names)):
            more = f" and {len(hidden) - _MOST_NAMED} more" if len(hidden) > _MOST_NAMED else ""
            return f"Hidden from {agent}: {', '.join(hidden[:_MOST_NAMED])}{more}."
        return f"No tool of {agent} is known to go unused."

    def assumptions(self, changes: Changes, forecast: Forecast) -> Iterator[str]:
        yield from filter(None, map(self._caveat, self._each(changes)))
        if forecast.lacks_rates:
            yield (
                "Some costs come from spans, without rates. They shrink in step with their tokens, input and "
                "output alike, and gain nothing from caching or another date's prices."
            )
        yield from (KINDS[field].assumption for field, given in changes if given)
        if self._replayed < self.requests:
            yield f"The change is worked out on the {self._replayed:,} most recent requests, and scaled to all."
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
        is_bound=forecast.is_bound,
        swaps=swaps,
        assumptions=assumptions,
    )
