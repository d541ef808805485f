"""Documents as GitHub-flavoured Markdown."""

import re
from collections.abc import Iterable, Iterator

from tollgraph.reports.document import Command, Document, Labelled, Paragraph, Table, is_empty, printable

# `$` and `~` would pair up into maths and strike-through, and `@` would notify someone.
_MARKUP = re.compile(r"[\\`*_\[\]<>|#&~$@]|^[-+=]|:(?=//)")


def escape(text: str) -> str:
    return _MARKUP.sub(lambda match: f"\\{match[0]}", printable(text).strip())


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _code(text: str) -> str:
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence} {printable(text)} {fence}" if "`" in text else f"`{printable(text)}`"


def _lines(block: Paragraph | Table | Labelled) -> Iterator[str]:
    if isinstance(block, Table):
        yield _row(map(escape, block.headers))
        yield _row("---:" if kind == "r" else "---" for kind in block.align)
        yield from (_row(map(escape, row)) for row in block.rows)
    elif isinstance(block, Labelled):
        if block.heading:
            yield from (f"**{escape(block.heading)}**", "")
        for label, lines in block.entries:
            texts = [_code(line) if isinstance(line, Command) else escape(line) for line in lines]
            if len(texts) == 1:
                yield f"- **{escape(label)}:** {texts[0]}"
            elif texts:
                yield from (f"- **{escape(label)}:**", *(f"  - {text}" for text in texts))
    else:
        lines = [escape(line) for line in block.lines]
        yield "  \n".join([f"**{lines[0]}**", *lines[1:]] if block.lead else lines)


def to_markdown(document: Document) -> str:
    return "\n\n".join("\n".join(_lines(block)) for block in document if not is_empty(block)) + "\n"
