"""What the reader of a wire format provides."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tollgraph.prompts.prompt import Prompt

Json = dict[str, Any]


@dataclass(frozen=True)
class Api:
    """How to read one wire format. An event is a whole answer, or one piece of a stream."""

    operation: str
    prompt: Callable[[Json], Prompt]
    text: Callable[[Json], str]  # the output in an event
    kept: tuple[str, ...]  # the keys of an event that `facts` needs; the latest value of each wins
    facts: Callable[[Json], Json]  # those values → span attributes
    envelope: str = ""  # the key under which stream events wrap an answer
    usage_marker: bytes = b"_tokens"  # is in the bytes of every event that has usage
