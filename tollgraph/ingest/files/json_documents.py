"""JSON that is not one value a line: a document of any size, or several with log lines between them.

A value that is too large to hold, or damaged, is entered, and each item of its list of spans is given
inside a copy of what surrounds it. So every format reads a piece just as it reads the whole.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, TextIO

from tollgraph.ingest.files.json_cursor import CUT_OFF, Cursor, Damage
from tollgraph.ingest.files.streams import MAX_RECORD_BYTES, TOO_LARGE
from tollgraph.ingest.formats import otlp_json, records, values
from tollgraph.ingest.notes import Notes

WHOLE_CHARS = 16 << 20
_KEY_CHARS = 1 << 16
# Once an object has failed as a whole, its long list is the likely cause, and not worth a second try.
_SHORT_LIST_CHARS = 1 << 20
_LISTS = {"resourcespans", "batches", "scopespans", "instrumentationlibraryspans", "observations"}
_LISTS |= set(records.WRAPPERS)

_LINE_END = re.compile(r"\n")
_ARRAY = re.compile(r"\[\s*[\[\]{]")
_AFTER_LOG_PREFIX = re.compile(r'[^\n{"]{0,200}(?=\{\s*")')

Wrap = Callable[[Any], Any]


def documents(text: TextIO, notes: Notes) -> Iterator[Any]:
    """Sets `notes.line` to where each value starts."""
    return _Scanner(text, notes).documents()


def _without_lists(members: dict[str, Any], depth: int = 1) -> dict[str, Any]:
    return {
        key: _without_lists(value, depth - 1) if depth and isinstance(value, dict) else value
        for key, value in members.items()
        if not (isinstance(value, list) and values.fold(key) in _LISTS)
    }


class _Scanner:
    def __init__(self, text: TextIO, notes: Notes) -> None:
        self._cursor, self._notes = Cursor(text), notes

    def documents(self) -> Iterator[Any]:
        in_fragment = False
        while char := self._cursor.peek():
            if char == "{" or _ARRAY.match(self._cursor.ahead()):
                in_fragment = False
                try:
                    yield from self._value(lambda value: value, 0)
                except Damage as damage:
                    self._report(damage, "; the rest of this document is lost")
                    self._cursor.resume(r"^[{\[]")
            elif char == ",":
                self._cursor.advance(1)
            elif char not in '"}]' and (prefix := _AFTER_LOG_PREFIX.match(self._cursor.ahead())):
                self._cursor.advance(prefix.end())
            else:
                if char in '"}]' and not in_fragment:
                    self._report(
                        Damage("this is a piece of a JSON value whose start is missing", self._cursor.line)
                    )
                    in_fragment = True
                self._cursor.find(_LINE_END)

    def _value(self, wrap: Wrap, depth: int) -> Iterator[Any]:
        if depth > records.MAX_WRAPPING:
            self._cursor.advance(1)
            raise Damage(values.TOO_DEEP, self._cursor.line)
        if self._cursor.peek() == "[":
            yield from self._array(wrap, depth)
            return
        self._notes.line = self._cursor.line
        try:
            value = self._cursor.whole(WHOLE_CHARS, otlp_json.outlined)
        except Damage as damage:
            if self._cursor.peek() != "{" or damage.reason == values.TOO_DEEP:
                self._cursor.advance(1)
                raise
        else:
            yield wrap(value)
            return
        yield from self._object(wrap, depth)

    def _array(self, wrap: Wrap, depth: int) -> Iterator[Any]:
        self._cursor.expect("[")
        while (char := self._cursor.peek()) != "]":
            if char == ",":
                self._cursor.expect(",")
                continue
            indent = self._cursor.indent()
            try:
                yield from self._value(lambda item: wrap([item]), depth + 1)
            except Damage as damage:
                # Only the layout tells where the next item starts.
                if indent is None or damage.reason == CUT_OFF:
                    raise
                self._report(damage)
                if not self._cursor.resume(rf"^({indent}[{{\[]|[ \t]{{0,{max(len(indent) - 1, 0)}}}\])"):
                    raise Damage(CUT_OFF, self._cursor.line) from None
        self._cursor.expect("]")

    def _object(self, wrap: Wrap, depth: int) -> Iterator[Any]:
        members: dict[str, Any] = {}
        line, entered, size = self._cursor.line, False, 0
        self._cursor.expect("{")
        try:
            while (char := self._cursor.peek()) != "}":
                if char == ",":
                    self._cursor.expect(",")
                    continue
                if size > MAX_RECORD_BYTES:
                    raise Damage(TOO_LARGE, line)
                if char != '"':
                    self._cursor.expect('"')
                key = self._cursor.whole(_KEY_CHARS)
                self._cursor.expect(":")
                opener = self._cursor.peek()
                is_list = opener in ("[", "{") and values.fold(key) in _LISTS
                limit = {"[": _SHORT_LIST_CHARS, "{": WHOLE_CHARS}[opener] if is_list else MAX_RECORD_BYTES
                try:
                    members[key] = self._cursor.whole(limit)
                    size += self._cursor.last_size + len(key)
                except Damage as damage:
                    if not is_list or damage.reason == values.TOO_DEEP:
                        raise
                    entered = True
                    yield from self._value(self._member(wrap, _without_lists(members), key), depth + 1)
        except Damage:
            if not entered and _without_lists(members, 0).keys() != members.keys():
                yield wrap(members)
            raise
        self._cursor.expect("}")
        if not entered:
            self._notes.line = line
            yield wrap(members)

    @staticmethod
    def _member(wrap: Wrap, others: dict[str, Any], key: str) -> Wrap:
        return lambda value: wrap({**others, key: value})

    def _report(self, damage: Damage, effect: str = "") -> None:
        self._notes.line = damage.line
        self._notes.skip(damage.reason + effect * (damage.reason != CUT_OFF))
