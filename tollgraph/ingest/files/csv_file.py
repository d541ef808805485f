"""CSV as programs and spreadsheets save it: any usual separator, title rows, blank rows."""

import csv
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, TextIO

from tollgraph.ingest.files.json_lines import is_comment
from tollgraph.ingest.files.streams import MAX_RECORD_BYTES, TOO_LARGE, WINDOWS_FALLBACK
from tollgraph.ingest.formats import call_columns, call_labels, langfuse, phoenix, span_list, values
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError, shown

_MAX_TITLE_LINES = 50
_SEPARATORS = ",;\t|"


@dataclass
class Header:
    line: int
    separator: str
    columns: list[str]


def first_rows(head: bytes) -> Iterator[Header]:
    for line, data in enumerate(head[: 1 << 16].splitlines()[:_MAX_TITLE_LINES], 1):
        text = data.decode(errors=WINDOWS_FALLBACK)
        for separator in _SEPARATORS:
            if separator in text and "{" not in text:
                row = next(csv.reader([text], delimiter=separator, skipinitialspace=True))
                yield Header(line, separator, [name.strip() for name in row])


def find_header(head: bytes, notes: Notes) -> Header | None:
    for header in first_rows(head):
        record = values.folded(dict.fromkeys(header.columns))
        if any(kind.matches(record) for kind in (call_columns, phoenix, langfuse, span_list)):
            return header
    widest = max((header.columns for header in first_rows(head)), key=len, default=[])
    if len(widest) > 2 and all(len(name) < 40 and not call_labels.is_text(name) for name in widest):
        for name in widest:
            notes.saw("the fields", name)
    return None


def rows(text: TextIO, header: Header, notes: Notes) -> Iterator[dict[str, Any]]:
    _refuse_repeats(header, notes)
    # The limit is global, and 128 KiB by default, which one logged prompt can pass.
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))
    last_line = ""

    def lines() -> Iterator[str]:
        nonlocal last_line
        while line := text.readline(MAX_RECORD_BYTES + 1):
            if len(line) > MAX_RECORD_BYTES:
                raise TollgraphError(f"{notes.place()}: {TOO_LARGE}. Is it the right file?")
            yield (last_line := line)

    body = itertools.islice(lines(), header.line, None)
    reader = csv.reader(body, delimiter=header.separator, skipinitialspace=True)
    width = max(index for index, name in enumerate(header.columns, 1) if name)
    while True:
        start = notes.line = header.line + reader.line_num + 1
        try:
            row = [cell.strip() for cell in next(reader)]
        except StopIteration:
            return
        except csv.Error as error:
            notes.skip(f"this row is not valid CSV: {error}")
            continue
        if not any(row) or row[:width] == header.columns[:width] or (is_comment(row[0]) and len(row) == 1):
            continue
        # A short last row with no newline may have lost digits too.
        if any(row[len(header.columns) :]) or (
            len(row) < width and not _only_lacks_extras(row, header, last_line)
        ):
            end = header.line + reader.line_num
            quote = (
                f"; a quote left open may have joined it with the lines up to {end:,}" if end > start else ""
            )
            notes.skip(f"this row has {len(row)} cells, and the header has {len(header.columns)}{quote}")
        else:
            yield dict(itertools.zip_longest(header.columns, row[: len(header.columns)], fillvalue=""))


def _only_lacks_extras(row: list[str], header: Header, last_line: str) -> bool:
    """Some programs leave off the empty cells at the end of a row."""
    missing = values.folded(dict.fromkeys(header.columns[len(row) :]))
    needed = [*call_columns.COLUMNS["model"], *call_columns.COLUMNS["input_tokens"]]
    return last_line.endswith("\n") and "\n" not in row[-1] and missing.keys().isdisjoint(needed)


def _refuse_repeats(header: Header, notes: Notes) -> None:
    names = [values.fold(name) for name in header.columns]
    for name in itertools.chain.from_iterable(call_columns.COLUMNS.values()):
        if names.count(name) > 1:
            raise TollgraphError(
                f"{notes.place(header.line)}: two columns are named "
                f"{shown(header.columns[names.index(name)])}. Rename or remove one."
            )
