"""Counts the gaps in a profile's data. model/gaps.py has their words."""

from collections.abc import Iterator

from tollgraph.analysis.results import Result
from tollgraph.analysis.stray_times import stray_requests
from tollgraph.model.conventions import CODING_AGENTS, JUDGE_CLASS
from tollgraph.model.gaps import GAPS
from tollgraph.model.untraced import UNTRACED
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile
from tollgraph.profiles.question import Row

_NAMED_MODELS = 5
_NOTABLE_SHARE = 0.1
_SINGULAR = {"s": "", "has": "has", "is": "is", "was": "was"}
_PLURAL = {"s": "s", "has": "have", "is": "are", "was": "were"}


class Gap(Result):
    kind: str
    count: int
    problem: str
    fix: str

    def __str__(self) -> str:
        return f"{self.problem} {self.fix}"


def gap_of(kind: str, count: int = 0, subject: str = "", way: str = "") -> Gap:
    forms = _SINGULAR if count == 1 else _PLURAL
    problem = GAPS[kind].problem.format(n=f"{count:,}", subject=subject, **forms)
    return Gap(kind=kind, count=count, problem=problem, fix=GAPS[kind].fix.replace("{way}", way))


def counted(count: int, noun: str, verbs: str = "") -> str:
    """`counted(2, "call", "has/have")` is "2 calls have"."""
    verb = verbs.split("/")[0 if count == 1 else -1]
    return f"{count:,} {noun}{'' if count == 1 else 's'} {verb}".rstrip()


def first_few(names: list[str], most: int) -> str:
    """As in "a, b, 3 more"."""
    rest = len(names) - most
    return ", ".join([*names[:most], f"{rest:,} more"] if rest > 0 else names)


def _unpriced(profile: Profile) -> Iterator[Gap]:
    rows = profile.rows("""
        FROM (SELECT model, sum(unpriced_calls) AS calls FROM call_sums GROUP BY ALL)
        WHERE calls > 0 ORDER BY calls DESC, model
    """)
    named = [(row["model"] or "an unnamed model", row["calls"]) for row in rows[:_NAMED_MODELS]]
    if rest := rows[_NAMED_MODELS:]:
        named.append((counted(len(rest), "other model"), sum(row["calls"] for row in rest)))
    for model, calls in named:
        yield gap_of("unpriced", calls, f" to {model}")


@once_per_profile
def _split(profile: Profile) -> list[Row]:
    return profile.rows(sql("analysis/split_requests"))


def lone_calls(profile: Profile) -> int:
    """The calls that arrived as requests of their own, if the traces look split."""
    return sum(row["lone_calls"] for row in _split(profile))


def split_classes(profile: Profile) -> set[str]:
    """The classes that are mostly such calls, so that what a whole request costs is not known."""
    return {row["class"] for row in _split(profile) if 2 * row["lone_calls"] >= row["requests"]}


def _uncertain(profile: Profile) -> Gap:
    rows = profile.rows("""
        SELECT doubt || ' on ' || coalesce(model, 'an unnamed model') AS subject
        FROM (SELECT model, uncertain_calls, unnest(doubts) AS doubt FROM call_sums WHERE uncertain_calls > 0)
        GROUP BY subject ORDER BY sum(uncertain_calls) DESC, subject
    """)
    calls = profile.value("SELECT sum(uncertain_calls) FROM requests")
    return gap_of("uncertain", calls, first_few([row["subject"] for row in rows], _NAMED_MODELS))


def _stated_lower(profile: Profile) -> Iterator[Gap]:
    """A tracer may know of cache reads that it does not report."""
    row = profile.row("""
        SELECT sum(n) AS calls, sum(reported_cost_usd)::DOUBLE AS stated, sum(cost_usd)::DOUBLE AS priced,
               (SELECT sum(cost_usd) FROM call_sums)::DOUBLE AS bill
        FROM call_sums
        WHERE NOT has_cache_counts AND states_cost AND price_source NOT IN ('config', 'biller', 'span')
    """)
    if row["priced"] and row["priced"] - row["stated"] > _NOTABLE_SHARE * row["bill"]:
        yield gap_of("stated_lower", row["calls"], f"{row['stated'] / row['priced']:.0%} of the cost shown")


def _untraced(profile: Profile) -> Iterator[Gap]:
    query = """
        SELECT framework, sum(n) AS calls FROM call_sums WHERE framework IN $names GROUP BY ALL ORDER BY framework
    """
    for row in profile.rows(query, names=list(UNTRACED)):
        yield gap_of("untraced", row["calls"], row["framework"], UNTRACED[row["framework"]].way)


def _folded_names(profile: Profile) -> Iterator[Gap]:
    if stems := profile.folded_stems:
        yield gap_of("folded_names", len(stems), first_few(stems, _NAMED_MODELS))


def subscriptions(profile: Profile) -> list[Gap]:
    query = "SELECT framework, sum(calls) AS calls FROM call_sums WHERE framework IN $names AND NOT failed GROUP BY ALL"
    calls = {row["framework"]: row["calls"] for row in profile.rows(query, names=list(CODING_AGENTS))}
    subject = " and ".join(name for framework, name in CODING_AGENTS.items() if framework in calls)
    return [gap_of("subscription", sum(calls.values()), subject)] if calls else []


def failed_changes(profile: Profile, variant: str | None = None) -> list[Gap]:
    """A call that failed even so does not count: the provider objected to the app's own request."""
    query = """
        SELECT change, sum(n) AS calls
        FROM (SELECT unnest(failed_changes) AS change, variant, n FROM call_sums WHERE NOT failed)
        WHERE $name IS NULL OR variant = $name
        GROUP BY change ORDER BY calls DESC, change LIMIT $most
    """
    rows = profile.rows(query, name=variant, most=_NAMED_MODELS)
    return [gap_of("failed_change", row["calls"], row["change"]) for row in rows]


def gaps(profile: Profile) -> list[Gap]:
    counts = profile.row(
        sql("analysis/gaps"),
        lone_calls=lone_calls(profile),
        strays=stray_requests(profile),
        judge_class=JUDGE_CLASS,
    )
    unpriced = _unpriced(profile) if counts.pop("unpriced") else ()
    uncertain = [_uncertain(profile)] if counts.pop("uncertain") else []
    caveats = profile.rows("SELECT caveat, sum(spans) AS spans FROM span_counts GROUP BY ALL ORDER BY caveat")
    counts |= {row["caveat"]: row["spans"] for row in caveats if row["caveat"] in GAPS}
    others = (gap_of(kind, count) for kind, count in counts.items() if count)
    return [
        *unpriced,
        *uncertain,
        *_stated_lower(profile),
        *failed_changes(profile),
        *_untraced(profile),
        *others,
        *_folded_names(profile),
        *subscriptions(profile),
    ]
