"""What a script reads and writes, free of any wire format."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

Json = dict[str, Any]
COUNTED: Any = object()


@dataclass(frozen=True)
class Message:
    role: str  # "user", "assistant" or "tool"
    text: str  # An assistant's tool calls appear here as their name and arguments.


@dataclass(frozen=True)
class CacheMark:
    """A request to cache the prompt up to this many characters into one of `Prompt.sections`."""

    section: int
    characters: int
    ttl: str = "5m"


@dataclass(frozen=True)
class Prompt:
    api: str  # The name of the wire format: "chat", "responses", "embeddings", "messages"…
    model: str
    system: str = ""
    messages: Sequence[Message] = ()
    tools: Sequence[str] = ()  # Names.
    tool_definitions: str = ""
    stream: bool = False
    headers: Mapping[str, str] = field(default_factory=dict)  # Names are in lower case.
    body: Json = field(default_factory=dict)
    cache_marks: Sequence[CacheMark] | None = None  # None where the API has no such marks.
    block_ends: Sequence[CacheMark] = ()  # Where a read may end, if not just at each section.

    @property
    def agent(self) -> str | None:
        """NAME, if the system prompt says "You are NAME."."""
        found = re.search(r"\bYou are ([\w-]+(?: [\w-]+){0,3})\.", self.system)
        return found[1] if found else None

    @property
    def last(self) -> str:
        return self.messages[-1].text if self.messages else ""

    @property
    def tool_results(self) -> list[str]:
        return [message.text for message in self.messages if message.role == "tool"]

    @property
    def sections(self) -> list[str]:
        """The prompt in the order in which providers cache it."""
        return [self.tool_definitions, self.system, *(message.text for message in self.messages)]


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Json = field(default_factory=dict)

    @property
    def arguments_json(self) -> str:
        return json.dumps(self.arguments)


@dataclass(frozen=True)
class Usage:
    input_tokens: int = 0  # Includes cache reads and writes.
    output_tokens: int = 0  # Includes reasoning.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cache_write_1h_tokens: int = 0  # Part of cache_write_tokens.


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    reasoning_tokens: int = 0
    finish_reason: Literal["stop", "length", "content_filter"] = "stop"  # Each wire has its own words.
    model: str | None = None  # The model that answers, if not the one asked for.

    status: int = 200  # Any other is an HTTP error, which bills nothing.
    retry_after_ms: int = 1
    delay: float = 0  # Seconds before the first byte.
    chunks: int = 3  # Pieces of text in a stream; some are empty if the text is too short.
    chunk_delay: float = 0  # Seconds after each event of a stream.
    drop_after: int | None = None  # Cut the connection after this many events; at once, if not streaming.
    running_usage: bool = False  # Also send the counts so far part-way through a stream, if the wire can.
    pending_polls: int = 0  # Polls that find a background response unfinished.

    tokens: Usage | None = None  # Bill these counts, in the answer and the ledger, instead of counting.
    usage: Any = COUNTED  # The wire's raw usage value, or None for null. The ledger keeps the true counts.
    extra: Json = field(default_factory=dict)  # Top-level fields to set on the answer.
