"""A screen as blocks of plain text, which the terminal and Markdown both render."""

from collections.abc import Sequence
from dataclasses import dataclass

# Line breaks, escape codes and the marks that change the direction of text.
_UNPRINTABLE = dict.fromkeys((*range(32), *range(127, 160), 8232, 8233), " ")
_UNPRINTABLE |= dict.fromkeys((0x61C, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2066, 0x2070)), "")


@dataclass
class Paragraph:
    """Lines that follow each other. With `lead`, the first is the screen's answer."""

    lines: Sequence[str]
    lead: bool = False


@dataclass
class Table:
    """`align` has a letter for each column: `l` is a name, cut if need be; `r` a figure; `w` text that wraps."""

    headers: Sequence[str]
    align: str
    rows: Sequence[Sequence[str]]


class Command(str):
    """A line to paste, which is never wrapped."""


@dataclass
class Labelled:
    """Short labels, each with its lines. Empty ones are left out."""

    entries: Sequence[tuple[str, Sequence[str]]]
    heading: str | None = None


Document = list[Paragraph | Table | Labelled]


def printable(text: str) -> str:
    return text.translate(_UNPRINTABLE)


def next_steps(*commands: str) -> Labelled:
    return Labelled([("Next", [Command(command) for command in commands])])


def is_empty(block: Paragraph | Table | Labelled) -> bool:
    if isinstance(block, Labelled):
        return not any(lines for _, lines in block.entries)
    return not (block.rows if isinstance(block, Table) else block.lines)
