"""The bill split by one key or several: `report --by`."""

from collections.abc import Sequence

from pydantic import Field

from tollgraph.analysis.keys import CONTENT_KEYS, KEYS, TIME_KEYS, add_request_parts, attribute, kept_keys
from tollgraph.analysis.results import Causes, Figures, Number, Result, Spread
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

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
    for row in found:
        row.update(name=" · ".join(row["names"]), causes=Causes.of(row))
    if len(keys) == 1:
        return Grouping(by=keys[0], groups=[Group(**row) for row in found])
    crossed = [CrossedGroup(**row, keys=dict(zip(keys, row["names"], strict=True))) for row in found]
    return Grouping(by=",".join(keys), groups=crossed)


def suggested_keys(profile: Profile) -> list[str]:
    """With no classes declared: the keys with a few values, by how much of the spread in cost each explains."""
    keys = {key: KEYS[key][1] for key in _SUGGESTED} | {key: attribute(key) for key in kept_keys(profile)}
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
