"""Choosing each span's dialect: one trace mixes several, and a scope can be wrong."""

import functools

from tollgraph.ingest.attributes.dialect import Dialect
from tollgraph.ingest.dialects import (
    agent_framework,
    anthropic_sdk,
    autogen,
    claude_code,
    genai,
    google_adk,
    langfuse,
    langsmith,
    litellm,
    logfire,
    mlflow,
    openinference,
    openlit,
    openllmetry,
    pydantic_ai,
    strands,
    transcript,
    vercel,
)
from tollgraph.ingest.model import RawSpan

# The first that fits wins. Those with a vocabulary of their own precede those that refine the conventions.
DIALECTS = [
    module.DIALECT
    for module in (
        transcript,
        langsmith,
        claude_code,
        vercel,
        openinference,
        mlflow,
        litellm,
        openllmetry,
        google_adk,
        pydantic_ai,
        strands,
        openlit,
        agent_framework,
        anthropic_sdk,
        autogen,
        logfire,
        genai,
        langfuse,
    )
]
_NONE = len(DIALECTS)
_RANKS = {marker: rank for rank, dialect in enumerate(DIALECTS) for marker in dialect.markers}
_MARKERS = frozenset(_RANKS)
_SPAN_NAMES = tuple(name for dialect in DIALECTS for name in dialect.span_names)


@functools.lru_cache(maxsize=1024)
def _rank(scope: str, markers: frozenset[str]) -> int:
    by_scope = (rank for rank, dialect in enumerate(DIALECTS) if scope.startswith(dialect.scopes))
    return min((*by_scope, *(_RANKS[marker] for marker in markers)), default=_NONE)


def dialect_of(raw: RawSpan) -> Dialect | None:
    best = _rank(raw.scope[:64], _MARKERS.intersection(raw.attributes))
    if raw.name.startswith(_SPAN_NAMES):
        best = min(best, next(rank for rank, d in enumerate(DIALECTS) if raw.name.startswith(d.span_names)))
    return DIALECTS[best] if best < _NONE else None
