"""The project's Markdown pages, parsed."""

import functools
import re
from pathlib import Path
from typing import NamedTuple

from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])


class Block(NamedTuple):
    language: str
    text: str
    marks: dict[str, str]  # from a comment such as `<!-- file: app.py -->` just above it


@functools.cache
def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def blocks(page):
    above = ""
    for token in tokens(page):
        if token.type == "fence":
            yield Block(token.info, token.content, dict(re.findall(r"<!-- ([a-z ]+): (.+?) -->", above)))
        above = token.content if token.type == "html_block" else ""
