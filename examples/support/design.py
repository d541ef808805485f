"""The choices that set the support desk's bill. Change one, rerun, and compare."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

MODELS = {
    "supervisor": "gpt-5.4-mini",
    "triage": "gpt-5.4-nano",
    "knowledge": "gpt-5.4-mini",
    "billing": "claude-sonnet-5-5",
    "shipping": "claude-sonnet-5-5",
    "account": "claude-sonnet-5-5",
    "policy": "claude-sonnet-5-5",
    "drafter": "claude-sonnet-5-5",
    "escalation": "claude-opus-5-5",  # Billing's second opinion.
    "generalist": "claude-opus-5-5",  # The single call of the baseline.
}


@dataclass(frozen=True)
class Design:
    # Fan-out: how many specialists the supervisor consults, in triage's order, or only those it names.
    specialists: int | Literal["needed"] = 3
    # Escalation: billing asks a frontier model when its confidence is below this.
    escalate_below: float = 0.7
    # Payload: characters of the case file that the drafter gets beside the findings. None is all of it.
    drafter_background: int | None = None
    # Loops: whether billing sends the facts of the order, for which policy otherwise has to ask.
    policy_gets_facts: bool = False
    # Cache: whether policy's long system prompt starts with the time, so that no call can reuse it.
    policy_has_clock: bool = True
    # Reasoning: how hard the supervisor thinks about its short brief.
    supervisor_effort: Literal["none", "high"] = "high"

    models: Mapping[str, str] = field(default_factory=dict)  # Changes to MODELS.
    dropped: frozenset[str] = frozenset()  # Agents to do without: any but the supervisor.
    cached: frozenset[str] = frozenset({"policy"})  # Agents that ask Anthropic to cache their system prompt.

    def model(self, role: str) -> str:
        return self.models.get(role, MODELS[role])


DESIGNS = {
    "flawed": Design(),
    "lean": Design(
        specialists="needed",
        escalate_below=0.5,
        drafter_background=0,
        policy_gets_facts=True,
        policy_has_clock=False,
        supervisor_effort="none",
    ),
}
