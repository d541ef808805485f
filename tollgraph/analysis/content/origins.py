"""What prompts are made of, and what follows from it."""

from typing import Any

from tollgraph.analysis.content.growth import growth
from tollgraph.analysis.content.results import DiscardedOutput, Growth, HandoffLoss, StateFlow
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
    with profile.question() as question:
        flow = question.row("""
            SELECT coalesce(sum(n), 0) AS calls, coalesce(sum(measured), 0) AS measured_calls
            FROM call_sums WHERE operation = 'chat' AND NOT failed
        """)
        if flow["measured_calls"]:
            question.run(sql("analysis/content/origins") + sql("analysis/content/unused_outputs"))
            flow["measured_calls"] = question.value("SELECT count(*) FROM measured_call")
            flow |= {field: question.rows(query) for field, query in _MEASURED.items()}
        else:
            flow |= {field: [] for field in _MEASURED}
        flow |= {"losses": _losses(profile, flow["losses"]), "unexplained": question.rows(_UNEXPLAINED)}
        return StateFlow(**flow, growth=growth(question, is_measured=bool(flow["measured_calls"])))


def unused_and_growth(profile: Profile) -> tuple[list[DiscardedOutput], list[Growth]]:
    """Those two parts of `state_flow`, in half its time."""
    with profile.question() as question:
        if not question.value("SELECT sum(measured) FROM call_sums WHERE operation = 'chat' AND NOT failed"):
            return [], growth(question, is_measured=False)
        question.run(sql("analysis/content/origins") + sql("analysis/content/unused_outputs"))
        return [DiscardedOutput(**row) for row in question.rows(_MEASURED["discarded"])], growth(
            question, is_measured=True
        )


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
