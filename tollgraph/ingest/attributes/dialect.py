"""What each dialect's module declares."""

from collections.abc import Callable
from typing import NamedTuple

from tollgraph.ingest.model import RawSpan, Span


class ContentNames(NamedTuple):
    """The attributes that hold text, best first. A name that ends in a dot begins a numbered series."""

    system: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    input: tuple[str, ...] = ()  # a call's messages or whole request, or a tool's arguments
    output: tuple[str, ...] = ()


class Dialect(NamedTuple):
    """A span is in a dialect if it has one of its markers, or its scope or name begins as given."""

    name: str
    read: Callable[[RawSpan], Span]
    markers: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    span_names: tuple[str, ...] = ()
    content: ContentNames = ContentNames()
    shows_tools: bool = True  # whether a call with messages but no tool definitions had none
