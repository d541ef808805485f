"""The latest traces, kept in bounded memory so that spans which come late or twice find the rest."""

import math
import threading
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from tollgraph.ingest.model import Span
from tollgraph.model.counters import Series

MAX_BYTES = 64 << 20
QUIET_S = 5  # after its top span, for the spans of other processes
LOOK_S = 60  # between looks at a request that is still running
LONGEST_WAIT_S = 600  # for a top span, which may never come
# What Python needs on top of a span's own bytes.
_SPAN_BYTES = 100
_TRACE_BYTES = 2_000


@dataclass
class Trace:
    spans: set[bytes] = field(default_factory=set)  # packed, to a fraction of their size
    size: int = _TRACE_BYTES
    has_top: bool = False
    uncounted: int = 0
    waiting_since: float = math.inf  # the arrival of the first uncounted span
    unseen_since: float = math.inf  # and of the first since the last look
    last_at: float = 0
    counted: dict[str, dict[Series, float]] = field(default_factory=dict)  # by counter


class Due(NamedTuple):
    trace: Trace
    packed: list[bytes]
    uncounted: int  # 0 if it is still running, and so is only looked at

    def spans(self) -> list[Span]:
        return [Span(*msgspec.msgpack.decode(packed)) for packed in self.packed]


class HeldTraces:
    def __init__(self) -> None:
        self.spans_forgotten = 0  # before they were counted
        self._lock = threading.Lock()
        self._traces: OrderedDict[str, Trace] = OrderedDict()  # the longest idle first
        self._size = 0

    def add(self, spans: Iterable[Span], now: float) -> None:
        with self._lock:
            for span in spans:
                if (trace := self._traces.get(span.trace_id)) is None:
                    trace = self._traces[span.trace_id] = Trace()
                    self._size += trace.size
                self._traces.move_to_end(span.trace_id)
                if (packed := msgspec.msgpack.encode(msgspec.structs.astuple(span))) in trace.spans:
                    continue
                trace.spans.add(packed)
                trace.size += len(packed) + _SPAN_BYTES
                self._size += len(packed) + _SPAN_BYTES
                trace.has_top |= span.parent_id is None or span.request_id is not None
                if not trace.uncounted:
                    trace.waiting_since = now
                trace.uncounted += 1
                trace.unseen_since, trace.last_at = min(trace.unseen_since, now), now
            while self._size > MAX_BYTES:
                _, oldest = self._traces.popitem(last=False)
                self._size -= oldest.size
                self.spans_forgotten += oldest.uncounted

    def take_due(self, now: float) -> dict[str, Due]:
        """The traces with news that are finished, or have waited long enough. They stay held."""
        due, newer_bytes = {}, 0
        with self._lock:
            for trace_id, trace in reversed(self._traces.items()):
                newer_bytes += trace.size
                if not trace.uncounted:
                    continue
                is_finished = trace.has_top and now - trace.last_at >= QUIET_S
                is_nearly_forgotten = newer_bytes > MAX_BYTES / 2
                if is_finished or is_nearly_forgotten or now - trace.waiting_since >= LONGEST_WAIT_S:
                    due[trace_id] = Due(trace, list(trace.spans), trace.uncounted)
                    trace.uncounted, trace.unseen_since = 0, math.inf
                elif now - trace.unseen_since >= LOOK_S:
                    due[trace_id] = Due(trace, list(trace.spans), 0)
                    trace.unseen_since = math.inf
        return due
