"""The changes that can be made to an app. Each kind is declared once, as a field of `Changes` with its words.

This module loads Pydantic, so nothing that a traced app imports at start-up may import it.
"""

import datetime
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError, did_you_mean

Share = Annotated[float, Field(ge=0, le=1)]
Tokens = Annotated[int, Field(ge=0, le=10**9)]
UNUSED_TOOLS = "unused"
_HINTS = {
    "int_parsing": "Give tokens in plain digits, such as 1000.",
    "string_pattern_mismatch": "Give none, minimal, low, medium, high, xhigh, max or a budget in tokens.",
    "date_from_datetime_parsing": "Write the date as 2026-06-08.",
}


def _comma_list(names: Any) -> Any:
    listed = names.split(",") if isinstance(names, str) else names
    if not isinstance(listed, list | tuple | set | frozenset):
        return names
    return ",".join(dict.fromkeys(filter(None, (str(name).strip() for name in listed))))


def _word(given: Any) -> Any:
    return str(given).strip().lower() if isinstance(given, str | int) else given


ToolNames = Annotated[str, Field(min_length=1), BeforeValidator(_comma_list)]
Effort = Annotated[
    str, Field(pattern=r"^(none|minimal|low|medium|high|xhigh|max|[0-9]{1,9})$"), BeforeValidator(_word)
]
Tier = Annotated[str, Field(min_length=1), BeforeValidator(_word)]


@dataclass(frozen=True)
class Kind:
    by: Literal["agent", "edge", "tool"] | None  # None: it applies to every call
    metavar: str  # how the option is written. A part in brackets may be left out, and is then `default`
    help: str
    assumption: str  # what its forecast takes for granted
    default: float | None = None
    removes: str | None = None  # the cause whose calls it takes away
    reprices: bool = True  # whether it alters the agent's own calls, whose cost must then be known
    needs_code: bool = False  # whether only an edit to the app can make it, so that `try` cannot


class Change(NamedTuple):
    field: str
    caller: str | None  # None for a change to an agent
    agent: str  # for a change to a tool, the tool
    value: Any


