"""A bounded queue of spans in front of one destination.

The SDK's BatchSpanProcessor cannot say how many spans it lost, and its flush has no time limit.
"""

import itertools
import os
import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import ReadableSpan
from opentelemetry.trace import SpanContext, TraceFlags

from tollgraph.config.environment import positive_setting
from tollgraph.exporters import metrics, native, sigterm
from tollgraph.exporters.background import BackgroundExporter
from tollgraph.exporters.scrub import OWN_SCOPE, Scrubber
from tollgraph.exporters.transport import Busy, Unreachable
from tollgraph.model import conventions as names
from tollgraph.tracer.guard import logger, warn_once

_RETRY_PAUSES_S = (0.5, 1, 2, 4)


class Destination(Protocol):
    name: str

    def send(self, spans: Sequence[ReadableSpan]) -> None:
        """Raises OSError if the spans did not arrive."""

    def send_losses(self, note: ReadableSpan) -> None:
        """Deliver the running count of lost spans, which replaces the last one."""

    def is_stalled(self) -> bool: ...

    def forked(self) -> None:
        """Let go of what belongs to the parent process."""

    def close(self) -> None:
        """Finish off what has been sent. A later `send` starts afresh."""


class Pipeline(BackgroundExporter):
    def __init__(self, destination: Destination, scrubber: Scrubber) -> None:
        self.destination = destination
        self._scrubber = scrubber
        self._capacity = positive_setting("OTEL_BSP_MAX_QUEUE_SIZE", 32_768)
        self._batch_size = positive_setting("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512)
        super().__init__(positive_setting("OTEL_BSP_SCHEDULE_DELAY", 1_000) / 1_000)

    def reset(self) -> None:
        super().reset()
        self.destination.forked()
        self._spans: deque[ReadableSpan] = deque()
        self._is_exiting = False
        self._refused = _Counter()
        self._undelivered = self._reported = self._counted = 0
        self._resource: Resource | None = None
        self._note_ids = int.from_bytes(os.urandom(16)), int.from_bytes(os.urandom(8))

    @property
    def dropped(self) -> int:
        return self._refused.value() + self._undelivered

    def add(self, span: ReadableSpan) -> None:
        waiting = len(self._spans)
        if waiting >= self._capacity:
            self._refused.add()
            return
        self._spans.append(span)
        sigterm.hold(self)
        if waiting == self._batch_size or self.closed:
            self.wake()
        else:
            self.start()

    def is_stalled(self) -> bool:
        return self.destination.is_stalled()

    def before_exit(self) -> None:
        self._is_exiting = True

    def after_exit_wait(self) -> None:
        """The log is the last place for a count that has not got through."""
        if (lost := len(self._spans) + self.dropped) > self._reported:
            name = self.destination.name
            message = f"{lost:,} spans did not reach {name} before exit."
            if not warn_once(name, message):  # one fault gives one warning
                logger.info("tollgraph: %s", message)

    def export(self) -> None:
        is_last, self._is_exiting = self.closed or self._is_exiting, False
        try:
            # Only what is here now, or a busy app would keep a flush waiting for ever.
            remaining = len(self._spans)
            while remaining > 0:
                batch = [self._spans.popleft() for _ in range(min(self._batch_size, remaining))]
                remaining -= len(batch)
                self._send(batch)
            self._report_losses()
            if is_last:
                self.destination.close()
        finally:
            sigterm.release(self)
            if self._spans:
                sigterm.hold(self)
            if len(self._spans) > self._batch_size:
                self.wake()

    def _send(self, batch: list[ReadableSpan]) -> None:
        self._resource = batch[0].resource
        self._undelivered += len(batch)
        try:
            batch[:] = map(self._scrubber.scrub, batch)
            self._send_with_retries(batch)
        except OSError as error:
            self._warn(str(error))
        else:
            self._undelivered -= len(batch)
        # The HTTP client's errors form cycles, which would hold the batch until a full garbage collection.
        batch.clear()

    def _send_with_retries(self, batch: list[ReadableSpan]) -> None:
        for pause_s in _RETRY_PAUSES_S:
            try:
                return self.destination.send(batch)
            except Busy:
                native.sleep(pause_s)
            except Unreachable:
                if self.is_awaited:  # an exit does not wait for a collector to come back
                    raise
                self.rest(pause_s)
        return self.destination.send(batch)

    def _warn(self, cause: str) -> None:
        name = self.destination.name
        warn_once(name, f"spans for {name} are being dropped and counted: {cause}")

    def _report_losses(self) -> None:
        dropped = self.dropped
        if dropped == self._reported:
            return
        metrics.count_lost(dropped - self._counted)
        self._counted = dropped
        self._warn("they came faster than they could be sent. Raise OTEL_BSP_MAX_QUEUE_SIZE.")
        now = time.time_ns()
        note = ReadableSpan(
            "spans dropped",
            SpanContext(*self._note_ids, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED)),
            resource=self._resource,
            attributes={names.SPANS_DROPPED: dropped},
            start_time=now,
            end_time=now,
            instrumentation_scope=OWN_SCOPE,
        )
        with suppress(OSError):  # tried again at the next export
            self.destination.send_losses(note)
            self._reported = dropped


class _Counter:
    """Counts from many threads without a lock: `next` on an itertools.count is atomic."""

    def __init__(self) -> None:
        self._steps, self._reads = itertools.count(), itertools.count()

    def add(self) -> None:
        next(self._steps)

    def value(self) -> int:
        return next(self._steps) - next(self._reads)
