"""The amplifiers that are large enough to look at. docs/reference/definitions.md gives these thresholds."""

from collections.abc import Iterator, Sequence
from typing import Any

from tollgraph.analysis.bill import graph
from tollgraph.analysis.bill.amplifiers import AMPLIFIERS, amplifier_of
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.results import Number, Result
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile

# The least share of the bill that each kind must cost.
MIN_SHARE = {
    "escalation": 0.05,
    "loops": 0.05,
    "fan_out": 0.05,
    "payload": 0.05,
    "retries": 0.02,
    "context": 0.05,
}
BY_DESIGN_RATE = 0.9
FAN_OUT_RUNS = 3
FAN_OUT_ALWAYS = 0.9
PAYLOAD_GROWTH = 3
PAYLOAD_PILED = 0.5
FAILED_ATTEMPTS = 5
FAILED_PER_CALL = 0.2
CONTEXT_CACHE_HITS = 0.2
# Whether state piles up is judged on the latest requests, with about this many calls.
_PAYLOAD_CALLS = 200_000
_REREAD = """
    SELECT sum(fresh_usd) AS fresh_usd, ratio(sum(cached_tokens), sum(tokens)) AS hit_rate
    FROM reread_sums WHERE caller = $caller AND agent = $callee
"""
_FAN_OUT_COST = (
    "SELECT sum(cost_usd) AS cost_usd, max(top).request AS request FROM fan_out_sums WHERE caller = $caller"
)


class Finding(Result):
    kind: str  # a cause
    caller: str
    callee: str  # for fan-out, the costliest of `callees`
    cost_usd: float | None
    share: Number | None  # of the bill
    evidence: str
    callees: list[str]
    is_bound: bool = False
    by_design: bool = False
    request: str  # one to look at
    link: str | None


def _evidence(edge: EdgeFigures, kind: str) -> dict[str, Any]:
    """For loops, escalations and retries."""
    amplifier = amplifier_of(edge, kind)
    rate = getattr(edge, amplifier.figure) or (edge.loops / edge.handoffs if kind == "loops" else 0)
    evidence = amplifier.sentence.format(f"{rate:.0%}")
    if kind == "retries" and not edge.rerun_rate:
        return {"evidence": f"{edge.failed_attempts:,} failed attempts for {edge.calls:,} calls"}
    if kind == "escalation" and not rate:
        return {"evidence": "escalates when it is back in control"}
    if kind == "escalation" and rate >= BY_DESIGN_RATE:
        return {"evidence": f"{evidence}, perhaps by design", "by_design": True}
    return {"evidence": evidence}


def _fails_often(edge: EdgeFigures) -> bool:
    return edge.failed_attempts >= max(FAILED_ATTEMPTS, FAILED_PER_CALL * edge.calls)


def _by_edge(profile: Profile, edges: Sequence[EdgeFigures], bill: float) -> Iterator[dict[str, Any]]:
    """Loops, escalations and retries, each at the edge where it began."""
    by_name = {(edge.caller, edge.callee): edge for edge in edges}
    for row in profile.rows("""
        SELECT coalesce(cause, 'retries') AS kind, if(cause IS NULL, caller, cause_caller) AS caller,
               if(cause IS NULL, agent, cause_callee) AS callee,
               known_usd(sum(cost_usd) FILTER (cause IS NOT NULL),
                         sum(if(cause IS NULL, 0, calls + unpriced_calls))) AS cost_usd,
               arg_max(top_request, sort_key(top_usd, top_key)) AS request
        FROM call_sums
        WHERE cause IS NOT NULL OR was_retried
        GROUP BY ALL
    """):
        edge = by_name[row["caller"], row["callee"]]
        if row["kind"] not in ("escalation", "loops", "retries"):
            continue
        if _is_large(row["kind"], row["cost_usd"], bill) or (row["kind"] == "retries" and _fails_often(edge)):
            yield row | _evidence(edge, row["kind"])


def _is_large(kind: str, usd: Any, bill: float) -> bool:
    return bool(usd) and float(usd) >= MIN_SHARE[kind] * bill


def _payloads(profile: Profile, edges: Sequence[EdgeFigures], bill: float) -> Iterator[dict[str, Any]]:
    recent = None
    for edge in edges:
        if not _is_large("payload", edge.causes.payload, bill) or (edge.payload_growth or 0) < PAYLOAD_GROWTH:
            continue
        recent = recent or profile.recent(_PAYLOAD_CALLS)
        if recent.value(sql("analysis/bill/inherited_state"), **edge.ends._asdict()) >= PAYLOAD_PILED:
            evidence = AMPLIFIERS["payload"].sentence.format(f"{edge.payload_growth:.1f}×")
            yield _on(edge, "payload", evidence) | {"is_bound": edge.payload_is_bound}


def _contexts(profile: Profile, edges: Sequence[EdgeFigures], bill: float) -> Iterator[dict[str, Any]]:
    for edge in edges:
        if not _is_large("context", edge.causes.context, bill):
            continue  # rereading is a part of it, so there is no need to ask
        reread = profile.row(_REREAD, **edge.ends._asdict())
        if _is_large("context", reread["fresh_usd"], bill) and reread["hit_rate"] < CONTEXT_CACHE_HITS:
            yield _on(edge, "context", "rereads its own history with little caching")


def _on(edge: EdgeFigures, kind: str, evidence: str) -> dict[str, Any]:
    ends = {"caller": edge.caller, "callee": edge.callee, "request": edge.costliest_request}
    return {"kind": kind, "cost_usd": getattr(edge.causes, kind), "evidence": evidence, **ends}


def _fan_outs(profile: Profile, bill: float) -> Iterator[dict[str, Any]]:
    """A caller that starts the same several agents whatever it is asked. Many runs of one agent are a batch."""
    for row in profile.rows(sql("analysis/bill/fixed_fan_outs"), always=FAN_OUT_ALWAYS, runs=FAN_OUT_RUNS):
        row.update(profile.row(_FAN_OUT_COST, caller=row["caller"]))
        if _is_large("fan_out", row["cost_usd"], bill):
            evidence = f"starts the same {len(row['callees'])} agents in nearly every run"
            yield row | {"kind": "fan_out", "callee": row["callees"][0], "evidence": evidence}


@once_per_profile
def findings(profile: Profile) -> list[Finding]:
    edges = graph.edges(profile)
    bill = sum(edge.cost_usd or 0 for edge in edges)
    rows = [
        *_by_edge(profile, edges, bill),
        *_payloads(profile, edges, bill),
        *_fan_outs(profile, bill),
        *_contexts(profile, edges, bill),
    ]
    found = [
        Finding(
            **{"callees": [row["callee"]], **row},
            share=float(row["cost_usd"]) / bill if bill and row["cost_usd"] is not None else None,
            link=link_to(profile, row["request"]),
        )
        for row in rows
    ]
    return sorted(
        found, key=lambda finding: (-(finding.cost_usd or 0), finding.kind, finding.caller, finding.callee)
    )


def link_to(profile: Profile, request_id: str) -> str | None:
    """A request in the team's own trace viewer."""
    if profile.config.trace_url is None:
        return None
    return profile.config.link(
        profile.value("SELECT min(trace_id) FROM requests WHERE request_id = $id", id=request_id)
    )
