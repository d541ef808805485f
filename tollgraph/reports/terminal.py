"""Documents on a terminal: no boxes, and nothing that needs colour."""

from itertools import groupby
from typing import IO

from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from tollgraph.reports.document import Command, Document, Labelled, Table, is_empty, printable

_GAP = 2
_MIN_WRAPPED = 24
_MIN_NAME = 8
_DIM_LABELS = {"Notes"}


def _widths(table: Table, room: int) -> list[int]:
    """Wrapping columns give way first, then names. Figures are never cut."""
    columns = zip(table.headers, *table.rows, strict=True)
    widths = [min(max(cell_len(printable(cell)) for cell in column), room) for column in columns]
    excess = sum(widths) + _GAP * (len(widths) - 1) - room
    for kinds, floor in (("w", _MIN_WRAPPED), ("lw", _MIN_NAME)):
        giving = [index for index, kind in enumerate(table.align) if kind in kinds]
        while excess > 0 and giving and widths[widest := max(giving, key=widths.__getitem__)] > floor:
            widths[widest] -= 1
            excess -= 1
    return widths


def _print_table(console: Console, table: Table, styles: list[str] | None = None) -> None:
    widths = _widths(table, console.width)
    grid = RichTable(box=None, padding=(0, _GAP, 0, 0), pad_edge=False, show_header=any(table.headers))
    for header, kind, width in zip(table.headers, table.align, widths, strict=True):
        grid.add_column(
            Text(printable(header)),
            justify="right" if kind == "r" else "left",
            width=width,
            no_wrap=kind != "w",
            overflow="fold" if kind == "w" else "ellipsis",
        )
    for index, row in enumerate(table.rows):
        grid.add_row(*(Text(printable(cell)) for cell in row), style=styles[index] if styles else None)
    options = console.options.update_width(max(console.width, sum(widths) + _GAP * len(widths)))
    for segments in console.render_lines(grid, options, pad=False):
        line = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        console.print(line, soft_wrap=True)


def _print_labelled(console: Console, block: Labelled) -> None:
    labelled = [(label, index, line) for label, lines in block.entries for index, line in enumerate(lines)]
    width = max(6, *(len(label) for label, _, _ in labelled))
    if block.heading:
        console.print(Text(block.heading, style="bold"))
    for is_command, group in groupby(labelled, lambda entry: isinstance(entry[2], Command)):
        entries = list(group)
        rows = [[("" if index else label).ljust(width), line] for label, index, line in entries]
        if is_command:
            for row in rows:
                console.print(Text(printable((" " * _GAP).join(row))), soft_wrap=True)
        else:
            styles = ["dim" if label in _DIM_LABELS else "" for label, _, _ in entries]
            _print_table(console, Table(["", ""], "lw", rows), styles)


def print_document(document: Document, file: IO[str]) -> None:
    console = Console(file=file, highlight=False, markup=False, emoji=False)
    for position, block in enumerate(block for block in document if not is_empty(block)):
        if position:
            console.line()
        if isinstance(block, Table):
            _print_table(console, block)
        elif isinstance(block, Labelled):
            _print_labelled(console, block)
        else:
            for index, line in enumerate(block.lines):
                text = Text(printable(line), style="bold" if block.lead and not index else "")
                for wrapped in text.wrap(console, console.width):
                    wrapped.rstrip()
                    console.print(wrapped, soft_wrap=True)
