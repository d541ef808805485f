"""Why a change to an agent's cache, prompts or tier cannot be priced, or does less than one would think."""

from collections.abc import Mapping
from datetime import UTC, datetime

from tollgraph.analysis.cache.rules import rules_for
from tollgraph.analysis.savings.replay import Replay
from tollgraph.model.changes import Change, Changes
from tollgraph.model.errors import TollgraphError
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey, midnight
from tollgraph.profiles.rates import to_moment

_CACHE_CHANGES = ("cache_prefix", "cache_history", "cache_ttl")


def require_lifetime(agent: str, changes: Changes, replay: Replay) -> None:
    ttl, moved_to = changes.cache_ttl[agent], changes.move.get(agent)
    rules = {call.model: call.rules for call in replay.by_agent[agent]}
    if moved_to:
        rules = {moved_to: rules_for(None, moved_to)}
    if rules and not any(ttl in one.lifetimes for one in rules.values()):
        model, its_rules = next(iter(rules.items()))
        has = " or ".join(its_rules.lifetimes) if its_rules.is_documented else None
        hint = f"Use {has}." if has else "The rules of its cache are not known."
        raise TollgraphError(f"{model}, which {agent} runs on, has no cache lifetime {ttl}. {hint}")


def require_tier(agent: str, changes: Changes, replay: Replay, pricer: Pricer) -> None:
    tier, calls = changes.service_tier[agent], replay.by_agent[agent]
    if not PriceKey(service_tier=tier).terms or not calls:
        return
    keys = {PriceKey(call.provider, call.model) for call in calls}
    if agent in changes.move:
        keys = {PriceKey(request_model=changes.move[agent])}

    def prices(key: PriceKey, moment: datetime) -> list[Mapping[str, float]]:
        return [rates.listed for rates in pricer.tariff(key).rates_at(moment)]

    def is_offered(moment: datetime) -> bool:
        return any(prices(key._replace(service_tier=tier), moment) != prices(key, moment) for key in keys)

    if not is_offered(midnight(changes.prices_on) if changes.prices_on else to_moment(calls[-1].start_ns)):
        models, now = (
            " or ".join(sorted({key.request_model or "its model" for key in keys})),
            datetime.now(UTC),
        )
        hint = f" It has now: add --prices-on {now.date()}." if is_offered(now) else ""
        when = " at the time" if hint else ""
        raise TollgraphError(f"No {tier} tier is listed for {models}{when}, which {agent} runs on.{hint}")


def cache_caveat(change: Change, replay: Replay) -> str | None:
    agent, calls = change.agent, replay.by_agent[change.agent]
    if change.field not in _CACHE_CHANGES or not calls:
        return None
    if (
        change.field == "cache_prefix"
        and change.value is None
        and not any(call.head_tokens for call in calls)
    ):
        raise TollgraphError(
            f"The spans of {agent} do not give the size of its system prompt and tools.\n"
            f"Give it in tokens: --cache-prefix {agent}=2000"
        )
    if not replay.reports_cache(agent):
        return f"The calls of {agent} report no cache counts, so no hits are promised."
    last = calls[-1]
    if (trust := replay.trust(agent, last.model)) < 1:
        return f"{last.model} gives {trust:.0%} of the hits that its rules allow, so only that share is promised."
    if change.field == "cache_prefix":
        if all((change.value or call.head_tokens) < call.rules.minimum for call in calls):
            return f"The prefix of {agent} is under the {last.rules.minimum:,} tokens that {last.model} needs to cache."
    elif change.field == "cache_history":
        if not any(call.rules.needs_marks for call in calls):
            return f"{last.model} caches the history of {agent} without being asked."
        if all(call.turn == 1 for call in calls):
            return f"No call of {agent} is seen to continue the one before it, so it has no history to cache."
    return None
