"""What was made of the long histories that this process read last, so that the next call reads only what is new.

A history is known by all its bytes, never by its objects, which an app may change in place. Threads share this
memory without a lock: each step on it is atomic, and a lost update only means that a history is read again.
"""

from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import msgspec

T = TypeVar("T")

_MAX_KEPT = 32
_MAX_KEPT_BYTES = 4 << 20
# For lists of these lengths, MessagePack gives the length in the first three bytes. Shorter ones are quickly read.
LENGTHS = range(60, 1 << 16)


def _model_fields(value: Any) -> Any:
    """Any other object may hold more than its fields show, as a subclass of `str` does."""
    if not hasattr(type(value), "__pydantic_fields__"):
        raise TypeError
    return vars(value)


_ENCODER = msgspec.msgpack.Encoder(enc_hook=_model_fields)


class _Kept(NamedTuple):
    encoded: bytes
    length: int
    reading: Any


class Histories(Generic[T]):
    """`extended` gives a reading with more messages in it, and leaves the one that it got as it was."""

    def __init__(self, extended: Callable[[T, Sequence[Any]], T]) -> None:
        self._extended = extended
        self._kept: tuple[_Kept, ...] = ()  # the latest first

    def read(self, reading: T, start: object, messages: Sequence[Any]) -> T | None:
        """`reading` with the messages in it, or None if they cannot be kept. `start` is all that it holds so far."""
        try:
            head, body = _ENCODER.encode(start), _ENCODER.encode(messages)
        except (TypeError, ValueError, OverflowError, RecursionError):
            return None
        if len(head) + len(body) > _MAX_KEPT_BYTES:
            return None
        encoded = head + memoryview(body)[3:]
        others, length = list(self._kept), 0
        for position, old in enumerate(others):
            if encoded.startswith(old.encoded):
                reading, length = old.reading, old.length
                del others[position]
                break
        reading = self._extended(reading, messages[length:])
        kept, room = [_Kept(encoded, len(messages), reading)], _MAX_KEPT_BYTES - len(encoded)
        for old in others[: _MAX_KEPT - 1]:
            if (room := room - len(old.encoded)) < 0:
                break
            kept.append(old)
        self._kept = tuple(kept)
        return reading
