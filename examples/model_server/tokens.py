"""The tokenizer, and a meter that bills with it as providers do."""

import re
from itertools import accumulate

from examples.model_server.exchange import CacheMark, Prompt, Reply, Usage
from examples.model_server.prompt_cache import PromptCache

TOKEN = re.compile(r"[^\W_]{1,6}|\S")
MESSAGE_FRAME = ["<", "|", ">"]


def count_tokens(text: str) -> int:
    return len(TOKEN.findall(text))


class Meter:
    """Counts a call's tokens, and asks the cache how many of them it had."""

    def __init__(self, cache: PromptCache, *, automatic_caching: bool) -> None:
        self._cache = cache
        self._automatic_caching = automatic_caching

    def measure(self, prompt: Prompt, reply: Reply) -> Usage:
        sections = [_section_tokens(index, text) for index, text in enumerate(prompt.sections)]
        tokens = [token for section in sections for token in section]
        read = written = written_1h = 0
        if prompt.cache_marks:
            starts = [0, *accumulate(map(len, sections))]
            marks = {_position(prompt, starts, mark): mark.ttl for mark in prompt.cache_marks}
            blocks = [_position(prompt, starts, end) for end in prompt.block_ends] or starts
            read, written, written_1h = self._cache.at_marks(prompt.model, tokens, marks, blocks, reply.delay)
        elif prompt.cache_marks is None and self._automatic_caching:
            retention = prompt.body.get("prompt_cache_retention") or "24h"
            read = self._cache.automatically(prompt.model, tokens, retention.replace("-", "_"), reply.delay)
        output = reply.text + "".join(f" {call.name} {call.arguments_json}" for call in reply.tool_calls)
        reasoning = reply.reasoning_tokens
        return Usage(len(tokens), count_tokens(output) + reasoning, read, written, reasoning, written_1h)


def _position(prompt: Prompt, starts: list[int], mark: CacheMark) -> int:
    """In tokens."""
    marked = prompt.sections[mark.section][: mark.characters]
    return starts[mark.section] + len(_section_tokens(mark.section, marked))


def _section_tokens(index: int, text: str) -> list[str]:
    is_message = index >= 2
    return (MESSAGE_FRAME if is_message else []) + TOKEN.findall(text)
