"""Where a recorded prompt can be cut, from its layout and the sizes of its pieces."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from tollgraph.analysis.cache.simulator import Call, Cut
from tollgraph.model.content import START_CHARS
from tollgraph.prompts.layout import Layout


class Shape(NamedTuple):
    """What the pieces say about one call's prompt."""

    tools_chars: int
    system_chars: int
    unknown_tokens: int  # at the start of the thread, where no text shows what they are
    end_tokens: int  # all but what hosted tools found during the call, which the request does not hold
    is_whole: bool  # False if the provider keeps the conversation, or the span has only counts


def _head_cuts(call: Call, shape: Shape) -> Iterator[Cut]:
    tools, system = call.tools_tokens, call.head_tokens - call.tools_tokens
    if tools:
        yield Cut("tools", call.tools_key, tools)
    if system:
        yield Cut("system", call.system_key, call.head_tokens)
    for mark in call.layout.marks if call.layout else ():
        key: Hashable = (mark.key, mark.chars)
        if mark.section == "tools" and tools:
            if call.layout and mark.key == call.layout.tools:
                yield Cut("tools", call.tools_key, tools, 0, mark.ttl or "")
            else:
                yield Cut("tools", key, tools * mark.chars // max(shape.tools_chars, 1), 0, mark.ttl or "")
        elif mark.section == "system" and system:
            yield Cut(
                "system", key, tools + system * mark.chars // max(shape.system_chars, 1), 0, mark.ttl or ""
            )


def _message_cuts(call: Call, layout: Layout, shape: Shape, previous: Call | None) -> Iterator[Cut]:
    # What is unknown may differ between threads, and then so does all that follows it.
    # In a transcript it stays the same from turn to turn, and the fingerprints tell sessions apart.
    scope = call.thread if shape.unknown_tokens and layout.unseen is None else None
    start = shape.unknown_tokens + call.head_tokens
    earlier_chars = sum([part.chars for part in layout.earlier])
    all_chars = earlier_chars + sum([part.chars for part in layout.new])

    def cut(key: int | None, chars: int, blocks: int, ttl: str | None = None) -> Cut:
        low, high = (0, start), (all_chars, shape.end_tokens)
        if previous and previous.cuts:
            known = (earlier_chars, previous.cuts[-1].tokens)
            low, high = (known, high) if chars > earlier_chars else (low, known)
        share = (chars - low[0]) / (high[0] - low[0]) if high[0] > low[0] else 1
        return Cut("messages", (scope, key, chars), round(low[1] + share * (high[1] - low[1])), blocks, ttl)

    for key, chars in zip(layout.starts, START_CHARS, strict=False):
        yield cut(key, chars, 0)
    opening = (layout.earlier or layout.new)[:1]
    if opening and opening[0].role == "user" and layout.blocks > 1:
        yield cut(layout.first, opening[0].chars, 1)
    if layout.earlier:
        yield cut(layout.before, earlier_chars, sum([part.count for part in layout.earlier]))
    for mark in layout.marks:
        if mark.section == "messages":
            yield cut(mark.key, mark.chars, mark.blocks, mark.ttl or "")
    yield Cut("messages", (scope, layout.whole, all_chars), shape.end_tokens, layout.blocks)


def _turn_cuts(call: Call, shape: Shape, previous: Call | None) -> Iterator[Cut]:
    """With no text to compare, a prompt is known only to continue the one before it."""
    if previous and previous.cuts:
        yield previous.cuts[-1]._replace(ttl=None)
    marks = [mark for mark in call.layout.marks if mark.section == "messages"] if call.layout else []
    ttl = (marks[-1].ttl or "") if marks else None
    yield Cut("messages", ("turn", call.thread, call.turn), shape.end_tokens, 2 * call.turn, ttl)


def merged(cuts: Sequence[Cut]) -> list[Cut]:
    """In order, and each place once. A place keeps its first size and its last mark."""
    places: dict[Hashable, Cut] = {}
    for cut in cuts:
        same = places.setdefault((cut.section, cut.key), cut)
        if cut.ttl is not None and same is not cut:
            places[cut.section, cut.key] = same._replace(ttl=cut.ttl)
    return sorted((cut for cut in places.values() if cut.tokens), key=lambda cut: (cut.tokens, cut.blocks))


def cuts_of(call: Call, shape: Shape, previous: Call | None) -> list[Cut]:
    """`previous` is the call before this one in its thread."""
    cuts = list(_head_cuts(call, shape))
    if shape.unknown_tokens:
        cuts.append(Cut("messages", ("start", call.thread), shape.unknown_tokens + call.head_tokens))
    if previous:  # Its marks and its opening message are in this prompt too.
        cuts += [
            cut._replace(ttl=None)
            for cut in previous.cuts
            if cut.section == "messages" and (cut.ttl is not None or cut.blocks == 1)
        ]
    if call.layout and shape.is_whole:
        cuts += _message_cuts(call, call.layout, shape, previous)
    else:
        cuts += _turn_cuts(call, shape, previous)
    return merged([cut for cut in cuts if cut.tokens <= shape.end_tokens])


def with_implied_marks(call: Call, ttl: str, *, marks_head: bool) -> Call:
    """Spans often leave marks out. A call that used the cache had one where its cached tokens end."""
    cached = call.read_tokens + call.write_tokens
    if not (cached and call.cuts and call.rules.needs_marks) or any(cut.ttl is not None for cut in call.cuts):
        return call
    marked = [min(reversed(call.cuts), key=lambda cut: abs(cut.tokens - cached))]
    if marks_head:
        marked += [cut for cut in call.cuts if not cut.blocks and cut.tokens < cached][-1:]
    return call._replace(cuts=[cut._replace(ttl=ttl) if cut in marked else cut for cut in call.cuts])
