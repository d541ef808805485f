"""One run's context, call by call."""

from tollgraph.analysis.results import Result
from tollgraph.model.content import CONTENT_KINDS
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

MOST_CALLS = 12


class Reading(Result):
    """One call's input."""

    number: int  # in its run, from 1
    input_tokens: int
    cache_read_tokens: int
    cost_usd: float | None  # of the whole call
    parts: list[tuple[str, int]]  # tokens by kind of content


class GrowingRun(Result):
    agent: str
    request_id: str
    link: str | None
    run_calls: int
    run_input_tokens: int
    readings: list[Reading]


def growing_run(profile: Profile) -> GrowingRun | None:
    """The run whose calls read the most beyond its first one's size. None if no run grows."""
    rows = profile.rows(sql("analysis/page/growing_run"), most=MOST_CALLS)
    if not rows:
        return None
    readings = []
    for row in rows:
        sizes = row["parts"] or {"unknown": row["input_tokens"]}
        row["parts"] = [(kind, sizes[kind]) for kind in CONTENT_KINDS if kind in sizes]
        readings.append(Reading(**row))
    return GrowingRun(**rows[0], link=profile.config.link(rows[0]["trace_id"]), readings=readings)
