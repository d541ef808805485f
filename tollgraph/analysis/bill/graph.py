"""The graph's edges, agents and paths, with their figures."""

from tollgraph.analysis.results import Causes, Figures, Number, Result, Spread, tier_mix
from tollgraph.model.edge import Edge
from tollgraph.profiles.engine import FIGURES
from tollgraph.profiles.profile import Profile, once_per_profile

_COMMONEST_PATHS = 10


class EdgeFigures(Figures):
    """The inherited figures are the edge's self figures: the calls that it owns."""

    caller: str
    callee: str
    handoffs: int
    delegations: int
    transfers: int
    returns: int
    requests: int
    cumulative_cost_usd: float | None
    cost_per_handoff_usd: Spread
    causes: Causes
    fan_out: Number | None
    loops: int
    clarifications: int
    loop_rate: Number | None
    rounds_per_request: Number | None
    escalation_rate: Number | None
    tier_step: Number | None
    first_input_tokens: Number | None
    payload_growth: Number | None
    payload_bytes: Number | None
    payload_is_bound: bool
    retry_rate: Number | None
    rerun_rate: Number | None
    tier_mix: dict[str, float]
    protocol_tax_ms: Number | None
    costliest_request: str

    @property
    def ends(self) -> Edge:
        return Edge(self.caller, self.callee)

    @property
    def failed_share(self) -> float:
        return self.failed_attempts / (self.calls + self.failed_attempts or 1)


class AgentFigures(Figures):
    name: str
    team: str | None
    runs: int
    requests: int
    cost_per_run_usd: Spread
    causes: Causes
    cache_hit_rate: Number | None
    tier_mix: dict[str, float]


class Path(Figures):
    """The requests that reached the same agents, and looped or escalated alike."""

    agents: list[str]
    loops: bool
    escalates: bool
    requests: int


class Delivery(Result):
    """Handoffs sent to one recipient in another process, by how far they got."""

    recipient: str
    sent: int
    stalled: int
    started: int
    finished: int
    failed: int
    attempts: int
    waiting_ms: Spread


@once_per_profile
def edges(profile: Profile) -> list[EdgeFigures]:
    rows = profile.rows("FROM edges ORDER BY cost_usd DESC NULLS LAST, calls DESC, caller, callee")
    return [EdgeFigures(**row, causes=Causes.of(row), tier_mix=tier_mix(row)) for row in rows]


def team_of(profile: Profile, agent: str) -> str | None:
    return profile.config.agents[agent].team if agent in profile.config.agents else None


def agents(profile: Profile) -> list[AgentFigures]:
    rows = profile.rows("FROM agents ORDER BY cost_usd DESC NULLS LAST, calls DESC, name")
    return [
        AgentFigures(**row, causes=Causes.of(row), tier_mix=tier_mix(row), team=team_of(profile, row["name"]))
        for row in rows
    ]


def commonest_paths(profile: Profile) -> list[Path]:
    # Agents that run side by side start in any order, so the order is that of one of the requests.
    rows = profile.rows(f"""
        SELECT first(agents ORDER BY first_key) AS agents, loops, escalates, sum(requests) AS requests, {FIGURES}
        FROM agent_set_sums
        GROUP BY agent_set, loops, escalates
        ORDER BY sum(requests) DESC, cost_usd DESC, min(first_key)
        LIMIT {_COMMONEST_PATHS}
    """)
    return [Path(**row) for row in rows]


def deliveries(profile: Profile) -> list[Delivery]:
    states = ", ".join(
        f"count_if(state = '{s}') AS {s}" for s in ("stalled", "started", "finished", "failed")
    )
    rows = profile.rows(f"""
        SELECT recipient, count(*) AS sent, {states}, sum(attempts) AS attempts,
               spread(waiting_ns / 1e6, true) AS waiting_ms
        FROM deliveries GROUP BY recipient ORDER BY sent DESC, recipient
    """)
    return [Delivery(**row) for row in rows]
