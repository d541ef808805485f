"""How each kind of change is applied, or why it cannot be."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any, NamedTuple

from tollgraph.limits.edges import Arrivals
from tollgraph.model.changes import KINDS, UNUSED_TOOLS, Changes
from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites.cache_marks import PrefixCache, with_cached_history, with_lifetime
from tollgraph.rewrites.draft import Draft
from tollgraph.rewrites.dropping import without_agent
from tollgraph.rewrites.effort import with_effort
from tollgraph.rewrites.models import Move
from tollgraph.rewrites.shortening import PayloadCap, with_capped_results, with_masked_results
from tollgraph.rewrites.tiers import on_tier
from tollgraph.rewrites.tools import offered, without_repeated_tools, without_tools
from tollgraph.tracer.scope import Scope

Edit = Callable[[Draft, Scope], Draft]
BY_HAND = "Make the change in the code, and compare the two with --against module:function."

# A model comes first, since the rest depend on it, and cache marks last, since they go on what is left.
APPLIED_KINDS = (
    "move", "effort", "service_tier", "drop", "hide_tools", "cap_repeats", "cap_tool_result",
    "mask_tool_results", "cap_payload", "cache_prefix", "cache_history", "cache_ttl",
)  # fmt: skip
# These have matched a call even if it is already as they ask.
_SETTINGS = ("move", "effort", "service_tier")
_PLAIN: dict[str, Callable[[Draft, Any], Draft]] = {
    "effort": with_effort,
    "service_tier": on_tier,
    "cap_repeats": without_repeated_tools,
    "mask_tool_results": with_masked_results,
    "cache_history": lambda draft, _: with_cached_history(draft),
    "cache_ttl": with_lifetime,
}
# Not the one of contracts and caps, which comes and goes with them.
arrivals = Arrivals()


class Step(NamedTuple):
    field: str
    key: str
    text: str  # as an option
    agent: str | None  # whose calls it looks at. None: everyone's
    edit: Edit

    @property
    def is_a_setting(self) -> bool:
        return self.field in _SETTINGS


class Steps:
    """One for each change, in the order in which they are applied."""

    def __init__(
        self, changes: Changes, called_tools: Mapping[str, Collection[str]] | None, aliases: Mapping[str, str]
    ) -> None:
        self._called_tools, self._aliases = called_tools, aliases
        for field, kind in KINDS.items():
            if getattr(changes, field) and kind.needs_code:
                text = " ".join(Changes(**{field: getattr(changes, field)}).options())
                why = "it changes no request" if field == "prices_on" else "the app's own code decides that"
                raise TollgraphError(f"Cannot apply {text} from outside the app: {why}.\n{BY_HAND}")
        self._steps = [
            step for field in APPLIED_KINDS for step in self._of_kind(field, getattr(changes, field))
        ]

    def __iter__(self) -> Iterator[Step]:
        return iter(self._steps)

    def _of_kind(self, field: str, given: Any) -> Iterator[Step]:
        for key in dict.fromkeys(given):
            value = given[key] if isinstance(given, dict) else None
            alone: Any = {key: value} if isinstance(given, dict) else [key]
            text = " ".join(Changes(**{field: alone}).options())
            try:
                yield Step(field, key, text, *self._edit(field, key, value))
            except ValueError as error:
                raise TollgraphError(f"Cannot apply {text}: {error}") from None

    def _edit(self, field: str, key: str, value: Any) -> tuple[str | None, Edit]:
        match field:
            case "move":
                return key, Move(value)
            case "drop":
                names = [key, *(name for name, alias in self._aliases.items() if alias == key)]
                return None, lambda draft, scope: without_agent(draft, names, scope)
            case "hide_tools":
                return key, self._hiding(key, set(value.split(",")))
            case "cap_tool_result":
                return None, lambda draft, _: with_capped_results(draft, key, value)
            case "cap_payload":
                edge = Edge.parse(key)
                return edge.callee, self._capping(edge.caller, PayloadCap(value))
            case "cache_prefix":
                cache = PrefixCache()
                return key, lambda draft, _: cache(draft)
            case "service_tier" if value == "batch":
                raise ValueError(f"a batch is another API, whose answers come hours later.\n{BY_HAND}")
        return key, lambda draft, _: _PLAIN[field](draft, value)

    def _hiding(self, agent: str, names: set[str]) -> Edit:
        if UNUSED_TOOLS in names and self._called_tools is None:
            raise ValueError(
                f"nothing here says which tools {agent} calls.\nName the tools: tollgraph sql 'FROM tool_offers'"
            )
        called = set((self._called_tools or {}).get(agent, ()))

        def hide(draft: Draft, _scope: Scope) -> Draft:
            unused = set(offered(draft, only_the_apps=True)) - called if UNUSED_TOOLS in names else set()
            return without_tools(draft, lambda tool: tool in names or tool in unused)

        return hide

    def _capping(self, caller: str, cap: PayloadCap) -> Edit:
        def on_edge(draft: Draft, scope: Scope) -> Draft:
            arrival = arrivals.of(scope.run)
            callers = [self._aliases.get(name, name) for name in arrival.rounds] if arrival else []
            return cap(draft, scope.run) if scope.run and caller in callers else draft

        return on_edge
