"""What an adviser is given, and what it gives back."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

from pydantic import Field

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.content.results import DiscardedOutput
from tollgraph.analysis.results import Result
from tollgraph.analysis.savings.agent_facts import AgentFacts
from tollgraph.model.changes import Changes
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question

# With fewer of an agent's calls, what they have in common may be chance.
FEWEST_CALLS = 10
# The least share of the bill that a fix must save.
LEAST_SAVING = 0.01
NO_RISK = "None"
_MOST_AGENTS = 8
_MOST_NAMED = 3


class Remedy(Result):
    kind: str
    certain: bool = Field(
        default=False, description="The same model is told the same things, so no trial is needed."
    )
    is_bound: bool = Field(default=False, description="The saving is the most that the change could give.")
    title: str
    caller: str
    callee: str
    branches: list[str] = Field(default=[], description="For a fan-out, the agents to choose among.")
    evidence: str
    request: str  # one to look at
    change: str
    place: str | None = Field(
        default=None, description="The file and line of the agent, call or tool to change."
    )
    setting: str | None = Field(default=None, description="What to set, in the SDK or framework in use.")
    risk: str
    changes: Changes  # the what-if that prices it
    needs_code: bool = Field(
        default=False, description="Only an edit to the app can make it, so `try` cannot apply its `changes`."
    )
    can_try: bool = Field(default=True, description="False for a coding agent, which `try` cannot run.")

    @classmethod
    def of(cls, finding: Finding, **fields: Any) -> Self:
        """With the finding's kind, edge, evidence and request, unless others are given."""
        return cls(**dict(finding) | fields)

    @classmethod
    def to(cls, agents: Sequence[AgentFacts], **fields: Any) -> Self:
        """One change to several agents, of which the first is the costliest."""
        first = agents[0]
        places = list(dict.fromkeys(agent.place for agent in agents if agent.place))
        about: dict[str, Any] = {"caller": first.caller, "callee": first.name, "request": first.request}
        about["place"] = ", ".join(places[:_MOST_NAMED]) or None
        return cls(**about | fields)


def in_words(names: Sequence[str]) -> str:
    """As in "a, b and c", or "a, b, c and 4 more"."""
    rest = len(names) - _MOST_NAMED
    *head, last = [*names[:_MOST_NAMED], f"{rest:,} more"] if rest > 1 else names
    return f"{', '.join(head)} and {last}" if head else last


def named(agents: Sequence[AgentFacts]) -> str:
    return in_words([agent.label for agent in agents])


@dataclass(frozen=True)
class Evidence:
    profile: Profile
    sample: Question  # the Forecaster's: beside the profile's views, it has the tables of forecast_base.sql
    edges: list[EdgeFigures]  # the costliest first
    findings: list[Finding]  # none if the requests are too few for a rate to mean much
    unused_outputs: list[DiscardedOutput]
    agents: dict[str, AgentFacts]  # the costliest first
    bill_usd: float
    saving_usd: Callable[[Changes], float]  # 0 for changes that cannot be priced

    def found(self, kind: str) -> Iterator[tuple[Finding, EdgeFigures]]:
        """The findings of one kind, each with its edge. Calls outside any agent have no handoff to change."""
        by_ends = {(edge.caller, edge.callee): edge for edge in self.edges}
        for finding in self.findings:
            if finding.kind == kind and (edge := by_ends[finding.caller, finding.callee]).handoffs:
                yield finding, edge

    def main_agents(self, fewest_calls: int = FEWEST_CALLS) -> list[AgentFacts]:
        """Those that cost enough, and are seen often enough, to be worth advice."""
        return [
            agent
            for agent in self.agents.values()
            if agent.calls >= fewest_calls and agent.cost_usd >= LEAST_SAVING * self.bill_usd
        ][:_MOST_AGENTS]

    def place_of(self, agent: str) -> str | None:
        return self.agents[agent].place if agent in self.agents else None
