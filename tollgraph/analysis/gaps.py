"""What is unknown or doubtful in the data, each with its fix."""

from collections.abc import Iterator

from tollgraph.analysis.results import Result
from tollgraph.ingest.attributes.caveats import CAVEATS
from tollgraph.profiles.profile import Profile

_SPLIT_REQUESTS = 3
_NAMED_MODELS = 5


class Gap(Result):
    kind: str
    count: int
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


def counted(count: int, noun: str, verbs: str = "") -> str:
    """`counted(2, "call", "has/have")` is "2 calls have"."""
    verb = verbs.split("/")[0 if count == 1 else -1]
    return f"{count:,} {noun}{'' if count == 1 else 's'} {verb}".rstrip()


def _unpriced(profile: Profile) -> Iterator[Gap]:
    rows = profile.rows("""
        SELECT model, count(*) AS calls FROM calls WHERE unpriced_calls > 0 GROUP BY ALL ORDER BY calls DESC, model
    """)
    named = [(row["model"] or "an unnamed model", row["calls"]) for row in rows[:_NAMED_MODELS]]
    if rest := rows[_NAMED_MODELS:]:
        named.append((counted(len(rest), "other model"), sum(row["calls"] for row in rest)))
    for model, calls in named:
        yield Gap(
            kind="unpriced",
            count=calls,
            problem=f"{counted(calls, 'call')} to {model} {'has' if calls == 1 else 'have'} no price.",
            fix="Add a price or an alias to tollgraph.toml; see `tollgraph prices`.",
        )


def _of_requests(profile: Profile) -> Iterator[Gap]:
    seen = profile.row("""
        SELECT coalesce(sum(calls_without_usage), 0) AS no_usage, coalesce(sum(calls_from_sums), 0) AS from_sums,
               count(*) FILTER (incomplete) AS incomplete, count(*) AS requests,
               count(*) FILTER (calls = 1 AND NOT is_marked) AS one_call,
               count(*) FILTER (sample_weight > 1) AS sampled, coalesce(sum(unpriced_calls), 0) AS unpriced,
               (SELECT coalesce(sum(calls), 0) FROM runs WHERE kind IS NULL) AS unattributed,
               (SELECT count(*) FROM deliveries WHERE state = 'stalled') AS stalled
        FROM requests
    """)
    if seen["unpriced"]:
        yield from _unpriced(profile)
    if seen["one_call"] < max(_SPLIT_REQUESTS, seen["requests"] / 2):
        seen["one_call"] = 0
    for kind, noun, verbs, problem, fix in _REQUEST_GAPS:
        if count := seen[kind]:
            yield Gap(kind=kind, count=count, problem=f"{counted(count, noun, verbs)} {problem}", fix=fix)


_REQUEST_GAPS = [
    (
        *("no_usage", "call", "has/have", "no usage, so the bill leaves that out."),
        "Read streams to their end. For OpenAI chat streams, run the app with TOLLGRAPH_STREAM_USAGE=true, "
        'or pass stream_options={"include_usage": True}.',
    ),
    (
        *("from_sums", "call", "is/are", "known only from an agent span's total, and may be several."),
        "Add an instrumentation for the model's client.",
    ),
    (
        *("incomplete", "request", "is/are", "incomplete: in the bill, but left out of ratios."),
        "Spans are missing or still to come. Check that every service exports, and flushes at exit.",
    ),
    (
        *("one_call", "request", "is/are"),
        "one call each. If they are turns of larger requests, those are split, and stacked "
        "instrumentations may count a call twice.",
        "To join them, open one span, such as tollgraph.request(), around each request.",
    ),
    (
        *("unattributed", "call", "is/are", "in no agent."),
        "Mark agents with @tollgraph.agent, or instrument your framework.",
    ),
    (
        *("sampled", "request", "was/were", "sampled, and totals are as observed."),
        "The scaled estimate stands beside them.",
    ),
    (
        *("stalled", "handoff", "is/are", "stalled: sent and never started."),
        "Check that the recipient is up, and traced.",
    ),
]


def _of_spans(profile: Profile) -> Iterator[Gap]:
    for row in profile.rows("""
        SELECT caveat, sum(spans) AS spans, sum(spans_dropped) AS dropped FROM span_counts GROUP BY ALL ORDER BY caveat
    """):
        if row["dropped"]:
            yield Gap(
                kind="dropped",
                count=row["dropped"],
                problem=f"{counted(row['dropped'], 'span', 'was/were')} dropped by an exporter, so the bill is low.",
                fix="The app's log says why: a full queue, disk or store, or a collector that was down.",
            )
        if row["caveat"] in CAVEATS:
            problem, fix = CAVEATS[row["caveat"]]
            problem = f"{counted(row['spans'], 'span', 'is/are')} in doubt. {problem}"
            yield Gap(kind=row["caveat"], count=row["spans"], problem=problem, fix=fix)


def gaps(profile: Profile) -> list[Gap]:
    return [*_of_requests(profile), *_of_spans(profile)]
