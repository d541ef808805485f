"""A prompt by part. Its text is measured and dropped."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

Section = Literal["tools", "system", "messages"]


class ToolUse(NamedTuple):
    """What a tool result answers."""

    name: str | None
    arguments: Any = None
    call_id: str | None = None


class CacheMark(NamedTuple):
    """A request to cache all that comes before it."""

    section: Section
    after: int  # how many of the section's tools, characters or messages that is
    ttl: str | None


class CacheOptions(NamedTuple):
    """What a request says about the cache, apart from its marks."""

    key: str | None = None  # keeps its entries apart from those of other keys
    ttl: str | None = None
    mode: str | None = None
    stored: str | None = None  # the name of a cache that the app made beforehand


class Earlier(NamedTuple):
    """The messages before the model's last turn, summed."""

    messages: list[tuple[str, str]]
    parts: dict[object, Any]  # a layout's, by what each groups
    checksum: int


class Prompt(NamedTuple):
    system: str
    tools: str  # all the tool definitions, as any stable text
    messages: list[tuple[str, str]]  # (role, text), where role is "user", "assistant" or "tool"
    tool_names: list[str]
    schemas: Sequence[str] = ()  # the definition of each of `tool_names`
    uses: Mapping[int, ToolUse] = {}  # by the index of a tool result in `messages`
    marks: Sequence[CacheMark] = ()
    media: Sequence[int] = ()  # the messages that also hold images, audio or files
    thinking: Sequence[int] = ()  # those that hand the model's reasoning back to it
    cache: CacheOptions | None = None
    hosted: Sequence[int] = ()  # for each result of a provider's own tool that it hands back, the message
    summed: Earlier | None = None  # of the conversation when it was shorter, to carry on from
