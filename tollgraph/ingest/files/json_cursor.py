"""A position in a stream of JSON text, which holds only as much of the text as the next value needs."""

import json
import re
from collections.abc import Callable
from typing import Any, TextIO

import msgspec

from tollgraph.ingest.files.streams import TOO_LARGE
from tollgraph.ingest.formats import values

NOT_JSON = "this is not valid JSON"
CUT_OFF = "the file is cut off here, and what came before is kept"
_READ_CHARS = 1 << 16
# More than any number or keyword that the end of the buffer could split, or any indentation.
_MARGIN = 256
_TOKEN = re.compile(r"[^\s\ufeff\x1e]")
_LAST_WORD = re.compile(r"[\w.+\\-]{0,16}\s*\Z")
_decode = json.JSONDecoder().raw_decode
_pass_over = msgspec.json.Decoder(msgspec.Raw).decode
_TRAILING = re.compile(r"trailing characters \(byte (\d+)\)")


class Damage(Exception):
    def __init__(self, reason: str, line: int) -> None:
        self.reason, self.line = reason, line


def _skim(text: str) -> tuple[bool, bytes]:
    """Whether the text ends within its first value, and that value if it is whole and strictly JSON."""
    data = text.encode(errors="surrogatepass")
    try:
        _pass_over(data)
    except (ValueError, RecursionError) as error:
        # Only its errors tell where a value ends. If their wording changes, we are slower and no less right.
        trailing = _TRAILING.search(str(error))
        return "truncated" in str(error), data[: int(trailing[1]) - 1] if trailing else b""
    return False, data


class Cursor:
    def __init__(self, text: TextIO) -> None:
        self._text = text
        self._buffer, self._at, self._ended = "", 0, False
        self.line = 1
        self.last_size = 0

    def ahead(self) -> str:
        return self._buffer[self._at : self._at + _MARGIN]

    def advance(self, chars: int) -> None:
        self._move(min(self._at + chars, len(self._buffer)))

    def whole(self, limit: int, outlined: Callable[[bytes], Any] | None = None) -> Any:
        """Decode the next value, and move past it only if that works. `outlined` may do so quicker, or give None."""
        while True:
            is_unfinished, data = self._skim_if_large()
            if outlined and (value := outlined(data)) is not None:
                self._pass(len(data.decode(errors="surrogatepass").rstrip()))
                return value
            try:
                if self._ended or not is_unfinished:
                    value, end = _decode(self._buffer, self._at)
                    if self._ended or end < len(self._buffer) - _MARGIN:
                        self._pass(end - self._at)
                        return value
            except json.JSONDecodeError as error:
                ran_out = error.msg.startswith("Unterminated") or _LAST_WORD.match(self._buffer, error.pos)
                if self._ended or not ran_out:
                    line = self.line + self._buffer.count("\n", self._at, error.pos)
                    raise Damage(CUT_OFF if ran_out else NOT_JSON, line) from None
            except RecursionError:
                raise Damage(values.TOO_DEEP, self.line) from None
            except ValueError:
                raise Damage(NOT_JSON, self.line) from None
            held = len(self._buffer) - self._at
            if held > limit:
                raise Damage(TOO_LARGE, self.line)
            self._read(min(3 * held, limit - held + 1))

    def _skim_if_large(self) -> tuple[bool, bytes]:
        """Skimming the next value costs far less than decoding it in vain."""
        held, size = len(self._buffer) - self._at, 2 * self.last_size + _MARGIN
        if held < 2 * _READ_CHARS:
            return False, b""
        while True:
            is_unfinished, data = _skim(self._buffer[self._at : self._at + size])
            if not is_unfinished or size >= held:
                return is_unfinished, data
            size *= 4

    def _pass(self, chars: int) -> None:
        self.last_size = chars
        self._move(self._at + chars)

    def expect(self, char: str) -> None:
        found = self.peek()
        if found != char:
            raise Damage(NOT_JSON if found else CUT_OFF, self.line)
        self._move(self._at + 1)

    def peek(self) -> str:
        """Move to the next character that is not a space and return it, or nothing at the end."""
        return self._buffer[self._at] if self.find(_TOKEN) else ""

    def indent(self) -> str | None:
        """The spaces before this point, if nothing else precedes it on its line."""
        _, newline, before = self._buffer[max(self._at - _MARGIN, 0) : self._at].rpartition("\n")
        return before if newline and not before.strip(" \t") else None

    def resume(self, pattern: str) -> bool:
        """Go on to the next line that starts with the pattern, which may be this one."""
        self._at -= len(self.indent() or "")
        return self.find(re.compile(pattern, re.MULTILINE))

    def find(self, pattern: re.Pattern[str]) -> bool:
        while True:
            match = pattern.search(self._buffer, self._at)
            if self._ended or (match and match.end() < len(self._buffer) - _MARGIN):
                self._move(match.start() if match else len(self._buffer))
                return match is not None
            self._move(match.start() if match else max(self._at, len(self._buffer) - _MARGIN))
            self._read(0)

    def _move(self, to: int) -> None:
        self.line += self._buffer.count("\n", self._at, to)
        self._at = to

    def _read(self, chars: int) -> None:
        more = self._text.read(max(chars, _READ_CHARS))
        start = max(self._at - _MARGIN, 0)
        self._buffer, self._at, self._ended = self._buffer[start:] + more, self._at - start, not more
