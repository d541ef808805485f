"""What prompts are made of, and what follows from it."""

from typing import Any

from tollgraph.analysis.content.growth import growth
from tollgraph.analysis.content.results import HandoffLoss, StateFlow
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile, once_per_profile

_UNMEASURED: dict[str, Any] = {"is_edge": True, "survival": None, "requests_seen": 0, "requests_truncated": 0}
_NO_FIRST_PROMPTS = """
    CREATE TEMP TABLE first_prompt (run_key UBIGINT, request DOUBLE, upstream DOUBLE, own DOUBLE, tools DOUBLE,
                                    fixed DOUBLE, other DOUBLE)
"""
# Each field of StateFlow that needs measured calls, and its rows.
_MEASURED = {
    "travelling": "FROM travelling_state ORDER BY cost_usd DESC NULLS LAST, tokens DESC, reader, source",
    "losses": "FROM handoff_loss ORDER BY caller, callee",
    "discarded": "FROM unused_output ORDER BY cost_usd DESC NULLS LAST, output_tokens DESC, agent",
    "request_views": "FROM request_view ORDER BY summary_only DESC, agent",
    "escalations": "FROM escalation_repeat ORDER BY unchanged DESC, agent",
}
_UNEXPLAINED = """
    SELECT caller, callee, count(*) AS handoffs, count(*) FILTER (reason_chars = 0) AS without_reason
    FROM handoffs WHERE reason_chars IS NOT NULL AND kind <> 'return' AND source_key IS NOT NULL
    GROUP BY caller, callee HAVING without_reason > 0 ORDER BY without_reason DESC, caller, callee
"""


@once_per_profile
def state_flow(profile: Profile) -> StateFlow:
    with profile.question() as question:
        flow = question.row("""
            SELECT count(*) AS calls, count(composition) AS measured_calls
            FROM calls WHERE operation = 'chat' AND NOT failed
        """)
        if flow["measured_calls"]:
            question.run(sql("analysis/content/origins") + sql("analysis/content/unused_outputs"))
            flow["measured_calls"] = question.value("SELECT count(*) FROM measured_call")
            flow |= {field: question.rows(query) for field, query in _MEASURED.items()}
        else:
            question.run(_NO_FIRST_PROMPTS)
            flow |= {field: [] for field in _MEASURED}
        flow |= {"losses": _losses(profile, flow["losses"]), "unexplained": question.rows(_UNEXPLAINED)}
        return StateFlow(**flow, growth=growth(question))


def _losses(profile: Profile, measured: list[dict[str, Any]]) -> list[HandoffLoss]:
    losses: dict[tuple[str, str], dict[str, Any]] = {
        (row["caller"], row["callee"]): row | {"dropped_keys": []} for row in measured
    }
    for row in profile.rows("""
        SELECT caller, callee, list(DISTINCT key ORDER BY key) AS dropped_keys, min(request_id) AS example_request
        FROM (SELECT caller, callee, request_id, unnest(dropped_keys) AS key FROM handoffs)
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
