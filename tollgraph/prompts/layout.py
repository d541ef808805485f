"""What is kept of a prompt: sizes, names, positions and short fingerprints, and no text.

The layout of one call has a bounded size, however long the conversation. Its fingerprints show which earlier
call it continues, and the growth in billed tokens between the two then gives the size of each new part.
"""

import json
import operator
from collections.abc import Sequence
from typing import Any, Literal

import msgspec

from tollgraph.model import conventions as names
from tollgraph.model.content import START_CHARS
from tollgraph.prompts.drift import Clock, Drift, variation_of
from tollgraph.prompts.fingerprints import checksum, short
from tollgraph.prompts.prompt import CacheMark, CacheOptions, Earlier, Prompt, Section

MAX_TOOL_NAMES = 128
MAX_PARTS = 64
MAX_NAME_CHARS = 128
_MAX_MARKS = 8
_ARGUMENTS = json.JSONEncoder(default=lambda _: None, skipkeys=True)
_NOTHING_EARLIER = Earlier([], {}, 0)
_TEXT, _CHARS = operator.itemgetter(1), operator.attrgetter("chars")


class Part(msgspec.Struct, omit_defaults=True, gc=False):
    """One message, or all those of one role and tool."""

    role: Literal["user", "assistant", "tool"]
    chars: int
    count: int = 1
    name: str | None = None  # the tool's
    # Of the user's first message, or of a new tool result together with the arguments that it answers.
    key: int | None = None
    media: bool = False


class Mark(msgspec.Struct, omit_defaults=True, gc=False):
    section: Section
    chars: int  # of the section, up to the mark
    blocks: int  # the same in tools or messages
    key: int  # the fingerprint of those
    ttl: str | None = None


class Cache(msgspec.Struct, omit_defaults=True, gc=False):
    """The request's cache options, with fingerprints for its names."""

    key: int | None = None
    ttl: str | None = None
    mode: str | None = None
    stored: int | None = None


class Layout(msgspec.Struct, omit_defaults=True, gc=False):
    """Every number that is not a size or a count is a fingerprint."""

    earlier: list[Part] = []  # the messages before the model's last turn, summed
    new: list[Part] = []  # that turn and what follows it: in a tool loop, all that the last call lacked
    blocks: int = 0  # how many messages there are
    first: int | None = None  # the user's first message
    before: int | None = None  # the earlier messages
    whole: int | None = None  # all the messages
    system: int = 0
    tools: int = 0
    tool_set: int = 0  # the same whatever the order of the tools
    thinking: bool = False  # whether the model's last turn comes with its reasoning
    hosted: int = 0  # how many results of the provider's own tools the messages hand back
    starts: list[int] = []  # of a lone message, up to each of START_CHARS that it reaches
    marks: list[Mark] = []
    cache: Cache | None = None
    drift: Drift | None = None
    clock: Clock | None = None
    unseen: int | None = None  # the tokens before the messages, where a log shows none of that text


def last_turn(messages: list[tuple[str, str]], hosted: Sequence[int] = ()) -> tuple[int, int]:
    """Where the model's last turn starts and ends. With none, every message is new."""
    end = len(messages)
    while end and messages[end - 1][0] != "assistant":
        end -= 1
    start = end
    # After a hosted tool, the model is often asked to go on with nothing said in between.
    while start and messages[start - 1][0] == "assistant" and (start == end or start - 1 not in hosted):
        start -= 1
    return start, end


def use_texts(prompt: Prompt, index: int) -> tuple[str, str, str] | None:
    """None where equal text would not show a repeat: the arguments are unseen, or the result holds media."""
    name, arguments, _ = prompt.uses.get(index) or (None, None, None)
    if arguments is None or index in prompt.media:
        return None
    return name or "", arguments_text(arguments), prompt.messages[index][1]


def arguments_text(arguments: Any) -> str:
    return arguments if isinstance(arguments, str) else _ARGUMENTS.encode(arguments)


def use_key(prompt: Prompt, index: int) -> int | None:
    texts = use_texts(prompt, index)
    return key_of_use(*texts) if texts else None


def key_of_use(name: str | None, arguments: str, result: str) -> int:
    """The same for two results of one tool with the same arguments and the same text."""
    return short(checksum((name or "", arguments, result)))


def _first_question(prompt: Prompt) -> int | None:
    for index, (role, _) in enumerate(prompt.messages):
        if role == "user":
            return index
    return None


