"""How text moves between agents. Only text that is passed on word for word is seen."""

from tollgraph.analysis.results import Number, Result


class Origins(Result):
    """Input tokens by where their text came from, estimated from shares of characters."""

    request: Number
    upstream: Number  # other agents' output
    own: Number  # this agent's earlier output
    tools: Number  # tool results
    fixed: Number  # the system prompt and tool definitions
    other: Number


class TravellingState(Result):
    """What `reader` pays to read `source`'s output: an estimate for all its calls, from the measured ones."""

    reader: str
    source: str
    tokens: Number
    cost_usd: Number | None
    input_share: Number  # of the reader's input
    measured_share: Number  # of the reader's input that was measured; below 1, the figures are scaled up
    requests: int  # in which it was seen
    estimated: bool = True
    example_request: str


class GrowthStep(Result):
    agent: str
    input_tokens: Number  # of the run's first call, on average
    origins: Origins | None


class Growth(Result):
    """`quadratic`: each step's input rises by about as much, so their total grows with the depth squared."""

    steps: list[GrowthStep]
    requests: int
    quadratic: bool


class HandoffLoss(Result):
    """How much of the caller's last output reaches the callee's prompts."""

    caller: str
    callee: str
    is_edge: bool  # false where output is cut short between two agents that no handoff joins
    survival: Number | None
    requests_seen: int
    requests_truncated: int  # only the start of the output arrived
    dropped_keys: list[str]
    example_request: str | None


class DiscardedOutput(Result):
    """Long output that no later prompt, tool call or answer contains. Tokens and cost are scaled estimates."""

    agent: str
    outputs_seen: int
    outputs_discarded: int
    output_tokens: Number
    cost_usd: Number | None  # of the whole calls that wrote it
    output_cost_usd: Number | None  # of the writing alone, since code may still act on the output
    answer_seen: bool  # false if the app may have put it in an answer that was not traced
    example_request: str

    @property
    def goes_unread(self) -> bool:
        """Whether nearly all of the agent's output is known to be unused, over enough outputs to tell."""
        return self.answer_seen and self.outputs_discarded >= max(10, 0.9 * self.outputs_seen)


class RequestView(Result):
    """An agent's measured runs, by how much of the user's request they read."""

    agent: str
    runs: int
    whole: int
    part: int
    summary_only: int  # none of its words, but another agent's output


class Unexplained(Result):
    """`handoffs` counts those that could have carried a reason."""

    caller: str
    callee: str
    handoffs: int
    without_reason: int


class EscalationRepeat(Result):
    """How far an agent's escalated calls repeat the answer before them. A paraphrase counts as a change."""

    agent: str
    escalations: int  # that were measured
    repeated_share: Number  # of the text, on average
    unchanged: int  # those that repeat at least 80%
    example_request: str


class StateFlow(Result):
    """With no measured calls, only `growth`, dropped keys and `unexplained` are known. Largest come first."""

    calls: int
    measured_calls: int
    travelling: list[TravellingState]
    growth: list[Growth]
    losses: list[HandoffLoss]
    discarded: list[DiscardedOutput]
    request_views: list[RequestView]
    unexplained: list[Unexplained]
    escalations: list[EscalationRepeat]
