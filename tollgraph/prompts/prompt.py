"""A prompt by part, and the sizes that are kept of it."""

import zlib
from typing import Any, NamedTuple

from tollgraph.model import conventions as names

_MAX_TOOL_NAMES = 128


class Prompt(NamedTuple):
    """A prompt's text by part. It is measured and dropped."""

    system: str
    tools: str  # the tool definitions, as any stable text
    messages: list[tuple[str, str]]  # (role, text), where role is "user", "assistant" or "tool"
    tool_names: list[str]


def sizes_of(prompt: Prompt) -> dict[str, Any]:
    """As span attributes."""
    return {
        names.SYSTEM_CHARS: len(prompt.system),
        names.TOOLS_CHARS: len(prompt.tools),
        names.MESSAGES_CHARS: sum([len(text) for _, text in prompt.messages]),
        names.PREFIX_CHECKSUM: zlib.crc32((prompt.tools + prompt.system).encode(errors="replace")),
        names.TOOL_NAMES: prompt.tool_names[:_MAX_TOOL_NAMES] or None,
    }