def _add_parts(
    parts: dict[object, Part], prompt: Prompt, indexes: range, first: int | None, *, results_apart: bool
) -> None:
    messages, uses, media = prompt.messages, prompt.uses, prompt.media
    for index in indexes:
        role, text = messages[index]
        name, is_apart = None, index == first
        if role == "tool":
            name = use.name if (use := uses.get(index)) else None
            is_apart = results_apart and len(parts) < MAX_PARTS // 2
        group = index if is_apart else name or role
        if group not in parts and len(parts) >= MAX_PARTS:
            group, name = role, None
        if group in parts:
            part = parts[group]
            part.chars += len(text)
            part.count += 1
        else:
            part = parts[group] = Part(role, len(text), 1, name and name[:MAX_NAME_CHARS])  # type: ignore[arg-type]
            if is_apart:
                part.key = short(checksum([text])) if index == first else use_key(prompt, index)
        if media and index in media:
            part.media = True


def earlier_of(prompt: Prompt) -> Earlier:
    return _earlier(prompt, last_turn(prompt.messages, prompt.hosted)[0], _first_question(prompt))


def _earlier(prompt: Prompt, end: int, first: int | None) -> Earlier:
    if not end:
        return _NOTHING_EARLIER
    messages, known = prompt.messages[:end], prompt.summed
    if known is None or known.messages != messages[: len(known.messages)]:
        known = _NOTHING_EARLIER
    start = len(known.messages)
    parts = {group: part.__copy__() for group, part in known.parts.items()}
    _add_parts(parts, prompt, range(start, end), first, results_apart=False)
    return Earlier(messages, parts, checksum(map(_TEXT, messages[start:]), known.checksum))


def _mark(prompt: Prompt, mark: CacheMark) -> Mark:
    if mark.section == "system":
        covered, blocks = [prompt.system[: mark.after]], 0
    else:
        texts = map(_TEXT, prompt.messages) if mark.section == "messages" else prompt.schemas
        covered = list(texts)[: mark.after]
        blocks = len(covered)
    return Mark(mark.section, sum(map(len, covered)), blocks, short(checksum(covered)), mark.ttl)


def _starts(text: str) -> list[int]:
    """A template that is filled in as one message may still begin as an earlier one did."""
    starts, so_far, start = [], 0, 0
    for end in START_CHARS:
        if end >= len(text):
            break
        so_far, start = checksum([text[start:end]], so_far), end
        starts.append(short(so_far))
    return starts


def _cache(options: CacheOptions) -> Cache:
    key, stored = (short(checksum([name])) if name else None for name in (options.key, options.stored))
    return Cache(key, options.ttl, options.mode, stored)


def layout_of(prompt: Prompt, sent_ns: int | None = None) -> Layout:
    """`sent_ns` is when the prompt was sent, if not now."""
    system = checksum([prompt.system])
    drift, clock = variation_of(prompt.system, system, sent_ns)
    messages, first = prompt.messages, _first_question(prompt)
    start, end = last_turn(messages, prompt.hosted)
    earlier = _earlier(prompt, start, first)
    new: dict[object, Part] = {}
    _add_parts(new, prompt, range(start, len(messages)), first, results_apart=True)
    layout = Layout(
        list(earlier.parts.values()),
        list(new.values()),
        blocks=len(messages),
        first=None if first is None else short(checksum([messages[first][1]])),
        before=short(earlier.checksum) if start else None,
        whole=short(checksum(map(_TEXT, messages[start:]), earlier.checksum)),
        system=short(system),
        hosted=len(prompt.hosted),
        drift=drift,
        clock=clock,
    )
    if prompt.schemas:
        layout.tools = short(checksum(prompt.schemas))
        layout.tool_set = short(checksum(sorted(prompt.schemas)))
    if prompt.thinking:
        layout.thinking = any(start <= index < end for index in prompt.thinking)
    if len(messages) == 1 and len(messages[0][1]) > START_CHARS[0]:
        layout.starts = _starts(messages[0][1])
    if prompt.marks:
        layout.marks = [_mark(prompt, mark) for mark in prompt.marks[:_MAX_MARKS]]
    if prompt.cache:
        layout.cache = _cache(prompt.cache)
    return layout


def sizes_of(prompt: Prompt, sent_ns: int | None = None) -> dict[str, Any]:
    """As span attributes."""
    layout = layout_of(prompt, sent_ns)
    return {
        names.SYSTEM_CHARS: len(prompt.system),
        names.TOOLS_CHARS: len(prompt.tools),
        names.MESSAGES_CHARS: sum(map(_CHARS, layout.earlier + layout.new)),
        names.PREFIX_CHECKSUM: checksum((prompt.tools, prompt.system)),
        names.TOOL_NAMES: prompt.tool_names[:MAX_TOOL_NAMES] or None,
        names.TOOL_SIZES: list(map(len, prompt.schemas[:MAX_TOOL_NAMES])) or None,
        names.LAYOUT: as_text(layout),
    }


def as_text(layout: Layout) -> str:
    try:
        return msgspec.json.encode(layout).decode()
    except UnicodeError:  # a tool's name holds half of a surrogate pair
        return json.dumps(msgspec.to_builtins(layout))
