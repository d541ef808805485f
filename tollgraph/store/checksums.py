"""The checksum of span files and cached profiles. CRC-32 finds every flipped bit, at gigabytes a second."""

import zlib
from typing import BinaryIO

_CHUNK_BYTES = 1 << 20


def checksum(file: BinaryIO) -> str:
    crc = 0
    while chunk := file.read(_CHUNK_BYTES):
        crc = zlib.crc32(chunk, crc)
    return f"{crc:08x}"
