"""What the traces say about each agent's calls, and about the code that makes them."""

from typing import NamedTuple

from tollgraph.model.conventions import CODING_AGENTS, UNATTRIBUTED
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Row


class AgentFacts(NamedTuple):
    """Where its calls differ, a name is the commonest one, and tokens are the mean of a call."""

    name: str
    caller: str
    calls: int
    requests: int
    cost_usd: float
    request: str  # the one with its costliest call
    provider: str | None
    model: str | None
    tier: str | None
    models: int
    effort: str | None
    reasoning_tokens: float
    answer_tokens: float  # output that is not reasoning
    largest_input_tokens: int
    follow_up_share: float  # of its calls, those that continue an earlier one
    place: str | None
    sdk: str | None
    framework: str | None

    @property
    def is_coding_agent(self) -> bool:
        return self.framework in CODING_AGENTS

    @property
    def label(self) -> str:
        return "the app" if self.name == UNATTRIBUTED else self.name


def _commonest(calls_by_name: dict[str, int] | None) -> str | None:
    """Of equals, the first by name. An empty name, which stands for none, comes last."""
    counts = calls_by_name or {}
    return min(counts, key=lambda name: (-counts[name], not name, name), default=None) or None


def _facts(row: Row) -> AgentFacts:
    names: Row = {key: _commonest(row[key]) for key in ("caller", "provider", "model", "tier", "effort")}
    return AgentFacts(**row | names, models=len(row["model"] or ()))


def agent_facts(profile: Profile) -> dict[str, AgentFacts]:
    return {row["name"]: _facts(row) for row in profile.rows(sql("analysis/savings/agent_facts"))}
