"""What changes do to the places at which a call's prompt is cached."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

from tollgraph.analysis.cache.cuts import merged
from tollgraph.analysis.cache.simulator import Call, Cut, prefix_of
from tollgraph.analysis.savings.groups import Groups
from tollgraph.analysis.savings.shortening import Shortening

# Two system prompts that share this much are one prompt with something like a clock or an id in it.
_ALIKE = 0.95
_WRITE_PRICE = 1.25  # of fresh input's

Head = tuple[Hashable, Hashable]  # the keys of a call's tools and system prompt
Heads = dict[Head, Head]


def steady_heads(calls: Iterable[Call]) -> Heads:
    """What each of an agent's heads becomes once its tools keep one order and its system prompt stays the same."""
    systems, seen = Groups(), {}
    for call in calls:
        layout = call.layout
        if layout is None:
            continue
        seen[call.tools_key, call.system_key] = layout
        systems.join(layout.system, ("thread", call.thread))
        if layout.clock:
            systems.join(layout.system, ("clock", layout.clock.rest))
        if layout.drift and layout.drift.same >= _ALIKE * call.system_chars:
            systems.join(layout.system, layout.drift.like)
    first_tools: dict[Hashable, Hashable] = {}
    first_system: dict[Hashable, Hashable] = {}
    return {
        (tools, system): (
            first_tools.setdefault((layout.tool_set, layout.cache and layout.cache.key), tools),
            first_system.setdefault(systems.of(layout.system), system),
        )
        for (tools, system), layout in seen.items()
    }


def with_head(call: Call, head: Head) -> Call:
    renamed = {("tools", call.tools_key): head[0], ("system", call.system_key): head[1]}
    cuts = [cut._replace(key=renamed.get((cut.section, cut.key), cut.key)) for cut in call.cuts]
    return call._replace(tools_key=head[0], system_key=head[1], cuts=cuts)


def _marked(cut: Cut, ttl: str) -> Cut:
    return cut if cut.ttl is not None else cut._replace(ttl=ttl)


def with_marked_head(call: Call, tokens: int | None) -> Call:
    """`tokens` is the user's word for how much of each prompt is the same."""
    # A longer lifetime may not follow a shorter one, so an early mark takes that of the first.
    ttl = next((cut.ttl for cut in call.cuts if cut.ttl is not None), "")
    if tokens is not None:
        given = Cut("tools", ("given", call.agent), min(tokens, call.input_tokens), 0, ttl)
        return call._replace(cuts=merged([*call.cuts, given]))
    head = {("tools", call.tools_key), ("system", call.system_key)}
    return call._replace(cuts=[_marked(cut, ttl) if cut[:2] in head else cut for cut in call.cuts])


def _starts(call: Call) -> list[Cut]:
    has_starts = call.layout and call.layout.starts
    return [cut for cut in call.cuts if has_starts and cut.section == "messages" and not cut.blocks]


def shared_starts(calls: Iterable[Call]) -> dict[Hashable, int]:
    """For each start that lone messages have in common, how many different ones have it."""
    endings = defaultdict(set)
    for call in calls:
        for cut in _starts(call):
            endings[prefix_of(call, cut)].add(call.cuts[-1].key)
    return {start: len(ends) for start, ends in endings.items() if len(ends) > 1}


def with_marked_start(call: Call, shared: Mapping[Hashable, int]) -> Call:
    """The message is split once, where that saves most: one call pays extra to write, and the rest read."""
    senders = {cut: count for cut in _starts(call) if (count := shared.get(prefix_of(call, cut)))}
    if not senders:
        return call
    best = max(senders, key=lambda cut: cut.tokens * (1 - _WRITE_PRICE / senders[cut]))
    return call._replace(cuts=[_marked(cut, "") if cut == best else cut for cut in call.cuts])


def with_marked_end(call: Call) -> Call:
    return call._replace(cuts=[*call.cuts[:-1], *(_marked(cut, "") for cut in call.cuts[-1:])])


def with_lifetime(call: Call, ttl: str) -> Call:
    cuts = [cut if cut.ttl is None else cut._replace(ttl="") for cut in call.cuts]
    return call._replace(rules=call.rules.asked_for(ttl), cuts=cuts) if ttl in call.rules.lifetimes else call


def with_masks(call: Call, shortening: Shortening) -> Call:
    """A prefix matches another only if the same results are masked in both."""
    masks, masked = shortening.masks, shortening.masked_by(call.turn)
    cuts = []
    for cut in call.cuts:
        within = min(masked, masks.count_before(cut.tokens)) if cut.section == "messages" else 0
        cuts.append(cut._replace(key=(cut.key, within)) if within else cut)
    # Neighbouring calls are the same up to the first result that the earlier one still has whole.
    for index in {shortening.masked_by(call.turn - 1), masked}:
        if index < len(masks.stretches) and cuts and masks.stretches[index][0] < cuts[-1].tokens:
            cuts.append(Cut("messages", ("unmasked", call.thread, index), masks.stretches[index][0]))
    return call._replace(cuts=merged(cuts))


def following(call: Call, earlier: Call) -> Call:
    """The calls between the two are not made, so this one continues `earlier`."""
    if not (call.cuts and earlier.cuts):
        return call
    end, earlier_end = call.cuts[-1], earlier.cuts[-1]
    shift = max(end.blocks - earlier_end.blocks - 2, 0)
    carried = [
        cut._replace(ttl=None, blocks=cut.blocks + shift)
        for cut in earlier.cuts
        if cut.section == "messages"
        and cut.tokens <= end.tokens
        and (cut.ttl is not None or cut is earlier_end)
    ]
    return call._replace(cuts=merged([*carried, *call.cuts]))
