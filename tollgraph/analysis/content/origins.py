"""What prompts are made of, and what follows from it."""

from typing import Any

from tollgraph.analysis.content.growth import growth
from tollgraph.analysis.content.results import HandoffLoss, StateFlow
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile

_UNMEASURED: dict[str, Any] = {"is_edge": True, "survival": None, "requests_seen": 0, "requests_truncated": 0}
# Each field of StateFlow that needs measured calls, and its rows.
_MEASURED = {
    "travelling": "FROM travelling_state ORDER BY cost_usd DESC NULLS LAST, tokens DESC, reader, source",
    "losses": "FROM handoff_loss ORDER BY caller, callee",
    "discarded": "FROM unused_output ORDER BY cost_usd DESC NULLS LAST, output_tokens DESC, agent",
    "request_views": "FROM request_view ORDER BY summary_only DESC, agent",
    "escalations": "FROM escalation_repeat ORDER BY unchanged DESC, agent",
}
_UNEXPLAINED = """
    SELECT caller, callee, sum(could_explain) AS handoffs, sum(unexplained) AS without_reason
    FROM handoff_sums WHERE kind <> 'return'
    GROUP BY caller, callee HAVING without_reason > 0 ORDER BY without_reason DESC, caller, callee
"""


@once_per_profile
def state_flow(profile: Profile) -> StateFlow:
    return flow_with(profile, *StateFlow.model_fields)


def flow_with(profile: Profile, *wanted: str) -> StateFlow:
    """Each list takes a query of its own, so those that are not `wanted` are left empty."""
    with profile.question() as question:
        flow: dict[str, Any] = {field: [] for field in StateFlow.model_fields}
        flow |= question.row("""
            SELECT coalesce(sum(n), 0) AS calls, coalesce(sum(measured), 0) AS measured_calls
            FROM call_sums WHERE operation = 'chat' AND NOT failed
        """)
        if flow["measured_calls"]:
            question.run(sql("analysis/content/origins") + sql("analysis/content/unused_outputs"))
            flow["measured_calls"] = question.value("SELECT count(*) FROM measured_call")
            flow |= {field: question.rows(query) for field, query in _MEASURED.items() if field in wanted}
        if "losses" in wanted:
            flow["losses"] = _losses(profile, flow["losses"])
        if "unexplained" in wanted:
            flow["unexplained"] = question.rows(_UNEXPLAINED)
        if "growth" in wanted:
            flow["growth"] = growth(question, is_measured=bool(flow["measured_calls"]))
        return StateFlow(**flow)


def _losses(profile: Profile, measured: list[dict[str, Any]]) -> list[HandoffLoss]:
    losses: dict[tuple[str, str], dict[str, Any]] = {
        (row["caller"], row["callee"]): row | {"dropped_keys": []} for row in measured
    }
    for row in profile.rows("""
        SELECT caller, callee, list(DISTINCT key ORDER BY key) AS dropped_keys, min(dropping_request) AS example_request
        FROM (SELECT caller, callee, dropping_request, unnest(dropped_keys) AS key FROM handoff_sums)
        GROUP BY caller, callee
    """):
        known = losses.get(edge := (row["caller"], row["callee"]), _UNMEASURED)
        losses[edge] = row | known | {"dropped_keys": row["dropped_keys"]}
        if not known["requests_truncated"]:
            losses[edge]["example_request"] = row["example_request"]
    return sorted(
        (HandoffLoss(**row) for row in losses.values()),
        key=lambda loss: (-loss.requests_truncated, -len(loss.dropped_keys), loss.caller, loss.callee),
    )
