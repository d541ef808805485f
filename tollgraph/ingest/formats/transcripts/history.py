"""The layout of each prompt in a conversation that is written down once, message by message."""

from typing import Literal, NamedTuple, Self

from tollgraph.prompts.fingerprints import checksum, short
from tollgraph.prompts.layout import MAX_NAME_CHARS, MAX_PARTS, Layout, Part

Speaker = Literal["user", "assistant", "tool"]


class History(NamedTuple):
    """Holds no text. It never changes, so a conversation can go on from any earlier point."""

    whole: int = 0  # the checksum of every message
    before: int = 0  # the same at the last call
    earlier: tuple[Part, ...] = ()
    new: tuple[Part, ...] = ()  # since the last call
    first: int | None = None
    thinking: bool = False

    def add(self, role: Speaker, text: str, tool: str | None = None, key: int | None = None, *,
            media: bool = False) -> Self:  # fmt: skip
        whole, first = checksum([text], self.whole), self.first
        if role == "user" and first is None:
            key = first = short(whole)
        part = Part(role, len(text), 1, tool and tool[:MAX_NAME_CHARS], key, media)
        is_apart = key is not None and len(self.new) < MAX_PARTS // 2
        return self._replace(
            whole=whole, first=first, new=(*self.new, part) if is_apart else _sum(self.new, part)
        )

    def asking(self, nonce: str) -> Self:
        """Two sessions that open with the same words may still differ in the system prompt, which is unseen."""
        return self._replace(whole=checksum([nonce], self.whole)) if self.first is None else self

    def layout(self) -> Layout:
        return Layout(
            earlier=list(self.earlier),
            new=list(self.new),
            blocks=sum(part.count for part in (*self.earlier, *self.new)),
            first=self.first,
            before=short(self.before) if self.earlier else None,
            whole=short(self.whole),
            thinking=self.thinking,
        )

    def sent(self) -> Self:
        earlier = self.earlier
        for part in self.new:
            is_first = part.role == "user" and part.key is not None
            earlier = (*earlier, part) if is_first else _sum(earlier, part)
        return self._replace(before=self.whole, earlier=earlier, new=(), thinking=False)


def _sum(parts: tuple[Part, ...], new: Part) -> tuple[Part, ...]:
    """The parts, with one more added to those of its role and tool."""
    names = (new.name,) if len(parts) < MAX_PARTS else (new.name, None)
    for at, old in enumerate(parts):
        if old.role == new.role and old.name in names and old.key is None:
            count = old.count + new.count
            both = Part(old.role, old.chars + new.chars, count, old.name, None, old.media or new.media)
            return (*parts[:at], both, *parts[at + 1 :])
    return (*parts, Part(new.role, new.chars, new.count, names[-1], None, new.media))
