"""Outcomes that arrive after the trace: a results file, joined by trace id, request id or task."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from tollgraph.analysis.baseline.pairing import Pairing
from tollgraph.analysis.gaps import counted
from tollgraph.model.errors import TollgraphError, shown
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

if TYPE_CHECKING:
    from tollgraph.ingest.files.user_table import Row

Outcomes = list[tuple[str, str]]  # a request's key and the share of its results that passed, as text

_COLUMNS = {
    "passed": ("passed", "pass", "solved", "success", "correct", "resolved", "outcome", "result", "score"),
    "trace": ("trace_id", "trace", "request_id"),
    "task": ("task", "task_id", "id"),
    "variant": ("variant",),
    "class": ("class", "request_class"),
}
_PASSED = ("true", "yes", "y", "1", "pass", "passed", "solved", "success", "correct", "resolved", "ok")
_FAILED = ("false", "no", "n", "0", "fail", "failed", "unsolved", "failure", "incorrect", "reopened")
_WORDS = dict.fromkeys(_PASSED, "1") | dict.fromkeys(_FAILED, "0")
_PENDING = (None, "null", "none", "n/a", "na", "nan", "pending", "-")


def _outcome(row: "Row") -> str | None:
    word = row.text("passed")
    word = word and word.lower().removesuffix(".0").removesuffix(",0")
    if word not in _WORDS and word not in _PENDING:
        raise TollgraphError(
            f"{row.place}: cannot read {shown(word)} as an outcome. "
            "Write true or false (or pass, fail, yes, no, 1, 0), or nothing if it is not known yet."
        )
    return _WORDS.get(word or "")


def _rows(path: str | os.PathLike[str]) -> Iterator[list[Any]]:
    # Ingest is slow to import, and most comparisons have no file of results.
    from tollgraph.ingest.files.user_table import read_table
    from tollgraph.ingest.formats import values

    has_outcomes = False
    for number, row in enumerate(read_table(path, _COLUMNS, "results")):
        has_outcomes |= "passed" in row.known
        given = trace = row.text("trace")
        if not (trace or row.text("task")):
            raise TollgraphError(
                f"{row.place}: this result has no task and no trace_id. Give it one of them."
            )
        with suppress(ValueError):
            trace = trace and values.trace_id(trace)
        if outcome := _outcome(row):
            yield [str(number), trace, given, *map(row.text, ("task", "variant", "class")), outcome]
    if not has_outcomes:
        raise TollgraphError(f"{path} has no outcomes. Name their column `passed`, with true or false in it.")


def read_outcomes(
    profile: Profile, path: str | os.PathLike[str], baseline: str
) -> tuple[Outcomes, list[str]]:
    """The outcomes in a results file, and warnings."""
    columns = ["number", "trace_id", "request_id", "task", "variant", "class", "passed"]
    with Pairing(profile, baseline) as pairing:  # which knows the baselines outside the filters
        question = pairing.question
        question.add_table("result_row", columns, list(_rows(path)))
        outcomes = question.tuples(sql("analysis/baseline/late_outcomes"))
        unclear = question.value("""SELECT min(task) FROM (
            SELECT min(task) AS task FROM result_match WHERE by_task GROUP BY number HAVING count(DISTINCT variant) > 1
        )""")
        stray = question.value(
            "SELECT count(*) FROM result_row WHERE number::INT NOT IN (SELECT number FROM result_match)"
        )
    if unclear is not None:
        raise TollgraphError(
            f"{path}: the task {shown(unclear)} ran in several variants, and its result does "
            "not say which it is for. Add a `variant` column, or a `trace_id`."
        )
    warning = f"{path}: {counted(stray, 'result', 'matches/match')} none of these requests."
    return outcomes, [warning] if stray else []
