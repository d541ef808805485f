"""How far the data can be trusted, and what is instrumented here."""

from tollgraph.analysis.gaps import Gap, gaps
from tollgraph.analysis.results import Figures, Number, Result, Versioned
from tollgraph.instrumentations.status import library_statuses
from tollgraph.profiles.engine import FIGURES
from tollgraph.profiles.profile import Profile


class DialectSpans(Result):
    name: str
    spans: int
    call_spans: int


class LibraryCheck(Result):
    name: str
    version: str | None  # None if it is not installed
    instrumented: bool
    problem: str | None


class Checkup(Versioned, Figures):
    requests: int
    spans: int
    repeated_spans: int  # sent or imported more than once, and counted once
    merged_descriptions: int  # further spans that described a call already counted
    priced_share: Number | None  # of calls
    dialects: list[DialectSpans]
    gaps: list[Gap]
    warnings: list[str]  # about reading the files
    libraries: list[LibraryCheck]


def check_up(profile: Profile, *, probe: bool = False) -> Checkup:
    spans = profile.row(
        "SELECT coalesce(sum(COLUMNS('^(spans|repeated_spans|merged_descriptions)$')), 0) FROM span_counts"
    )
    dialects = profile.rows("""
        SELECT coalesce(dialect, '(other)') AS name, sum(spans) AS spans, sum(call_spans) AS call_spans
        FROM span_counts GROUP BY dialect HAVING sum(spans) > 0 ORDER BY 3 DESC, 2 DESC, name
    """)
    return Checkup(
        **profile.row(f"SELECT count(*) AS requests, {FIGURES} FROM requests"),
        **spans,
        priced_share=profile.value(
            "SELECT ratio(count(cost_usd) FILTER (calls_without_output = 0), count(*)) FROM calls WHERE NOT failed"
        ),
        dialects=[DialectSpans(**row) for row in dialects],
        gaps=gaps(profile),
        warnings=profile.warnings,
        libraries=[
            LibraryCheck(
                name=s.distribution, version=s.version, instrumented=s.can_instrument, problem=s.problem
            )
            for s in library_statuses(probe=probe)
        ],
    )
