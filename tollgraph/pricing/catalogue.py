"""Tariffs from genai-prices. Its data is bundled, so nothing is fetched."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Any

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, Provider, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from tollgraph.model.units import UNITS
from tollgraph.pricing.rates import PriceKey, Rates, Tariff, for_every_unit

# Convention names that the catalogue misses or mistakes.
_PROVIDER_IDS = {"azure.ai.openai": "azure", "az.ai.openai": "azure", "gcp.gen_ai": "google", "x_ai": "x-ai"}
_PROVIDER_IDS |= {"xai": "x-ai", "gemini": "google", "vertex_ai": "google", "bedrock": "aws"}
_LOCAL = re.compile(r"ollama|llama[._-]?cpp|vllm|lm[_-]?studio")
# `deepseek-r1:8b` runs on the user's machine, whatever DeepSeek's API charges.
_LOCAL_TAG = re.compile(r"^(?!ft:).*(:(\d+(\.\d+)?[bm]|latest)|\.gguf)")
# Names that tell their provider, though the catalogue does not say so.
_TELLING_NAMES = [
    ("openai", re.compile(r"text-embedding-")),
    ("aws", re.compile(r"((us|eu|apac|global)\.)?(anthropic|amazon|meta|mistral|cohere)\.")),
]


def _candidates(provider: str | None, model: str) -> Iterator[tuple[str | None, str]]:
    prefix, _, bare = model.rpartition("/")
    for name, model_name in ((provider, model), (prefix, bare), (provider, bare)):
        if name and find_provider_by_id(get_snapshot().providers, _PROVIDER_IDS.get(name, name)):
            yield _PROVIDER_IDS.get(name, name), model_name
    yield None, model
    yield from ((provider_id, model) for provider_id, pattern in _TELLING_NAMES if pattern.match(model))
    if prefix == "models" or find_provider_by_id(get_snapshot().providers, _PROVIDER_IDS.get(prefix, prefix)):
        yield None, bare


def find(provider: str | None, model: str) -> tuple[Provider, ModelInfo] | None:
    provider, model = provider and provider.lower(), model.lower()
    if _LOCAL.match(provider or "") or _LOCAL.match(model) or _LOCAL_TAG.match(model):
        return None
    for provider_id, name in _candidates(provider, model):
        try:
            return get_snapshot().find_provider_model(name, None, provider_id, None)
        except LookupError:
            continue
    return None


def _at_size(price: Any, above_tokens: int) -> float | None:
    if isinstance(price, TieredPrices):
        reached = [tier.price for tier in price.tiers if tier.start <= above_tokens]
        return float(reached[-1] if reached else price.base)
    return None if price is None else float(price)


def _flatten(prices: dict[str, Any], above_tokens: int, list_output: float, factor: float) -> Rates:
    given = {
        name: price * factor * (1e6 / unit.per)
        for name, unit in UNITS.items()
        if (price := _at_size(prices.get(unit.catalogue_key), above_tokens)) is not None
    }
    return Rates(above_tokens, for_every_unit(given), list_output)


def _price_context(key: PriceKey) -> dict[str, str]:
    context = {"speed": key.speed} if key.speed else {}
    if key.service_tier:
        context["processing" if key.service_tier == "batch" else "service_tier"] = key.service_tier
    return context


def tariff(provider: Provider, info: ModelInfo, key: PriceKey, discount: float) -> Tariff:
    # A reseller that borrows another provider's list prices does not inherit its service tiers.
    context = _price_context(key) if any(info is model for model in provider.models) else {}

    def rates_at(moment: datetime) -> list[Rates]:
        prices = vars(info.get_prices(moment, context))
        if prices.get("input_mtok") is None and prices.get("output_mtok") is None:
            return []  # the catalogue would call this $0
        list_output = _at_size(vars(info.get_prices(moment)).get("output_mtok"), 0) or 0
        starts = {
            t.start for price in prices.values() if isinstance(price, TieredPrices) for t in price.tiers
        }
        return [_flatten(prices, start, list_output, 1 - discount) for start in sorted({0, *starts})]

    conditional: list[Any] = info.prices if isinstance(info.prices, list) else []
    constraints = [entry.constraint for entry in [*conditional, *(info.price_variants or ())]]
    windows = [c for c in constraints if isinstance(c, TimeOfDateConstraint)]
    applied = [
        value
        for value in context.values()
        if any(value in v.when.values() for v in info.price_variants or ())
    ]
    notes = [f"catalogue entry {provider.id}/{info.id}", *(value for value in applied if value != "default")]
    return Tariff(
        info.id,
        "catalogue",
        ", ".join(notes + ([f"{discount * 100:g}% off"] if discount else [])),
        rates_at,
        [c.start_date for c in constraints if isinstance(c, StartDateConstraint)],
        [edge for window in windows for edge in (window.start_time, window.end_time)],
    )
