"""Asking the provider to cache a prompt, and for how long."""

import re
from collections.abc import Iterator
from typing import Any

from tollgraph.providers.content import listed, mapping, text_of
from tollgraph.rewrites.draft import CannotApply, Draft, Path
from tollgraph.rewrites.history import messages_of
from tollgraph.rewrites.tools import tools_path, with_sorted_tools

_MOST_MARKS = 4
_CANNOT_BE_MARKED = ("thinking", "redacted_thinking")
# On Bedrock, any other model refuses a mark. A profile's ARN hides its model.
_CONVERSE_CACHES = re.compile(r"claude|nova|^arn:")
_OPENAI_LIFETIMES: dict[str, tuple[Path, str]] = {
    "5m": (("prompt_cache_retention",), "in_memory"),
    "24h": (("prompt_cache_retention",), "24h"),
    "30m": (("prompt_cache_options", "ttl"), "30m"),
    "12h": (("prompt_cache_options", "ttl"), "12h"),
}
# After so many calls without one repeat, a system prompt is taken to be new every time.
_CALLS_WATCHED = 8


def _takes_marks(draft: Draft) -> bool:
    """The others cache by themselves."""
    if draft.format == "converse":
        return bool(_CONVERSE_CACHES.search(draft.model))
    return draft.format == "messages" or (draft.format == "chat" and "claude" in draft.model)


def _marks(draft: Draft) -> list[Path]:
    """In the order in which the provider reads them."""

    def marks_in(path: Path) -> Iterator[Path]:
        for index, block in enumerate(listed(draft.at(*path))):
            yield from marks_in((*path, index, "content"))
            yield from (
                (*path, index, key) for key in ("cache_control", "cachePoint") if mapping(block).get(key)
            )

    inside = [mark for path in (tools_path(draft), ("system",), ("messages",)) for mark in marks_in(path)]
    return [*inside, ("cache_control",)] if draft.at("cache_control") else inside


def _marked(draft: Draft, path: Path, ttl: str | None = None) -> Draft:
    """With a mark at the end of this text or list of blocks, unless it has one or no more are allowed."""
    content = draft.at(*path)
    blocks: list[Any] = (
        [{"type": "text", "text": content}] if isinstance(content, str) else [*listed(content)]
    )
    last = mapping(blocks[-1] if blocks else None)
    is_fit = last and last.get("type") not in _CANNOT_BE_MARKED and last.get("text") != ""
    if not is_fit or last.get("cache_control") or "cachePoint" in last or len(_marks(draft)) >= _MOST_MARKS:
        return draft
    lifetime = {"ttl": ttl} if ttl else {}
    if draft.format == "converse":
        return draft.put(path, [*blocks, {"cachePoint": {"type": "default", **lifetime}}])
    return draft.put(path, [*blocks[:-1], last | {"cache_control": {"type": "ephemeral", **lifetime}}])


def _system_path(draft: Draft) -> Path | None:
    for key in ("system", "instructions", "systemInstruction", "system_instruction"):
        if draft.at(key):
            return (key,)
    found: Path | None = None
    for index, message in enumerate(messages_of(draft)):
        if mapping(message).get("role") not in ("system", "developer"):
            break
        found = ("input" if draft.format == "responses" else "messages", index, "content")
    return found


def with_cached_prefix(draft: Draft) -> Draft:
    draft = with_sorted_tools(draft)
    if not _takes_marks(draft):
        return draft
    path = _system_path(draft) or (None if "nova" in draft.model else tools_path(draft))
    if path is None:
        return draft
    # A longer lifetime may not follow a shorter one, so the new mark takes that of the next.
    later = [mark for mark in _marks(draft) if mark[0] in ("messages", "cache_control")]
    return _marked(draft, path, draft.at(*later[0], "ttl") if later else None)


def with_cached_history(draft: Draft) -> Draft:
    if not _takes_marks(draft) or draft.at("cache_control") or not messages_of(draft):
        return draft
    return _marked(draft, ("messages", len(messages_of(draft)) - 1, "content"))


def with_lifetime(draft: Draft, ttl: str) -> Draft:
    if _takes_marks(draft):
        if ttl not in ("5m", "1h"):
            raise CannotApply(f"{draft.model} keeps its cache for 5m or 1h")
        for mark in _marks(draft):
            if (draft.at(*mark, "ttl") or "5m") != ttl:
                draft = draft.put((*mark, "ttl"), ttl)
        return draft
    if draft.format not in ("chat", "responses"):
        raise CannotApply(f"a request to {draft.model} has no say in how long it is cached")
    if ttl not in _OPENAI_LIFETIMES:
        raise CannotApply("OpenAI keeps its cache for 5m or 24h, and from GPT-5.6 for 30m or 12h")
    return draft.put(*_OPENAI_LIFETIMES[ttl])


class PrefixCache:
    """Gives up on a system prompt that never repeats: each call would pay to write what none can read."""

    def __init__(self) -> None:
        self._seen: set[int] | None = set()

    def __call__(self, draft: Draft) -> Draft:
        if (seen := self._seen) is not None:
            path = _system_path(draft)
            if (system := hash(text_of(draft.at(*path)) if path else "")) in seen:
                self._seen = None
            seen.add(system)
            if self._seen is not None and len(seen) >= _CALLS_WATCHED:
                raise CannotApply(
                    "the system prompt differs in every call, as with a clock or an id in it, "
                    "and only a change to the code can move that part to the end"
                )
        return with_cached_prefix(draft)
