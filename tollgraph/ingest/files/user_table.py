"""A small table that a person made, such as tasks or results: CSV, JSON Lines or a JSON array."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tollgraph.config.source import decode_text
from tollgraph.ingest.files import csv_file, json_lines
from tollgraph.ingest.files.json_documents import documents
from tollgraph.ingest.formats import values
from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

MAX_BYTES = 64 << 20
# What each column means → the names that it may have, best first.
Columns = Mapping[str, Sequence[str]]

_STARTS_JSON = re.compile(r'^[ \t\x1e]*(\{\s*"|\[\s*[{\]])', re.MULTILINE)
_HEAD_CHARS = 1 << 16
_NAMED_COLUMNS = 8
_NO_SEPARATOR = "\x1f"


@dataclass(frozen=True)
class Row:
    place: str
    fields: dict[str, Any]  # as the file has them
    known: dict[str, Any]  # by meaning

    def text(self, meaning: str) -> str | None:
        value = self.known.get(meaning)
        if isinstance(value, float) and value.is_integer():
            value = int(value)
        return None if value is None else str(value).strip() or None


def known_fields(record: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """The value of each column that the record has, by meaning. An empty one is None."""
    folded, known = values.folded(record), {}
    for meaning, names in columns.items():
        if keys := [key for key in map(values.fold, names) if key in folded]:
            known[meaning] = values.first(folded, *keys)
    return known


def _read(path: str | os.PathLike[str], what: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise TollgraphError(f"{path} is over 64 MiB, the limit for a file of {what}. Split it.")
        text = decode_text(data)
    except OSError as error:
        raise TollgraphError(f"Cannot read {path}: {error.strerror}. Check the path of the {what}.") from None
    except UnicodeError:
        text = None
    if text is None or "\0" in text[:_HEAD_CHARS].rstrip("\0"):
        raise TollgraphError(f"{path} is not text. Save the {what} as CSV or JSON Lines.")
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n").rstrip("\0\x1a")


def _header(text: str, names: set[str]) -> csv_file.Header | None:
    """The first line with the most known names."""
    head = text[:_HEAD_CHARS].encode(errors="replace")
    first = next(((n, line) for n, line in enumerate(head.decode().split("\n"), 1) if line.strip()), (0, ""))
    headers = [*csv_file.first_rows(head), csv_file.Header(first[0], _NO_SEPARATOR, [first[1].strip('" ')])]

    def rank(header: csv_file.Header) -> tuple[int, int, int]:
        return len(names.intersection(map(values.fold, header.columns))), -header.line, len(header.columns)

    best = max(headers, key=rank)
    return best if rank(best)[0] else None


def _json_values(text: str, start: int, notes: Notes) -> Iterator[Any]:
    """What comes before `start` is a title."""
    if json_lines.first_value(text[start : start + _HEAD_CHARS].encode(errors="replace")) is None:
        yield from documents(io.StringIO(text), notes)
        return
    for notes.line, line in enumerate(io.StringIO(text[start:]), text.count("\n", 0, start) + 1):
        try:
            yield json_lines.parse_line(line.encode(errors="replace"))
        except ValueError:
            notes.skip("this is not valid JSON")


def _records(text: str, columns: Columns, notes: Notes, what: str) -> Iterator[Any]:
    names = {values.fold(name) for spellings in columns.values() for name in spellings}
    header, json = _header(text, names), _STARTS_JSON.search(text, 0, _HEAD_CHARS)
    if json and not (header and header.line <= text.count("\n", 0, json.start())):
        for value in _json_values(text, json.start(), notes):
            yield from value if isinstance(value, list) else [value]
    elif header:
        folded = [values.fold(name) for name in header.columns]
        if twice := next((name for name in folded if name in names and folded.count(name) > 1), None):
            raise TollgraphError(f"{notes.place(header.line)}: two columns are named {twice}. Remove one.")
        yield from csv_file.rows(io.StringIO(text + "\n"), header, notes)
    elif text.strip():
        listed = ", ".join(spellings[0] for spellings in list(columns.values())[:_NAMED_COLUMNS])
        raise TollgraphError(
            f"{notes.name} has no header that names a column of {what} ({listed}).\n"
            "Give CSV with a header row, or JSON Lines with one object a line."
        )


def read_table(path: str | os.PathLike[str], columns: Columns, what: str) -> Iterator[Row]:
    """Raises on any row that cannot be read, since a skipped one would change the answer unseen."""
    notes, is_empty = Notes(os.fspath(path)), True
    for record in _records(_read(path, what), columns, notes, what):
        if not isinstance(record, dict):
            notes.skip("this is not an object with named fields")
        if notes.skipped:
            break
        is_empty = False
        yield Row(notes.place(), record, known_fields(record, columns))
    if notes.skipped:
        raise TollgraphError(f"{notes.located_problems()[0]} Fix or remove it.")
    if is_empty:
        raise TollgraphError(f"{path} has no {what} in it. Is it the right file?")
