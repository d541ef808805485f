"""Why a profile has no requests, and what to do next."""

from pathlib import Path
from typing import TYPE_CHECKING

from tollgraph.model.conventions import DEFAULT_STORE
from tollgraph.model.errors import did_you_mean
from tollgraph.profiles.rates import to_moment

if TYPE_CHECKING:
    from tollgraph.profiles.profile import Profile

DEMO_STORE = ".tollgraph-demo"
_FIRST_STEPS = """
  See an example      {demo}
  Trace your app      tollgraph run -- python app.py
  Read an export      tollgraph report traces.jsonl
  Receive OTLP        tollgraph serve --port 4318"""


def why_empty(profile: "Profile") -> str:
    if not profile.files:
        location = profile.stores[0].location
        demo = f"tollgraph report --store {DEMO_STORE}" if Path(DEMO_STORE).is_dir() else "tollgraph demo"
        shown = f"./{location}" if location == DEFAULT_STORE else location
        return f"No traces yet in {shown}.\n{_FIRST_STEPS.format(demo=demo)}"
    filters, unlabelled = (
        profile.filters,
        profile.narrowed(request_class=None, service=None, variant=None, release=None),
    )
    if requests := unlabelled.value("SELECT count(*) FROM all_requests"):
        asked = {
            "class": filters.request_class,
            "service": filters.service,
            "variant": filters.variant,
            "release": filters.release,
        }
        given = {column: value for column, value in asked.items() if value is not None}
        if not given:
            return (
                f"All {requests:,} requests are baselines, which stay out of the bill.\n"
                "Record the graph too, or see these with: tollgraph report --variant baseline"
            )
        flags = " ".join(f"--{column} {value}" for column, value in given.items())
        hints = (_hint(unlabelled, column, value) for column, value in given.items())
        return f"None of {requests:,} requests matches {flags}.{''.join(hints)}"
    if filters.since or filters.until:
        first = to_moment(min(file.first_s for _, file in profile.files) * 10**9)
        last = to_moment(max(file.last_s for _, file in profile.files) * 10**9)
        return (
            f"No request started in that period. The traces run from {first:%Y-%m-%d %H:%M} to "
            f"{last:%Y-%m-%d %H:%M} UTC: change --since or --until."
        )
    spans = profile.value("SELECT sum(spans) FROM span_counts")
    advice = "Check that the model's client is instrumented; `tollgraph doctor` lists what is."
    return "\n".join(
        [f"There are {spans:,} spans, but no model call and no agent.", *profile.warnings, advice]
    )


def _hint(profile: "Profile", column: str, value: str) -> str:
    query = (
        f"SELECT DISTINCT {column} AS name FROM all_requests WHERE name IS NOT NULL ORDER BY name LIMIT 1000"
    )
    seen = [row["name"] for row in profile.rows(query)]
    if value in seen or not seen:
        return ""
    return did_you_mean(value, seen) or f" Seen: {', '.join(seen[:10])}."
