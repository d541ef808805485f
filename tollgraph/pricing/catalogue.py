"""Tariffs from genai-prices. Its data is bundled, so nothing is fetched."""

import math
import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from genai_prices.data_snapshot import find_provider_by_id, get_snapshot
from genai_prices.types import ModelInfo, Provider, StartDateConstraint, TieredPrices, TimeOfDateConstraint

from tollgraph.model.units import UNITS
from tollgraph.pricing import supplement
from tollgraph.pricing.rates import Rates, Tariff, Term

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
    yield from ((maker, model) for maker, pattern in _TELLING_NAMES if pattern.match(model))
    if prefix == "models" or find_provider_by_id(get_snapshot().providers, _PROVIDER_IDS.get(prefix, prefix)):
        yield None, bare


def provider_id(name: str) -> str:
    """One name for all of a provider's spellings."""
    name = name.strip().lower()
    found = find_provider_by_id(get_snapshot().providers, _PROVIDER_IDS.get(name, name))
    return found.id if found else name


def find(provider: str | None, model: str) -> tuple[Provider, ModelInfo] | None:
    provider, model = provider and provider.lower(), model.lower()
    if _LOCAL.match(provider or "") or _LOCAL.match(model) or _LOCAL_TAG.match(model):
        return None
    for candidate, name in _candidates(provider, model):
        try:
            return get_snapshot().find_provider_model(name, None, candidate, None)
        except LookupError:
            continue
    return None


def _at_size(price: Any, above_tokens: int) -> float | None:
    if isinstance(price, TieredPrices):
        reached = [tier.price for tier in price.tiers if tier.start <= above_tokens]
        return float(reached[-1] if reached else price.base)
    return None if price is None else float(price)


def _flatten(prices: dict[str, Any], above_tokens: int, share: float) -> dict[str, float]:
    return {
        name: price * share * (1e6 / unit.per)
        for name, unit in UNITS.items()
        if (price := _at_size(prices.get(unit.catalogue_key or ""), above_tokens)) is not None
    }


def _condition(term: Term) -> tuple[str, str]:
    """The catalogue's words for a term."""
    return "processing" if term.value == "batch" else term.kind.replace(" ", "_"), term.value


def tariff(provider: Provider, info: ModelInfo, name: str, terms: Sequence[Term], discount: float) -> Tariff:
    """With the supplement's prices where the catalogue has none. `name` is the model's, as it was seen."""
    # A reseller that borrows another provider's list prices does not inherit its service tiers.
    variants = (info.price_variants or []) if any(info is model for model in provider.models) else []
    context = dict(map(_condition, terms)) if variants else {}
    multipliers = {term: supplement.multiplier(provider.id, name, *term) for term in terms}

    def is_listed(term: Term, moment: datetime | None = None) -> bool:
        return any(
            _condition(term) in v.when.items()
            and not (moment and v.constraint and not v.constraint.active(moment))
            for v in variants
        )

    def rates_at(moment: datetime) -> list[Rates]:
        prices = vars(info.get_prices(moment, context))
        if all(price is None for price in prices.values()):
            return []  # the catalogue would call this $0
        list_output = _at_size(vars(info.get_prices(moment)).get("output_mtok"), 0) or 0
        starts = {
            t.start for price in prices.values() if isinstance(price, TieredPrices) for t in price.tiers
        }
        unlisted = [term for term in terms if not is_listed(term, moment)]
        factor = math.prod(multipliers[term] or 1 for term in unlisted)
        unpriced = tuple(term for term in unlisted if multipliers[term] is None)
        sizes = []
        for start in sorted({0, *starts}):
            listed = _flatten(prices, start, 1 - discount)
            listed |= supplement.missing_rates(provider.id, name, listed, 1 - discount)
            sizes.append(Rates(start, listed, list_output, unpriced).with_tokens_times(factor))
        return sizes

    conditional: list[Any] = info.prices if isinstance(info.prices, list) else []
    constraints = [entry.constraint for entry in [*conditional, *(info.price_variants or ())]]
    windows = [c for c in constraints if isinstance(c, TimeOfDateConstraint)]
    notes = [f"catalogue entry {provider.id}/{info.id}"]
    for term, factor in multipliers.items():
        if is_listed(term):
            notes.append(term.value)
        elif factor and factor != 1:
            notes.append(f"×{factor:g} for {term} as of {supplement.CHECKED}")
    return Tariff(
        info.id,
        "catalogue",
        ", ".join(notes + ([f"{discount * 100:g}% off"] if discount else [])),
        rates_at,
        [c.start_date for c in constraints if isinstance(c, StartDateConstraint)],
        [edge for window in windows for edge in (window.start_time, window.end_time)],
    )
