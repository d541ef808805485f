"""A long system prompt and tools that are not read from cache."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes
from tollgraph.profiles.engine import sql

CACHEABLE_TOKENS = 1_024  # providers do not cache a shorter prefix
_MOST_AGENTS = 4


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    for row in evidence.profile.rows(
        sql("analysis/savings/advisers/cache"), tokens=CACHEABLE_TOKENS, most=_MOST_AGENTS
    ):
        yield Remedy(
            **row,
            kind="cache",
            title=f"Cache {row['callee']}'s prompt",
            evidence=f"~{row['tokens']:,.0f} tokens of system prompt and tools are the same from call to call, "
            f"and {row['hit_rate']:.0%} of its input is read from cache",
            change="Put the fixed part first, and mark it for caching where the provider asks for that",
            risk="Cache writes cost more than plain input, so it loses if traffic thins",
            changes=Changes(cache_prefix={row["callee"]: None}),
        )
