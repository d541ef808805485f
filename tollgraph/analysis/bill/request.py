"""One request, run by run and call by call."""

from collections import defaultdict
from datetime import datetime
from typing import Any

from tollgraph.analysis.baseline.amplification import Amplification, request_amplification
from tollgraph.analysis.content.paid_for import Content, ContentBill, PaidFor, content_bill
from tollgraph.analysis.results import Causes, Figures, Number, Versioned
from tollgraph.model.causes import CAUSES
from tollgraph.model.conventions import COSTLIEST, TYPICAL
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.rates import to_moment

_SHOWN = ", ".join(
    [*Figures.model_fields, *(f"{cause}_usd" for cause in CAUSES), "run_key, start_ns, end_ns, failed"]
)
_CALLS = f"SELECT {_SHOWN}, model, tier, escalated FROM all_calls WHERE request_key = $key ORDER BY start_ns, ordinal"
_RUNS = f"""
    SELECT {_SHOWN}, parent_key, depth, caller, callee, kind, loop
    FROM all_handoffs WHERE request_key = $key AND owns ORDER BY start_ns, ordinal
"""


class CallDetail(Figures):
    """A call or a failed attempt. Times count from the start of the request."""

    start_s: Number
    end_s: Number
    model: str | None
    tier: str | None
    failed: bool
    escalated: bool
    causes: Causes


class RunDetail(Figures):
    id: int
    parent: int | None  # the run that it follows; for a return, the run that it resumes
    depth: int
    agent: str
    caller: str
    kind: str | None  # delegate, transfer or return
    loop: str | None  # clarification or repeat
    failed: bool
    start_s: Number
    end_s: Number
    causes: Causes
    own_calls: list[CallDetail]


class RequestDetail(Versioned, Figures):
    id: str
    trace_id: str
    link: str | None
    request_class: str
    started: datetime
    duration_s: Number
    human_wait_s: Number
    incomplete: bool
    passed: bool | None
    causes: Causes
    content: list[Content]
    paid_for: list[PaidFor]
    amplification: Amplification
    runs: list[RunDetail]  # depth first


def _find(profile: Profile, which: str) -> dict[str, Any]:
    if which == COSTLIEST:
        return profile.row("FROM requests ORDER BY cost_usd DESC NULLS LAST, calls DESC, request_key LIMIT 1")
    if which == TYPICAL:
        return profile.row("""
            FROM requests
            ORDER BY incomplete, abs(cost_usd - (SELECT quantile_disc(cost_usd, 0.5) FROM requests)) NULLS LAST,
                     request_key
            LIMIT 1
        """)
    matches = profile.rows(
        """
        FROM all_requests WHERE starts_with(lower(request_id), $id) OR starts_with(lower(trace_id), $id)
        ORDER BY lower(request_id) <> $id, start_ns DESC, request_key LIMIT 6
        """,
        id=which.lower(),
    )
    if not matches:
        raise TollgraphError(
            f"No request's id or trace id starts with {which}.\n"
            "List them with `tollgraph report --by request`, or run `tollgraph request costliest`."
        )
    if len(matches) > 1 and matches[0]["request_id"].lower() != which.lower():
        some = ", ".join(row["request_id"] for row in matches[:5])
        if len(matches) > 5:
            some += ", …"
        raise TollgraphError(f"Several requests match {which}: {some}. Give more of the id.")
    return matches[0]


def _shared(row: dict[str, Any], origin_ns: int) -> dict[str, Any]:
    times = {f"{end}_s": (row[f"{end}_ns"] - origin_ns) / 1e9 for end in ("start", "end")}
    counts = {key: row[key] or 0 for key in ("input_tokens", "output_tokens")}
    return row | times | counts | {"causes": Causes.of(row), "failed": bool(row["failed"])}


def _runs(profile: Profile, key: int, origin_ns: int) -> list[RunDetail]:
    calls, children = defaultdict(list), defaultdict(list)
    for row in profile.rows(_CALLS, key=key):
        calls[row["run_key"]].append(CallDetail(**_shared(row, origin_ns)))
    for row in profile.rows(_RUNS, key=key):
        children[row["parent_key"]].append(row)
    runs: list[RunDetail] = []
    pending: list[tuple[dict[str, Any], int | None]] = [(row, None) for row in reversed(children[None])]
    while pending:
        row, parent = pending.pop()
        place = {"id": len(runs), "parent": parent, "depth": (row["depth"] or 1) - 1, "agent": row["callee"]}
        runs.append(RunDetail(**_shared(row, origin_ns) | place, own_calls=calls[row["run_key"]]))
        if row["run_key"] is not None:
            pending += [(child, len(runs) - 1) for child in reversed(children[row["run_key"]])]
    return runs


def request_detail(profile: Profile, which: str = COSTLIEST, *, runs_only: bool = False) -> RequestDetail:
    """`which` is the start of a request id or trace id, "costliest" or "typical" (the median by cost).

    `runs_only` leaves its content and amplification empty.
    """
    profile.require_requests()
    row = _find(profile, which)
    return RequestDetail(
        **{name: row[name] for name in (*Figures.model_fields, "trace_id", "incomplete", "passed")},
        id=row["request_id"],
        link=profile.config.link(row["trace_id"]),
        request_class=row["class"],
        started=to_moment(row["start_ns"]),
        duration_s=(row["end_ns"] - row["start_ns"]) / 1e9,
        human_wait_s=row["human_wait_ns"] / 1e9,
        causes=Causes.of(row),
        **(ContentBill([], []) if runs_only else content_bill(profile, row["request_key"]))._asdict(),
        amplification=Amplification() if runs_only else request_amplification(profile, row["request_key"]),
        runs=_runs(profile, row["request_key"], row["start_ns"]),
    )
