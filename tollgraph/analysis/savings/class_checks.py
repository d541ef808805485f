"""Four questions about each class: its fan-out, its escalations, its payload and its agents."""

import math
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.content.results import DiscardedOutput, StateFlow
from tollgraph.analysis.results import Result
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

MOST_CLASSES = 10
# Classes whose mean fan-outs are within this share of each other have the same.
SAME_FAN_OUT = 0.1
FEWEST_OUTCOMES = 5
# Payload under this share of a class's bill is small, unless it piles up and is over half of that.
SMALL_PAYLOAD = 0.1
_MEASURED_CALLS = (
    "SELECT class, agent, count(composition) AS calls FROM calls WHERE operation = 'chat' GROUP BY ALL"
)
_MEASURE = "To measure it, record with TOLLGRAPH_COMPOSITION=0.1."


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


def _fan_out(row: dict[str, Any], callers: list[dict[str, Any]], fewest: int) -> Answer:
    own = [caller for caller in callers if caller["class"] == row["class"] and caller["most"] > 1]
    if not own and row["fan_out_share"]:
        return Answer(
            verdict="unknown",
            evidence="Its fan-out is calls that overlap within one run, or lies in incomplete requests.",
        )
    if not own:
        return Answer(verdict="none", evidence="No agent splits its work among several runs.")
    widest = max(own, key=lambda caller: (caller["chances"] >= fewest, caller["mean"], caller["caller"]))
    name = widest["caller"]
    up_to = f"{name} starts up to {widest['most']} runs"
    if widest["chances"] < fewest:
        return Answer(
            verdict="unknown",
            evidence=f"{up_to}. Judging that takes {fewest} of its own runs, and there are {widest['chances']}.",
        )
    means = [other["mean"] for other in callers if other["caller"] == name and other["chances"] >= fewest]
    if widest["usual_share"] < 0.9 or max(means) > (1 + SAME_FAN_OUT) * min(means):
        return Answer(verdict="chosen", evidence=f"{up_to}, and which ones varies with the request.")
    how_often = "every time" if widest["usual_share"] == 1 else "nearly every time"
    starts = f"{name} starts the same {widest['mean']:.0f} runs {how_often}"
    if len(means) > 1:
        return Answer(
            verdict="inherited", evidence=f"{starts}, and as many in each class that can be judged."
        )
    return Answer(verdict="unknown", evidence=f"{starts}, and no other class shows whether it must.")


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
    measured = [repeat for repeat in flow.escalations if repeat.agent in row["agents"]]
    total, same = sum(r.escalations for r in measured), sum(r.unchanged for r in measured)
    if total >= FEWEST_OUTCOMES:
        return Answer(
            verdict="no effect seen" if same > total / 2 else "change the answer",
            evidence=f"Over all classes, {same:,} of {total:,} repeat the answer before them; outcomes are too few.",
        )
    if min(row["escalated"], row["not_escalated"]) < FEWEST_OUTCOMES:
        return Answer(
            verdict="unknown",
            evidence=f"Escalations are in {row['escalated']:,} of {row['escalated'] + row['not_escalated']:,} "
            f"requests. Comparing takes {FEWEST_OUTCOMES} with them and {FEWEST_OUTCOMES} without.",
        )
    return Answer(verdict="unknown", evidence="Too few outcomes. Record them with request.outcome(passed=…).")


def _payload(row: dict[str, Any], found: Sequence[Finding], flow: StateFlow) -> Answer:
    if row["payload_share"] is None:
        return Answer(verdict="unknown", evidence="No call has a known cost above $0.")
    bound = "at most " if row["payload_is_bound"] else ""
    share = f"Inherited state is {bound}{row['payload_share']:.0%} of the class's bill"
    # Findings are about the whole bill, so one may not hold in this class, and none rules nothing out.
    piled = next((f for f in found if f.kind == "payload" and f.callee in row["agents"]), None)
    if row["payload_share"] < (SMALL_PAYLOAD / 2 if piled else SMALL_PAYLOAD):
        return Answer(verdict="small", evidence=f"{share}.")
    if piled is None:
        return Answer(
            verdict="unknown", evidence=f"{share}, and the traces do not show whether it is needed."
        )
    sources = [state for state in flow.travelling if state.reader == piled.callee][:3]
    read = ", ".join(f"{state.source} {state.input_share:.0%}" for state in sources)
    detail = f" Of its input: {read}." if sources else ""
    return Answer(
        verdict="piles up", evidence=f"{share}; {piled.callee} gets more than any one agent wrote.{detail}"
    )


def _unused(outputs: Sequence[DiscardedOutput]) -> str:
    return ", ".join(
        f"{o.outputs_discarded:,} of {o.agent}'s {o.outputs_seen:,} long outputs" for o in outputs
    )


def _reading(
    measured: dict[str, int], flow: StateFlow, required: Collection[str], fewest: int
) -> tuple[str, str]:
    """The verdict and its evidence. `measured` counts each agent's calls whose prompts were measured."""
    if not any(measured.values()):
        return "unknown", f"Whether each output is read is not known. {_MEASURE}"
    judged = measured.keys() - required
    unused = [output for output in flow.discarded if output.agent in judged]
    if unread := [output for output in unused if output.goes_unread]:
        return "doubtful", f"Over all classes, nothing traced reads {_unused(unread)}."
    if mostly := [output for output in unused if 2 * output.outputs_discarded > output.outputs_seen]:
        return "unknown", f"Over all classes, nothing traced reads {_unused(mostly)}: not enough to be sure."
    if seldom := sorted(agent for agent in judged if measured[agent] < fewest):
        return "unknown", f"Too few calls of {', '.join(seldom)} were measured to tell whether they are read."
    apart = ", apart from any that is required" if judged != measured.keys() else ""
    return "read", f"No agent had most of its long outputs go unread{apart}."


def _agents(profile: Profile, measured: dict[str, int], flow: StateFlow, fewest: int) -> Answer:
    reasons = {name: agent.required for name, agent in profile.config.agents.items() if agent.required}
    required = "".join(
        f" {name} is required: {why.rstrip('.')}." for name, why in reasons.items() if name in measured
    )
    verdict, evidence = _reading(measured, flow, reasons, fewest)
    return Answer(verdict=verdict, evidence=evidence + required)


def class_answers(
    profile: Profile, found: Sequence[Finding], flow: StateFlow, fewest: int
) -> list[ClassAnswers]:
    """For the costliest classes that have at least `fewest` complete requests."""
    classes = profile.rows(sql("analysis/savings/class_outcomes"), fewest=fewest, most=MOST_CLASSES)
    fan_outs = profile.rows(sql("analysis/savings/class_fan_outs"))
    measured: dict[str, dict[str, int]] = defaultdict(dict)
    for row in profile.rows(_MEASURED_CALLS):
        measured[row["class"]][row["agent"]] = row["calls"]
    return [
        ClassAnswers(
            name=row["class"],
            requests=row["requests"],
            fan_out=_fan_out(row, fan_outs, fewest),
            escalations=_escalations(row, flow),
            payload=_payload(row, found, flow),
            agents=_agents(profile, measured[row["class"]], flow, fewest),
        )
        for row in classes
    ]