class Changes(BaseModel):
    """Keys are agents, or edges written "caller:callee" or "caller -> callee"."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    move: Annotated[dict[str, str], Kind(
        "agent", "AGENT=MODEL", "Move an agent to another model.",
        "A moved agent reads the same tokens, and its escalated calls stay where they are. "
        "It uses the new model's cache, with the marks that it has now.",
    )] = {}  # fmt: skip
    drop: Annotated[list[str], Kind(
        "agent", "AGENT", "Do without an agent and its delegates.",
        "A dropped agent's delegates go with it, nothing takes over its work, and later agents read less.",
        reprices=False,
    )] = []  # fmt: skip
    cap_payload: Annotated[dict[str, Tokens], Kind(
        "edge", "EDGE=TOKENS", "Cap the first input of the runs on an edge.",
        "Every call in a capped run loses the same tokens, and writes as much as before.",
    )] = {}  # fmt: skip
    cap_fan_out: Annotated[dict[str, Annotated[float, Field(ge=1, le=10**9)]], Kind(
        "agent", "AGENT=K", "Cap how many runs an agent starts.",
        "A cap keeps the branches that run alone and the first of those that run side by side. "
        "Later agents read less.",
        reprices=False, needs_code=True,
    )] = {}  # fmt: skip
    remove_loops: Annotated[dict[str, Share], Kind(
        "edge", "EDGE[=SHARE]", "Remove an edge's loops, or a share of them.",
        "The call that asked goes with its loop, and the first handoff grows no larger.",
        default=1, removes="loops", needs_code=True,
    )] = {}  # fmt: skip
    remove_escalations: Annotated[dict[str, Share], Kind(
        "edge", "EDGE[=SHARE]", "The same for its escalations.",
        "Without its escalation, a run's earlier answer stands.",
        default=1, removes="escalation", needs_code=True,
    )] = {}  # fmt: skip
    remove_retries: Annotated[dict[str, Share], Kind(
        "edge", "EDGE[=SHARE]", "The same for its billed failures.",
        "A run that failed succeeds the first time.",
        default=1, removes="retries", needs_code=True,
    )] = {}  # fmt: skip
    cache_prefix: Annotated[dict[str, Tokens | None], Kind(
        "agent", "AGENT[=TOKENS]", "Cache an agent's system prompt and tools.",
        "The tools keep one order, a clock or an id moves out of the system prompt, and both are marked for caching.",
    )] = {}  # fmt: skip
    cache_history: Annotated[list[str], Kind(
        "agent", "AGENT", "Cache a run's growing prompt.",
        "The end of every prompt is marked, so a call that continues another can read that one from cache.",
    )] = []  # fmt: skip
    cache_ttl: Annotated[dict[str, Literal["5m", "30m", "1h", "12h", "24h"]], Kind(
        "agent", "AGENT=TTL", "Keep an agent's cache for another time, such as 1h.",
        "The same prefixes are cached, for the new lifetime and at its price for writes.",
    )] = {}  # fmt: skip
    cap_tool_result: Annotated[dict[str, Tokens], Kind(
        "tool", "TOOL=TOKENS", "Keep the start and end of a tool's results, and mark the cut.",
        "An agent makes the same calls with shorter results. If it has to ask again, it saves less.",
    )] = {}  # fmt: skip
    mask_tool_results: Annotated[dict[str, Annotated[int, Field(ge=1, le=10**6)]], Kind(
        "agent", "AGENT=TURNS", "Replace results older than this with a short note.",
        "An agent makes the same calls without its older results. Each edit ends the cached prefix there.",
    )] = {}  # fmt: skip
    hide_tools: Annotated[dict[str, ToolNames], Kind(
        "agent", "AGENT=A,B", "Leave out these tools' schemas; `unused` is those never called.",
        "An agent makes the same calls without the hidden tools.",
    )] = {}  # fmt: skip
    cap_repeats: Annotated[dict[str, Annotated[int, Field(ge=1, le=10**6)]], Kind(
        "agent", "AGENT=TIMES", "Stop a tool call that has given the same result this often.",
        "The calls that asked for later repeats are not made, and the run ends as it did.",
    )] = {}  # fmt: skip
    effort: Annotated[dict[str, Effort], Kind(
        "agent", "AGENT=LEVEL", "Set an agent's reasoning effort or thinking budget.",
        "At another effort, an agent makes the same calls and writes answers as long.",
    )] = {}  # fmt: skip
    service_tier: Annotated[dict[str, Tier], Kind(
        "agent", "AGENT=TIER", "Run an agent's calls on a service tier, such as flex or batch.",
        "The same calls are made at that tier's prices, and may wait longer.",
    )] = {}  # fmt: skip
    prices_on: Annotated[datetime.date | None, Kind(
        None, "DATE", "Use the prices of another day (2026-06-08).",
        "Usage is unchanged. Dates to come have only the prices announced so far.",
        needs_code=True,
    )] = None  # fmt: skip

    @classmethod
    def given(cls, **changes: Any) -> Self:
        try:
            return cls(**changes)
        except ValidationError as error:
            mistake = error.errors()[0]
            where = " ".join(map(str, mistake["loc"])).replace("_", "-", 2)
            hint = _HINTS.get(mistake["type"]) or f"{mistake['msg'].capitalize()}."
            if mistake["type"] == "extra_forbidden":
                hint = f"The changes are {', '.join(KINDS)}."
            elif KINDS[str(mistake["loc"][0])].removes and len(mistake["loc"]) > 1:
                hint = "Give a share from 0 to 1, such as 0.5."
            raise TollgraphError(f"Cannot use {where}. {hint}") from None

    def __or__(self, other: Self) -> Self:
        both = dict(self)
        for field, theirs in other:
            if isinstance(theirs, dict):
                both[field] = both[field] | theirs
            else:
                both[field] = both[field] + theirs if isinstance(theirs, list) else both[field] or theirs
        return self.model_copy(update=both)

    def _entries(self) -> Iterator[tuple[str, str, Any]]:
        """(field, agent or edge, value). The value is None for a kind that takes none."""
        for field, given in self:
            if KINDS[field].by:
                yield from ((field, key, given[key] if isinstance(given, dict) else None) for key in given)

    def options(self) -> Iterator[str]:
        """The command-line arguments that make these changes."""
        for field, key, value in self._entries():
            text = f"{value:.12g}" if isinstance(value, float) else value
            yield from (option_of(field), key if value == KINDS[field].default else f"{key}={text}")
        for field, value in self:
            if value and not KINDS[field].by:
                yield from (option_of(field), str(value))

    def each(self, edges: Sequence[Edge], tools: Collection[str] = ()) -> Iterator[Change]:
        """The changes to agents, edges and tools. Raises if one names what the graph does not have."""
        agents = {name for edge in edges for name in edge}
        for field, key, value in self._entries():
            if KINDS[field].by == "edge":
                yield Change(field, *_edge_named(key, edges), value)
                continue
            by, known = ("tool", tools) if KINDS[field].by == "tool" else ("agent", agents)
            if key not in known:
                hint = did_you_mean(key, known) or f" List them with: tollgraph report --by {by}"
                raise TollgraphError(f"The traces have no {by} {key}.{hint}")
            yield Change(field, None, key, value)


KINDS: dict[str, Kind] = {field: info.metadata[-1] for field, info in Changes.model_fields.items()}


def option_of(field: str) -> str:
    return f"--{field.replace('_', '-')}"


def _edge_named(text: str, edges: Sequence[Edge]) -> Edge:
    if found := Edge.find(text, edges):
        return found
    hint = did_you_mean(text, [edge.option for edge in edges]) or " Write it as caller:callee."
    if backwards := Edge.find(text, (Edge(callee, caller) for caller, callee in edges)):
        hint = f" The caller comes first: {Edge(backwards.callee, backwards.caller).option}."
    raise TollgraphError(f"The traces have no edge {text}.{hint}")
