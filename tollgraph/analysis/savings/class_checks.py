"""Four questions about each class: its fan-out, its escalations, its payload and its agents."""

import math
from collections.abc import Sequence
from typing import Any

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.content.results import StateFlow
from tollgraph.analysis.results import Result
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

MOST_CLASSES = 10
# Classes whose mean fan-outs are within this share of each other have the same.
SAME_FAN_OUT = 0.1
FEWEST_OUTCOMES = 5
_MEASURE = "To measure it, record with instrument(composition=0.1)."


class Answer(Result):
    verdict: str
    evidence: str


class ClassAnswers(Result):
    name: str
    requests: int
    fan_out: Answer  # inherited, chosen, none or unknown
    escalations: Answer  # help, unclear, no effect seen, change the answer, none or unknown
    payload: Answer  # piles up, small or unknown
    agents: Answer  # doubtful, read, or unknown


def _fan_out(name: str, rows: list[dict[str, Any]]) -> Answer:
    own = [row for row in rows if row["class"] == name and row["mean"] > 1]
    if not own:
        return Answer(verdict="none", evidence="No agent starts more than one run.")
    widest = max(own, key=lambda row: (row["mean"], row["caller"]))
    starts = f"{widest['caller']} starts {round(widest['mean'], 1):g} runs"
    means = [row["mean"] for row in rows if row["caller"] == widest["caller"]]
    if widest["usual_share"] < 0.9 or max(means) > (1 + SAME_FAN_OUT) * min(means):
        return Answer(
            verdict="chosen", evidence=f"{starts} on average, and which ones varies with the request."
        )
    if len(means) > 1:
        return Answer(verdict="inherited", evidence=f"{starts}, the same in every class.")
    return Answer(
        verdict="unknown", evidence=f"{starts} every time, and no other class shows whether it must."
    )


def _escalations(row: dict[str, Any], flow: StateFlow) -> Answer:
    if not row["escalated"]:
        return Answer(verdict="none", evidence="No request escalates.")
    judged = row["judged_with"], row["judged_without"]
    if min(judged) >= FEWEST_OUTCOMES:
        up, down = row["passed_with"], row["passed_without"]
        pooled = (up * judged[0] + down * judged[1]) / sum(judged)
        is_clear = abs(up - down) > 2 * math.sqrt(pooled * (1 - pooled) * (1 / judged[0] + 1 / judged[1]))
        return Answer(
            verdict="help" if is_clear and up > down else "unclear",
            evidence=f"{up:.0%} of requests that escalate pass, and {down:.0%} of the rest, which may be easier.",
        )
    if measured := [repeat for repeat in flow.escalations if repeat.agent in row["agents"]]:
        total, same = sum(r.escalations for r in measured), sum(r.unchanged for r in measured)
        return Answer(
            verdict="no effect seen" if same > total / 2 else "change the answer",
            evidence=f"Over all classes, {same:,} of {total:,} repeat the answer before them; outcomes are too few.",
        )
    return Answer(verdict="unknown", evidence="Too few outcomes. Record them with request.outcome(passed=…).")


def _payload(row: dict[str, Any], found: Sequence[Finding], flow: StateFlow) -> Answer:
    if row["payload_share"] is None:
        return Answer(verdict="unknown", evidence="No call has a known cost.")
    bound = "at most " if row["payload_is_bound"] else ""
    share = f"Inherited state is {bound}{row['payload_share']:.0%} of the bill"
    piled = next((f for f in found if f.kind == "payload" and f.callee in row["agents"]), None)
    if piled is None:
        verdict = "small" if row["payload_share"] < 0.1 else "unknown"
        return Answer(verdict=verdict, evidence=f"{share}, and no agent was seen to get piled-up state.")
    sources = [state for state in flow.travelling if state.reader == piled.callee][:3]
    read = ", ".join(f"{state.source} {state.input_share:.0%}" for state in sources)
    detail = f" Of its input: {read}." if sources else ""
    return Answer(
        verdict="piles up", evidence=f"{share}; {piled.callee} gets more than any one agent wrote.{detail}"
    )


def _agents(profile: Profile, row: dict[str, Any], flow: StateFlow) -> Answer:
    reasons = {name: agent.required for name, agent in profile.config.agents.items() if agent.required}
    required = "".join(
        f" {name} is required: {why.rstrip('.')}." for name, why in reasons.items() if name in row["agents"]
    )
    if not flow.measured_calls:
        return Answer(
            verdict="unknown", evidence=f"Whether each output is read is not known. {_MEASURE}{required}"
        )
    unread = [
        output.agent
        for output in flow.discarded
        if output.agent in row["agents"] and output.agent not in reasons and output.goes_unread
    ]
    if unread:
        return Answer(
            verdict="doubtful", evidence=f"Nothing traced reads what {', '.join(unread)} writes.{required}"
        )
    return Answer(verdict="read", evidence=f"No agent's output was seen to go unread throughout.{required}")


def class_answers(
    profile: Profile, found: Sequence[Finding], flow: StateFlow, fewest: int
) -> list[ClassAnswers]:
    """For the costliest classes that have at least `fewest` complete requests."""
    classes = profile.rows(sql("analysis/savings/class_outcomes"), fewest=fewest, most=MOST_CLASSES)
    fan_outs = profile.rows(sql("analysis/savings/class_fan_outs"), fewest=fewest)
    return [
        ClassAnswers(
            name=row["class"],
            requests=row["requests"],
            fan_out=_fan_out(row["class"], fan_outs),
            escalations=_escalations(row, flow),
            payload=_payload(row, found, flow),
            agents=_agents(profile, row, flow),
        )
        for row in classes
    ]
