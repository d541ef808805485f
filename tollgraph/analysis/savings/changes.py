"""The changes that a what-if can make, checked against the graph that they are made to."""

import datetime
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, ValidationError

from tollgraph.analysis.results import Result
from tollgraph.model.errors import TollgraphError, did_you_mean

Share = Annotated[float, Field(ge=0, le=1)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]
REMOVALS = {"remove_loops": "loops", "remove_escalations": "escalation", "remove_retries": "retries"}
_BY_EDGE = ("cap_payload", *REMOVALS)
_BY_AGENT = ("move", "drop", "cap_fan_out", "cache_prefix", "cache_history")
_JOINERS = (":", " -> ", "->", " → ")
_HINTS = {
    "int_parsing": "Give tokens in plain digits, such as 1000.",
    "date_from_datetime_parsing": "Write the date as 2026-06-08.",
}


class Changes(Result):
    """Keys are agents, or edges written "caller:callee" or "caller -> callee"."""

    model_config = ConfigDict(extra="forbid")

    move: dict[str, str] = Field(default_factory=dict)  # to a model
    drop: list[str] = Field(default_factory=list)
    cap_payload: dict[str, Tokens] = Field(default_factory=dict)  # a run's first input
    cap_fan_out: dict[str, Annotated[float, Field(ge=1, le=10**9)]] = Field(default_factory=dict)
    remove_loops: dict[str, Share] = Field(default_factory=dict)
    remove_escalations: dict[str, Share] = Field(default_factory=dict)
    remove_retries: dict[str, Share] = Field(default_factory=dict)
    cache_prefix: dict[str, Tokens | None] = Field(default_factory=dict)  # None: the system prompt and tools
    cache_history: list[str] = Field(default_factory=list)
    prices_on: datetime.date | None = None

    @classmethod
    def given(cls, **changes: Any) -> Self:
        try:
            return cls(**changes)
        except ValidationError as error:
            mistake = error.errors()[0]
            where = " ".join(map(str, mistake["loc"])).replace("_", "-", 2)
            hint = _HINTS.get(mistake["type"]) or f"{mistake['msg'].capitalize()}."
            if mistake["type"] == "extra_forbidden":
                hint = f"The changes are {', '.join(cls.model_fields)}."
            elif mistake["loc"][0] in REMOVALS and len(mistake["loc"]) > 1:
                hint = "Give a share from 0 to 1, such as 0.5."
            raise TollgraphError(f"Cannot use {where}. {hint}") from None

    def __or__(self, other: Self) -> Self:
        both = {
            name: mine | theirs
            if isinstance(mine, dict)
            else mine + theirs
            if isinstance(mine, list)
            else mine or theirs
            for (name, mine), (_, theirs) in zip(self, other, strict=True)
        }
        return self.model_copy(update=both)

    def rows(self, pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str | None, str, Any]]:
        """(kind, caller, agent, value) for each change. Raises if no pair has that agent or edge."""
        edges = {f"{a}{joiner}{b}": (a, b) for a, b in pairs for joiner in _JOINERS}
        agents = {name for pair in pairs for name in pair}
        for kind in (*_BY_AGENT, *_BY_EDGE):
            given = getattr(self, kind)
            for key, value in (given if isinstance(given, dict) else dict.fromkeys(given)).items():
                if kind in _BY_EDGE and key not in edges:
                    hint = did_you_mean(key, [f"{a}:{b}" for a, b in pairs]) or " Write it as caller:callee."
                    for a, b in pairs:
                        if key in {f"{b}{joiner}{a}" for joiner in _JOINERS}:
                            hint = f" The caller comes first: {a}:{b}."
                    raise TollgraphError(f"The traces have no edge {key}.{hint}")
                if kind in _BY_AGENT and key not in agents:
                    hint = did_you_mean(key, agents) or " List them with: tollgraph report --by agent"
                    raise TollgraphError(f"The traces have no agent {key}.{hint}")
                caller, agent = edges[key] if kind in _BY_EDGE else (None, key)
                yield REMOVALS.get(kind, kind), caller, agent, value
