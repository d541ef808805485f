"""Why input was paid for fresh, by agent and reason, and how much of it could have been read from cache."""

from typing import Literal, get_args

from pydantic import Field

from tollgraph.analysis.cache.calls import choose_recent_requests, recent_part
from tollgraph.analysis.cache.misses_words import detail_of
from tollgraph.analysis.cache.rules import rules_for
from tollgraph.analysis.results import Number, Result
from tollgraph.pricing.pricer import Pricer
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile
from tollgraph.profiles.question import Question, Row
from tollgraph.profiles.rates import KEY_COLUMNS

Reason = Literal[
    "first_use", "not_requested", "too_short", "expired", "concurrent",
    "system_changed", "tools_changed", "history_changed", "model_changed", "unexplained",
]  # fmt: skip
AVOIDABLE = frozenset(get_args(Reason)) - {"first_use", "too_short", "unexplained"}

# A shortfall is a miss only above this many tokens and, where the size is an estimate, this share of it.
_LEAST_MISS = 128
_SIZE_ERROR = 0.25
_LONGEST_WAIT_S = 3_600
_FRESH_TOKENS = (
    "SELECT agent, sum(input_tokens - cache_read_tokens) FROM cacheable_sums WHERE is_counted GROUP BY agent"
)


class CacheMiss(Result):
    """`cost_usd` is what the tokens cost above the price of reading them from cache."""

    agent: str
    reason: Reason
    calls: int
    tokens: int
    cost_usd: Number | None
    unpriced_calls: int
    avoidable: bool
    detail: str
    from_provider: bool  # whether a response gave this reason itself
    # What changed. In a system prompt: time, date, id, number or text. In the tools: order, presence or definition.
    kind: str | None = None
    position: int | None = None  # the system prompt's first character that differs, counted from 1
    system_chars: int | None = None
    common_ending: int | None = None  # how many characters at its end stay the same
    tool: str | None = None
    is_scaled: bool = Field(
        default=False,
        description="An estimate: recent requests were judged, and the agent's figures scaled to all.",
    )
    start_tokens: int | None = Field(
        default=None,
        description="The median size of the start that a lone message shares with an earlier one.",
    )
    idle_s: Number | None = None  # of an expired entry: the median time since it was last used


class CacheUse(Result):
    """The shares are of the input of the calls whose cache counts were reported."""

    reported: bool
    read_share: Number | None
    possible_share: Number | None  # with no avoidable miss
    unreported_calls: int


def _add_rules(question: Question) -> None:
    question.run(
        "CREATE TEMP TABLE miss_rule (price_key TEXT, ttl TEXT, mode TEXT, needs_marks BOOL, min_tokens INT,"
        " step INT, lifetime_s INT)"
    )
    for key, ttl, mode, provider, model in question.tuples(
        "SELECT price_key, ttl, mode, min(provider), min(model) FROM sent GROUP BY ALL"
    ):
        rules = rules_for(provider, model).asked_for(ttl, mode)
        question.run(
            "INSERT INTO miss_rule VALUES ($key, $ttl, $mode, $needs_marks, $minimum, $step, $lifetime_s)",
            key=key,
            ttl=ttl,
            mode=mode,
            needs_marks=rules.needs_marks,
            minimum=rules.minimum,
            step=rules.step,
            lifetime_s=rules.lifetimes[rules.default_ttl],
        )


def _rows(profile: Profile) -> list[Row]:
    with recent_part(profile).question() as question:
        choose_recent_requests(question)
        question.run(sql("analysis/cache/misses_sent").replace("{key_columns}", KEY_COLUMNS))
        _add_rules(question)
        question.add_rates("sent", Pricer(profile.config))
        rows = question.rows(
            sql("analysis/cache/misses"),
            least_miss=_LEAST_MISS,
            size_error=_SIZE_ERROR,
            longest_wait_s=_LONGEST_WAIT_S,
        )
        judged = dict(
            question.tuples("SELECT agent, sum(input_tokens - read_tokens) FROM sent GROUP BY agent")
        )
    # For each agent that has calls outside the recent requests: all its fresh input, over the part that was judged.
    with profile.question() as question:
        every = dict(question.tuples(_FRESH_TOKENS))
    factors = {agent: every[agent] / fresh for agent, fresh in judged.items() if 0 < fresh < every[agent]}
    scaled = [_scaled(row, factors.get(row["agent"])) for row in rows]
    return sorted(scaled, key=lambda row: -round(row["cost_usd"] or 0, 10))


def _scaled(row: Row, factor: float | None) -> Row:
    if factor is None:
        return row | {"is_scaled": False}
    counts = {name: round(row[name] * factor) for name in ("calls", "tokens", "tokens_in_reach")}
    usd = None if row["cost_usd"] is None else row["cost_usd"] * factor
    return row | counts | {"cost_usd": usd, "is_scaled": True}


def _miss(row: Row) -> CacheMiss:
    reason = row["reason"]
    particulars = {}
    # Marks alone would not help a prompt that also varies, so that row says so too.
    if reason in ("system_changed", "not_requested") and (change := row["system_change"]):
        particulars = {
            "kind": change["kind"],
            "position": change["position"] + 1,
            "system_chars": row["system_chars"],
            "common_ending": row["common_ending"],
        }
    elif reason == "tools_changed":
        particulars = row["tool_change"] or {}
    elif reason == "expired":
        particulars = {"idle_s": row["idle_s"]}
    figures = (
        "agent",
        "reason",
        "calls",
        "tokens",
        "cost_usd",
        "unpriced_calls",
        "from_provider",
        "start_tokens",
        "is_scaled",
    )
    return CacheMiss(
        **{name: row[name] for name in figures},
        **particulars,
        avoidable=reason in AVOIDABLE,
        detail=detail_of(row),
    )


@once_per_profile
def cache_use(profile: Profile) -> tuple[CacheUse, list[CacheMiss]]:
    """The misses are dearest first."""
    counts = profile.row("""
        SELECT sum(input_tokens) FILTER (is_counted) AS input, sum(cache_read_tokens) AS read,
               coalesce(sum(n) FILTER (NOT is_counted), 0) AS unreported
        FROM cacheable_sums
    """)
    total = counts["input"]
    rows = _rows(profile) if total else []
    within_reach = sum(row["tokens_in_reach"] for row in rows if row["reason"] in AVOIDABLE)
    use = CacheUse(
        reported=bool(total),
        read_share=counts["read"] / total if total else None,
        possible_share=(counts["read"] + within_reach) / total if total else None,
        unreported_calls=counts["unreported"],
    )
    return use, [_miss(row) for row in rows]


def cache_misses(profile: Profile) -> list[CacheMiss]:
    return cache_use(profile)[1]
