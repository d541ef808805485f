"""What a response says about its own price: in its usage, or in its headers."""

from collections.abc import Mapping
from typing import Any

from tollgraph.model import conventions as names
from tollgraph.providers.api import Json
from tollgraph.providers.content import label, mapping

OPENROUTER = "openrouter"
_TICKS_PER_USD = 1e10  # xAI's
_TIER_HEADERS = ("x-gemini-service-tier", "x-amzn-bedrock-service-tier")


def _usd(value: Any) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e15 else None


def reported_cost(usage: Json) -> float | None:
    """Whoever worked it out. With the user's own key at OpenRouter, the provider's charge comes on top."""
    upstream = usage.get("is_byok") and mapping(usage.get("cost_details")).get("upstream_inference_cost")
    return (_usd(usage.get("cost")) or 0) + (_usd(upstream) or 0) or None


def billed_cost(usage: Json, provider: str | None = None) -> float | None:
    """Only what the biller itself states. LiteLLM, for one, puts its own estimate in `cost`."""
    if (ticks := _usd(usage.get("cost_in_usd_ticks"))) is not None:
        return ticks / _TICKS_PER_USD
    if isinstance(cost := usage.get("cost"), dict):  # Perplexity
        return _usd(cost.get("total_cost"))
    if usage.get("is_byok"):
        has_both = _usd(mapping(usage.get("cost_details")).get("upstream_inference_cost"))
        return reported_cost(usage) if has_both else None
    return _usd(cost) if provider == OPENROUTER or "is_byok" in usage or "cost_details" in usage else None


def header_facts(headers: Mapping[str, str]) -> Json:
    facts: Json = {}
    for name, value in headers.items():
        if (header := name.lower()) in _TIER_HEADERS:
            facts[names.SERVICE_TIER] = label(value)
        elif header == "x-litellm-response-cost":
            try:
                facts[names.COST] = _usd(float(value)) or None
            except ValueError:  # "None", where the proxy has no price
                continue
    return facts
