"""The bill split by one key or several: `report --by`."""

from collections.abc import Sequence

from pydantic import Field

from tollgraph.analysis.results import Causes, Figures, Number, Result, Spread
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.engine import CAUSE_SUMS, FIGURES, json_pointer, literal, sql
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
NO_TOOL = "(no tool)"
_SUGGESTED = ("service", "release", "environment")
_MOST_VALUES = 30


class Group(Figures):
    name: str
    requests: int
    cost_per_request_usd: Spread  # of what each complete request spent in this group
    causes: Causes


class CrossedGroup(Group):
    keys: dict[str, str] = Field(description="with several `--by` keys, the value of each")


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
    groups: list[Group] | list[CrossedGroup] | list[ContentGroup]


def kept_keys(profile: Profile) -> list[str]:
    query = "SELECT DISTINCT unnest(json_keys(attributes)) AS key FROM requests WHERE attributes IS NOT NULL"
    return sorted(row["key"] for row in profile.rows(query))


def _attribute(key: str) -> str:
    return f"(attributes ->> {literal(json_pointer(key))})"


def _source(profile: Profile, by: str) -> tuple[str, str]:
    # An attribute of this name could be grouped by before the key existed.
    if by.lower() in KEYS and not (by == "month" and by in profile.config.kept_attributes):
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


def _each_key(profile: Profile, by: str | Sequence[str]) -> list[str]:
    """`tenant,model` is two keys, unless an attribute has that name."""
    keys: list[str] = []
    for given in [by] if isinstance(by, str) else by:
        is_list = "," in given.strip(", ") and given not in kept_keys(profile)
        keys += filter(None, map(str.strip, given.split(","))) if is_list else [given]
    return list(dict.fromkeys(keys))


def _by_content(profile: Profile, by: str) -> Grouping:
    query = sql("analysis/content/content_groups")
    found = profile.rows(query, by_tool=by.lower() == "tool", no_tool=NO_TOOL, unnamed="(unnamed)")
    return Grouping(by=by, groups=[ContentGroup(**row) for row in found])


def group(profile: Profile, by: str | Sequence[str]) -> Grouping:
    keys = _each_key(profile, by)
    for key in keys:
        if key.lower() in CONTENT_KEYS and key not in profile.config.kept_attributes:
            if len(keys) > 1:
                raise TollgraphError(
                    f"--by {key} splits each call's cost, so it cannot be combined with another key.\n"
                    "Give it alone, and narrow the traces with --class, --service or --since."
                )
            return _by_content(profile, key)
    times = [place for place, key in enumerate(keys, 1) if key.lower() in TIME_KEYS]
    with profile.question() as question:
        add_request_parts(profile, question, keys)
        found = question.rows(sql("analysis/bill/groups"), times=times)
    rows = [row | {"name": " · ".join(row["names"]), "causes": Causes.of(row)} for row in found]
    if len(keys) == 1:
        return Grouping(by=keys[0], groups=[Group(**row) for row in rows])
    crossed = [CrossedGroup(**row, keys=dict(zip(keys, row["names"], strict=True))) for row in rows]
    return Grouping(by=",".join(keys), groups=crossed)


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
