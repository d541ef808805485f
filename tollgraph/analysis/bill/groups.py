"""The bill split by one key: `report --by`."""

from tollgraph.analysis.results import Causes, Figures, Number, Result, Spread
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES, json_pointer, literal, sql
from tollgraph.profiles.profile import Profile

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
    "service": ("requests", "service"),
    "release": ("requests", "release"),
    "environment": ("requests", "environment"),
    "path": ("runs", "replace(path, path_separator(), ' → ')"),
    "agent": ("runs", "agent"),
    "team": ("runs", "(SELECT team FROM teams WHERE teams.name = agent)"),
    "model": ("calls", "model"),
    "tier": ("calls", "coalesce(tier, 'unknown')"),
}
# These split each call's cost, and not the calls.
CONTENT_KEYS = ("tool", "content")
NO_TOOL = "(no tool)"
_SUGGESTED = ("service", "release", "environment")
_MOST_VALUES = 30


class Group(Figures):
    name: str
    requests: int
    cost_per_request_usd: Spread  # of what each complete request spent in this group
    causes: Causes


class ContentGroup(Result):
    """A tool, or a kind of content."""

    name: str
    tokens: int
    cost_usd: float | None
    schema_usd: float | None
    results_usd: float | None
    tokens_each: Number | None  # for a tool, this and `reads` are of its results
    reads: Number | None


class Grouping(Result):
    by: str
    groups: list[Group] | list[ContentGroup]


def kept_keys(profile: Profile) -> list[str]:
    query = "SELECT DISTINCT unnest(json_keys(attributes)) AS key FROM requests WHERE attributes IS NOT NULL"
    return sorted(row["key"] for row in profile.rows(query))


def _attribute(key: str) -> str:
    return f"(attributes ->> {literal(json_pointer(key))})"


def _source(profile: Profile, by: str) -> tuple[str, str]:
    if by.lower() in KEYS:
        return KEYS[by.lower()]
    kept = kept_keys(profile)
    if by in kept:
        return "requests", _attribute(by)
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


def group(profile: Profile, by: str) -> Grouping:
    if by.lower() in CONTENT_KEYS and by not in profile.config.kept_attributes:
        query = sql("analysis/content/content_groups")
        found = profile.rows(query, by_tool=by.lower() == "tool", no_tool=NO_TOOL, unnamed="(unnamed)")
        return Grouping(by=by, groups=[ContentGroup(**row) for row in found])
    view, key = _source(profile, by)
    parts = f"SELECT coalesce({key}, '{NONE}') AS name, * FROM {view}"
    if view != "requests":
        parts = f"SELECT name, request_key, incomplete, {FIGURES}, {CAUSE_SUMS} FROM ({parts}) GROUP BY ALL"
    teams = [[name, agent.team] for name, agent in profile.config.agents.items()]
    with profile.question() as question:
        question.add_table("teams", ["name", "team"], teams)
        question.run(f"CREATE TEMP VIEW request_part AS {parts}")
        found = question.rows(sql("analysis/bill/groups"), by_name=by.lower() == "day")
    return Grouping(by=by, groups=[Group(**row, causes=Causes.of(row)) for row in found])


def suggested_keys(profile: Profile) -> list[str]:
    """With no classes declared: the keys with a few values, by how much of the spread in cost each explains."""
    keys = {key: KEYS[key][1] for key in _SUGGESTED} | {key: _attribute(key) for key in kept_keys(profile)}
    explained = {
        key: profile.value(f"""
            SELECT if(count(*) BETWEEN 2 AND {_MOST_VALUES}, sum(n * mean * mean), NULL)
            FROM (SELECT count(*) AS n, coalesce(avg(cost_usd), 0) AS mean FROM requests GROUP BY {expression})
        """)
        for key, expression in keys.items()
    }
    useful = sorted(
        (key for key in keys if explained[key] is not None), key=lambda key: -round(explained[key], 12)
    )
    return [*useful[:3], "path"]
