"""The keys that split the bill, for `report --by` and for budgets on a total."""

from collections.abc import Sequence

from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES, json_pointer, literal
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question

NONE = "(none)"
# Key → the view that has it, and its expression there.
KEYS = {
    "request": ("requests", "request_id"),
    "class": ("requests", "class"),
    "conversation": ("requests", "conversation_id"),
    "user": ("requests", "user_id"),
    "task": ("requests", "task"),
    "variant": ("requests", "variant"),
    "day": ("requests", "make_timestamp(start_ns // 1000)::DATE::VARCHAR"),
    "month": ("requests", "strftime(make_timestamp(start_ns // 1000), '%Y-%m')"),
    "service": ("requests", "service"),
    "release": ("requests", "release"),
    "environment": ("requests", "environment"),
    "path": ("runs", "replace(path, path_separator(), ' → ')"),
    "agent": ("runs", "agent"),
    "team": ("runs", "(SELECT team FROM teams WHERE teams.name = agent)"),
    "model": ("calls", "model"),
    "tier": ("calls", "coalesce(tier, 'unknown')"),
}
TIME_KEYS = ("day", "month")
# From the coarsest to the finest, each with the columns that tell which of its rows a finer row lies in.
_VIEWS = {"requests": ["request_key"], "runs": ["request_key", "run_key"], "calls": []}
# These split each call's cost, and not the calls.
CONTENT_KEYS = ("tool", "content")


def kept_keys(profile: Profile) -> list[str]:
    query = "SELECT DISTINCT unnest(json_keys(attributes)) AS key FROM requests WHERE attributes IS NOT NULL"
    return sorted(row["key"] for row in profile.rows(query))


def attribute(key: str) -> str:
    return f"(attributes ->> {literal(json_pointer(key))})"


def _source(profile: Profile, by: str) -> tuple[str, str]:
    # An attribute of this name could be grouped by before the key existed.
    if by.lower() in KEYS and not (by == "month" and by in profile.config.kept_attributes):
        return KEYS[by.lower()]
    kept = kept_keys(profile)
    if by in kept:
        return "requests", attribute(by)
    if by in profile.config.kept_attributes:
        raise TollgraphError(
            f"No request has the attribute {by}. An attribute is kept only from when the config names it, "
            "so record or import again."
        )
    choices = [*KEYS, *CONTENT_KEYS, *kept]
    raise TollgraphError(
        f"Cannot group by {by}.{did_you_mean(by, choices)}\nChoose from: {', '.join(choices)}.\n"
        f'To keep an attribute, put keep_attributes = ["{by}"] at the top of tollgraph.toml.'
    )


def add_request_parts(profile: Profile, question: Question, keys: Sequence[str]) -> None:
    """Creates `request_part`: what each request spent in each group. `names` has the group's value of each key."""
    sources = [_source(profile, key) for key in keys]
    *coarser, finest = [view for view in _VIEWS if view in dict(sources)]

    def values_in(view: str) -> str:
        return ", ".join(f"{value} AS key_{n}" for n, (home, value) in enumerate(sources) if home == view)

    rows = f"(SELECT *, {values_in(finest)} FROM {finest}) f"
    for view in coarser:
        same = " AND ".join(f"f.{column} IS NOT DISTINCT FROM {view}.{column}" for column in _VIEWS[view])
        rows += (
            f" LEFT JOIN (SELECT {', '.join(_VIEWS[view])}, {values_in(view)} FROM {view}) {view} ON {same}"
        )
    names = ", ".join(f"coalesce(key_{n}, '{NONE}')" for n in range(len(keys)))
    parts = f"SELECT [{names}] AS names, f.* FROM {rows}"
    if finest != "requests":
        parts = f"SELECT names, request_key, incomplete, {FIGURES}, {CAUSE_SUMS} FROM ({parts}) GROUP BY ALL"
    teams = [[name, agent.team] for name, agent in profile.config.agents.items()]
    question.add_table("teams", ["name", "team"], teams)
    question.run(f"CREATE TEMP VIEW request_part AS {parts}")
