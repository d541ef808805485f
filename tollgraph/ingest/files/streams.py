"""An input as a stream of plain bytes, whatever its compression or text encoding."""

import codecs
import io
import itertools
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, TextIO, cast

from tollgraph.ingest.notes import Notes
from tollgraph.model.errors import TollgraphError

if sys.version_info >= (3, 14):
    from compression import zstd as zstd
else:
    from backports import zstd as zstd

Chunks = Iterator[bytes]

CHUNK_BYTES = 1 << 20
# The most that is held at once: a line, a span, a row or a protobuf message.
MAX_RECORD_BYTES = 64 << 20
TOO_LARGE = "this is over 64 MiB, the limit for one line, span or message"
# Any size is streamed, so what marks a decompression bomb is its ratio.
MAX_RATIO = 500
RATIO_APPLIES_FROM_BYTES = 128 << 20

GZIP, ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"
# A decompressor is fed little at a time, so that a bomb is noticed before it fills the memory.
_FEED_BYTES = 1024

# A line that a traced app wrote ends with the checksum of what comes before it.
_CHECKSUM_KEY = b"tollgraphCrc32"
_CHECKSUM = re.compile(rb',"%b":"(.{8})"\}' % _CHECKSUM_KEY)
_DAMAGED = (
    "this line is damaged: it no longer matches its checksum (tollgraphCrc32), so its spans are left out"
)


def peek(chunks: Chunks, size: int) -> tuple[bytes, Chunks]:
    """At least `size` bytes unless the stream is shorter, and the whole stream again."""
    head = bytearray()
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    first = bytes(head)
    return first, itertools.chain([first], chunks)


def decompressed(chunks: Chunks, notes: Notes) -> Chunks:
    head, chunks = peek(chunks, len(ZSTD))
    if head.startswith(GZIP):
        return _inflate(chunks, lambda: zlib.decompressobj(zlib.MAX_WBITS | 16), notes)
    if head.startswith(ZSTD):
        return _inflate(chunks, zstd.ZstdDecompressor, notes)
    return chunks


def _inflate(chunks: Chunks, new_frame: Callable[[], Any], notes: Notes) -> Chunks:
    frame, packed, plain = None, 0, 0
    try:
        for chunk in chunks:
            for start in range(0, len(chunk), _FEED_BYTES):
                data = chunk[start : start + _FEED_BYTES]
                packed += len(data)
                while data := data if frame else data.lstrip(b"\0"):
                    frame = frame or new_frame()
                    output = frame.decompress(data)
                    plain += len(output)
                    if plain > max(RATIO_APPLIES_FROM_BYTES, packed * MAX_RATIO):
                        raise TollgraphError(
                            f"{notes.name} expands to over {MAX_RATIO} times its size, which is the limit.\n"
                            "If you trust it, decompress it first."
                        )
                    yield output
                    data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    except (zlib.error, zstd.ZstdError):
        notes.broken = "its compressed data is damaged, and only what came before the damage is kept"
        return
    if frame:
        notes.broken = "its compressed data is cut off, and what came before is kept"


def as_utf8(chunks: Chunks) -> Chunks:
    """Without a byte order mark."""
    head, chunks = peek(chunks, 4)
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        encoding = "utf-32"
    elif head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        encoding = "utf-16"
    elif head[:4].count(0) == 2 and 0 in head[:2] and head[:4:2].count(0) != 1:
        encoding = "utf-16-be" if head[0] == 0 else "utf-16-le"
    else:
        return itertools.chain([next(chunks).removeprefix(codecs.BOM_UTF8)], chunks)
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    return (decoder.decode(chunk).encode() for chunk in chunks)


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", errors="replace"), error.end


# Bytes that are not UTF-8 most likely come from Excel or Notepad.
WINDOWS_FALLBACK = "tollgraph.windows-1252"
codecs.register_error(WINDOWS_FALLBACK, _as_windows_1252)


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Chunks) -> None:
        self._chunks, self._rest = filter(None, chunks), memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(rest), len(buffer))
        buffer[:size], self._rest = rest[:size], rest[size:]
        return size


def as_file(chunks: Chunks) -> BinaryIO:
    return io.BufferedReader(_ChunkReader(chunks), 1 << 18)


class _CheckedLines:
    def __init__(self, file: BinaryIO, notes: Notes) -> None:
        self._file, self._notes = file, notes

    def readline(self, limit: int) -> bytes:
        line = self._file.readline(limit)
        if _CHECKSUM_KEY not in line or len(line) == limit:
            return line
        # There are several if the newline between them is what was damaged.
        sound, start = [], 0
        for match in _CHECKSUM.finditer(line):
            opening = line.find(b"{", start, match.start())
            if opening >= 0 and match[1] == b"%08x" % zlib.crc32(memoryview(line)[opening : match.start()]):
                sound.append(line[opening : match.end()])
            else:
                self._skip()
            start = match.end()
        if not start:  # cut off inside the checksum, or no longer JSON: the reader says which
            return line
        if len(line[start:].strip()) > 1:
            self._skip()
        return b" ".join(sound) + b"\n"

    def _skip(self) -> None:
        self._notes.line += 1  # The reader has yet to count this line.
        self._notes.recognised = True
        self._notes.skip(_DAMAGED)
        self._notes.line -= 1


def checked_lines(file: BinaryIO, notes: Notes) -> BinaryIO:
    """For `readline` only. A line that fails its checksum is noted, and reads as a blank one."""
    return cast(BinaryIO, _CheckedLines(file, notes))


def as_text(chunks: Chunks) -> TextIO:
    return io.TextIOWrapper(as_file(chunks), encoding="utf-8", errors=WINDOWS_FALLBACK)
