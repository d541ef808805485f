"""Numbers that tell texts apart."""

import zlib
from collections.abc import Iterable

# Enough to tell one request's texts apart, and too few to read a short one back.
_FINGERPRINT_BITS = 20


def checksum(texts: Iterable[str], start: int = 0) -> int:
    return zlib.crc32("".join(texts).encode("utf-8", "replace"), start)


def short(whole_checksum: int) -> int:
    return whole_checksum & ((1 << _FINGERPRINT_BITS) - 1)
