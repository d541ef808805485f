"""What the recorded requests would have cost with changes applied."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from tollgraph.analysis.bill.report import period_of
from tollgraph.analysis.results import Figures, Number, Result, Versioned
from tollgraph.analysis.savings.changes import REMOVALS, Changes
from tollgraph.analysis.savings.volume import volume_factor
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.engine import FIGURES, sql, text_table
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import add_prices

# A larger store is repriced on an even sample of about this many calls.
MAX_CALLS = 200_000

_ASSUMPTIONS = {
    "move": "A moved agent reads the same tokens, and its escalated calls stay where they are.",
    "drop": "A dropped agent's delegates go with it, nothing takes over its work, and later agents read less.",
    "cap_payload": "Every call in a capped run loses the same tokens, and writes as much as before.",
    "cap_fan_out": "A cap keeps the branches that run alone and the first of those that run side by side. "
    "Later agents read less.",
    "remove_loops": "The call that asked goes with its loop, and the first handoff grows no larger.",
    "remove_escalations": "Without its escalation, a run's earlier answer stands.",
    "remove_retries": "A run that failed succeeds the first time.",
    "cache_prefix": "A prefix stays cached for five minutes. Providers cache only prefixes above a minimum, "
    "often 1,024 tokens.",
    "cache_history": "Each call in a run reads the previous prompt from cache, and writes the rest to it.",
    "prices_on": "Usage is unchanged. Dates to come have only the prices announced so far.",
}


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


class Forecaster:
    """Reprices one profile's requests under any number of sets of changes."""

    def __init__(self, profile: Profile) -> None:
        profile.require_requests()
        self._profile = profile
        row = profile.row(f"SELECT count(*) AS requests, {FIGURES} FROM requests")
        self.requests: int = row["requests"]
        self.totals = Figures(**row)
        if self.totals.cost_usd is None:
            raise TollgraphError(
                "No call has a known cost, so there is nothing to reprice. See: tollgraph doctor"
            )
        pairs = profile.rows("SELECT DISTINCT caller, callee FROM handoffs")
        self.edges = [(pair["caller"], pair["callee"]) for pair in pairs]
        self.bill_usd = self.totals.cost_usd
        requests, calls = self.requests, max(self.totals.calls, 1)
        self.sampled_requests = min(requests, max(1, requests * MAX_CALLS // calls))
        profile.connection.execute(f"""
            SET VARIABLE forecast_requests = {self.sampled_requests};
            SET VARIABLE forecast_weight = {requests / self.sampled_requests};
            {sql("analysis/savings/forecast_base")}
        """)
        self._sampled_usd = float(profile.value("SELECT coalesce(sum(cost_usd), 0) FROM base_call"))

    def _apply(self, changes: Changes, volumes: dict[str, float | None]) -> None:
        rows = [
            [
                kind,
                caller,
                agent,
                str(volumes.get(agent) if kind == "move" else value),
                changes.move.get(agent),
            ]
            for kind, caller, agent, value in changes.rows(self.edges)
        ]
        connection = self._profile.connection
        text_table(connection, "change", ["kind", "caller", "agent", "amount", "model"], rows)
        connection.execute(sql("analysis/savings/forecast"))
        add_prices(connection, "forecast", Pricer(self._profile.config, changes.prices_on))

    def bill(self, changes: Changes, volumes: dict[str, float | None] | None = None) -> float:
        """The whole period's bill with the changes made. Calls whose cost is unknown today stay out of it."""
        self._apply(changes, volumes or {})
        new_usd = self._profile.value("""
            SELECT coalesce(sum(weight * coalesce(
                rated_usd, old_usd::DOUBLE * coalesce(ratio(input_tokens + output_tokens, old_tokens), 1)
            )), 0)
            FROM forecast_priced WHERE old_usd IS NOT NULL
        """)
        return float(self.bill_usd * new_usd / self._sampled_usd) if self._sampled_usd else float(new_usd)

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
            as_now, doubled = self.bill(alone), self.bill(alone, {agent: 2})
            room = self.bill_usd - as_now
            current = self._profile.value(
                "SELECT mode(model ORDER BY model) FROM calls WHERE agent = ? AND NOT escalated AND model <> ?",
                agent,
                tariff.model,
            )
            yield Swap(
                agent=agent,
                model=model,
                volume_factor=volume_factor(self._profile, agent, current, tariff.model or model)
                if current
                else None,
                break_even_factor=1 + room / (doubled - as_now) if room > 0 and doubled > as_now else None,
            )


def _caveats(forecaster: Forecaster, profile: Profile, changes: Changes) -> Iterator[str]:
    """Why a change does nothing, or is priced roughly. Raises if it cannot be priced at all."""
    for kind, caller, agent, _ in changes.rows(forecaster.edges):
        if kind in REMOVALS.values():
            query = (
                "SELECT DISTINCT cause_caller AS a, cause_callee AS b FROM calls WHERE cause = ? ORDER BY ALL"
            )
            edges = [f"{row['a']}:{row['b']}" for row in profile.rows(query, kind)]
            if f"{caller}:{agent}" not in edges:
                others = f" Try {' or '.join(edges[:3])}." * bool(edges)
                yield f"Nothing was spent on {kind} at {caller}:{agent}.{others}"
        elif kind not in ("drop", "cap_fan_out"):
            if profile.value("SELECT bool_and(cost_usd IS NULL) FROM calls WHERE agent = ?", agent):
                raise TollgraphError(
                    f"No call of {agent} has a known cost today, so this change cannot be priced.\n"
                    "`tollgraph doctor` says whether a price or usage is missing."
                )
            query = "SELECT bool_and(kind = 'return') FROM handoffs WHERE caller = ? AND callee = ?"
            if caller and profile.value(query, caller, agent):
                yield (
                    f"{caller}:{agent} is a return, with no first input to cap: what {agent} reads there is "
                    f"its own history. Try --cache-history {agent}."
                )
    if profile.value("SELECT count(*) FROM forecast WHERE lacks_rates AND old_usd > 0 AND NOT is_moved"):
        yield (
            "Some costs come from spans, without rates. They shrink in step with their tokens, input and "
            "output alike, and gain nothing from caching or another date's prices."
        )


def _assumptions(forecaster: Forecaster, profile: Profile, changes: Changes) -> Iterator[str]:
    yield from _caveats(forecaster, profile, changes)
    yield from (text for kind, text in _ASSUMPTIONS.items() if getattr(changes, kind))
    for agent, tokens in changes.cache_prefix.items():
        query = "SELECT count(messages_chars) FROM base_call WHERE agent = ?"
        if tokens is None and not profile.value(query, agent):
            raise TollgraphError(
                f"The spans of {agent} do not give the size of its system prompt and tools.\n"
                f"Give it in tokens: --cache-prefix {agent}=2000"
            )
    if forecaster.sampled_requests < forecaster.requests:
        yield f"The change is worked out on an even sample of {forecaster.sampled_requests:,} requests."
    yield "Quality is not modelled. To measure it, run both versions and use `tollgraph compare`."


def what_if(profile: Profile, **given: Any) -> WhatIf:
    changes = Changes.given(**given)
    if changes == Changes():
        raise TollgraphError("Name at least one change, such as --drop AGENT. See: tollgraph whatif --help")
    forecaster = Forecaster(profile)
    swaps = list(forecaster.swaps(changes))
    before, requests = forecaster.bill_usd, forecaster.requests
    after = forecaster.bill(changes, {swap.agent: swap.volume_factor for swap in swaps})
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
        assumptions=list(_assumptions(forecaster, profile, changes)),
    )
