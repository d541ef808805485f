"""What prompts are made of, and what follows from it."""

from typing import Any

from tollgraph.analysis.content.growth import growth
from tollgraph.analysis.content.results import (
    DiscardedOutput,
    EscalationRepeat,
    HandoffLoss,
    RequestView,
    StateFlow,
    TravellingState,
    Unexplained,
)
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

__all__ = ["StateFlow", "state_flow"]

_UNMEASURED: dict[str, Any] = {"is_edge": True, "survival": None, "requests_seen": 0, "requests_truncated": 0}


def state_flow(profile: Profile) -> StateFlow:
    counts = profile.row("""
        SELECT count(*) AS calls, count(composition) AS composed FROM calls WHERE operation = 'chat' AND NOT failed
    """)
    measured = bool(counts["composed"])
    if measured:
        profile.connection.execute(sql("analysis/content/origins"))

    def rows(view: str, order: str) -> list[dict[str, Any]]:
        return profile.rows(f"FROM _flow_{view} ORDER BY {order}") if measured else []

    travelling = rows("travelling", "cost_usd DESC NULLS LAST, tokens DESC, reader, source")
    return StateFlow(
        calls=counts["calls"],
        measured_calls=profile.value("SELECT count(*) FROM _flow_call") if measured else 0,
        travelling=[TravellingState(**row) for row in travelling],
        growth=growth(profile, measured),
        losses=_losses(profile, rows("loss", "caller, callee")),
        discarded=_discarded(profile) if measured else [],
        request_views=[RequestView(**row) for row in rows("request_view", "summary_only DESC, agent")],
        unexplained=_unexplained(profile),
        escalations=[EscalationRepeat(**row) for row in rows("escalation", "unchanged DESC, agent")],
    )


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


def _discarded(profile: Profile) -> list[DiscardedOutput]:
    profile.connection.execute(sql("analysis/content/unused_outputs"))
    rows = profile.rows("FROM _flow_discarded ORDER BY cost_usd DESC NULLS LAST, output_tokens DESC, agent")
    return [DiscardedOutput(**row) for row in rows]


def _unexplained(profile: Profile) -> list[Unexplained]:
    rows = profile.rows("""
        SELECT caller, callee, count(*) AS handoffs, count(*) FILTER (reason_chars = 0) AS without_reason
        FROM handoffs
        WHERE reason_chars IS NOT NULL AND kind <> 'return' AND source_key IS NOT NULL
        GROUP BY caller, callee
        HAVING without_reason > 0
        ORDER BY without_reason DESC, caller, callee
    """)
    return [Unexplained(**row) for row in rows]
