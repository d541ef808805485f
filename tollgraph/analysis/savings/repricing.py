"""What the sample's calls cost once changes have altered them."""

import datetime
import functools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tollgraph.analysis.savings.fates import UNTOUCHED
from tollgraph.analysis.savings.replay import NewCounts, Plan
from tollgraph.analysis.savings.sample import CallId, SampleCall
from tollgraph.config.schema import Config
from tollgraph.model.units import COMMON, RARE
from tollgraph.pricing.price_list import PriceList
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey
from tollgraph.profiles.question import Question
from tollgraph.profiles.rates import to_moment


class Repriced(NamedTuple):
    by_agent: dict[str, float]
    lacks_rates: bool  # some costs came from spans, and could only be scaled with their tokens


def _counts(call: SampleCall, new: NewCounts | None, output_tokens: float) -> dict[str, float]:
    counts: dict[str, float] = {
        "input": new.input_tokens if new else call.input_tokens or 0,
        "cache_read": new.read_tokens if new else call.cache_read_tokens,
        "cache_write": new.write_tokens if new else call.cache_write_tokens,
        "output": output_tokens,
        "requests": 1,
    }
    rare = call.rare_units or {}
    if new:
        rare = {name: count for name, count in rare.items() if not name.startswith("cache_write_")}
        if new.long_tokens > 0:
            rare[f"cache_write_{new.long_ttl}"] = new.long_tokens
    for name, count in rare.items():
        if name in RARE:  # It may be part of a count that has shrunk.
            counts[name] = round(
                min([count, *(counts[unit] for unit in RARE[name].part_of if unit in COMMON)])
            )
    return counts


class Repricer:
    """Calls whose cost is unknown today are left out."""

    def __init__(self, question: Question, calls: Sequence[SampleCall], config: Config) -> None:
        self._calls: dict[str, list[SampleCall]] = defaultdict(list)  # by agent
        for call in calls:
            if call.usd is not None:
                self._calls[call.agent].append(call)
        self._agent_of = {(call.request_key, call.ordinal): call.agent for call in calls}
        self._lacking_rates = {call.agent for call in calls if call.lacks_rates and call.usd}
        self._config = config
        self._keys = {
            joined: PriceKey(*parts)
            for joined, *parts in question.tuples(
                f"SELECT DISTINCT ON (price_key) price_key, {', '.join(PriceKey._fields)} FROM base_call"
            )
        }
        self._on_date = functools.cache(self._prices_and_costs)

    def _prices_and_costs(self, day: datetime.date | None) -> tuple[PriceList, dict[str, list[float]]]:
        """The costs are of each agent's calls as they were made."""
        starts = [call.start_ns for calls in self._calls.values() for call in calls] or [0]
        prices = PriceList(Pricer(self._config, day), to_moment(min(starts)), to_moment(max(starts)))
        return prices, {
            agent: [
                _usd(prices, call, self._keys[call.price_key], None, call.output_tokens, call.billed_ratio)
                for call in calls
            ]
            for agent, calls in self._calls.items()
        }

    def repriced(
        self, plan: Plan, new_counts: Mapping[CallId, NewCounts], volumes: Mapping[str, float | None]
    ) -> Repriced:
        changes = plan.changes
        prices, as_made = self._on_date(changes.prices_on)
        altered = {*changes.move, *changes.service_tier, *plan.reasoning_factors}
        touched = altered | {self._agent_of[call_id] for call_id in (*plan.fates, *new_counts)}
        by_agent = {agent: 0 if agent in touched else sum(costs) for agent, costs in as_made.items()}
        lacks_rates = not self._lacking_rates <= touched
        for agent in touched & as_made.keys():
            for call, usd in zip(self._calls[agent], as_made[agent], strict=True):
                call_id = call.request_key, call.ordinal
                fate, new = plan.fates.get(call_id, UNTOUCHED), new_counts.get(call_id)
                if not fate.weight or (new and not new.is_made):
                    continue
                is_moved = fate.new_model is not None
                if new or agent in altered:
                    usd = self._new_usd(prices, call, new, plan, is_moved, volumes.get(agent))
                by_agent[agent] += fate.weight * usd
                if call.lacks_rates and call.usd and not is_moved:
                    lacks_rates = True
        return Repriced(by_agent, lacks_rates)

    def _new_usd(
        self,
        prices: PriceList,
        call: SampleCall,
        new: NewCounts | None,
        plan: Plan,
        is_moved: bool,
        volume: float | None,
    ) -> float:
        changes, agent = plan.changes, call.agent
        key, markup, output_tokens = self._keys[call.price_key], call.billed_ratio, None
        if is_moved:
            key, markup = PriceKey(request_model=changes.move[agent], service_tier=key.service_tier), None
        if call.is_chat and agent in changes.service_tier:
            key = key._replace(service_tier=changes.service_tier[agent])
        if call.output_tokens is not None:
            reasoning_left = plan.reasoning_factors.get(agent, {}).get(call.effort, 1)
            output_tokens = call.output_tokens - call.reasoning_tokens * (1 - reasoning_left)
            if is_moved and volume is not None:
                output_tokens *= volume
        return _usd(prices, call, key, new, output_tokens, markup)


def _usd(
    prices: PriceList,
    call: SampleCall,
    key: PriceKey,
    new: NewCounts | None,
    output_tokens: float | None,
    markup: float | None,
) -> float:
    """With no rates, the cost that the span carried is scaled with its tokens."""
    assert call.usd is not None
    if call.input_tokens is None or call.output_tokens is None or output_tokens is None:
        return call.usd
    counts = _counts(call, new, output_tokens)
    if (usd := prices.usd(key, call.start_ns, counts)) is not None:
        return usd if markup is None else usd * markup
    old_tokens = call.input_tokens + call.output_tokens
    return call.usd * ((counts["input"] + output_tokens) / old_tokens) if old_tokens else call.usd
