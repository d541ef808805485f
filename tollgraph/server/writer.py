"""The thread that stores exports. All that arrive during one write share the next file."""

import queue
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field

import pyarrow as pa

from tollgraph.config.schema import Config
from tollgraph.ingest.formats.values import MALFORMED, bad_span
from tollgraph.ingest.model import Span
from tollgraph.ingest.translate import Translator
from tollgraph.server.export import Export
from tollgraph.server.monitor import Monitor, logger
from tollgraph.server.refusals import Reason, Refusal
from tollgraph.server.traffic import Traffic
from tollgraph.store.schema import to_table
from tollgraph.store.store import BUCKET_SPANS, Store

# About a second of work, which is how long a group's first export waits for its last.
GROUP_SPANS = 20_000
GROUP_EXPORTS = 2_000
# Health recovers by itself, because a load balancer sends an unhealthy receiver nothing to write.
_UNHEALTHY_S = 10


@dataclass
class _Job:
    export: Export
    done: Future[None] = field(default_factory=Future)
    queued_at: float = field(default_factory=time.monotonic)
    spans: list[Span] = field(default_factory=list)


class Writer:
    """Decoding and writing share one thread: two would only take the interpreter's lock from each other."""

    def __init__(
        self, store: Store, config: Config, monitor: Monitor, traffic: Traffic, limit_bytes: int
    ) -> None:
        self._store = store
        self._translator = Translator(config)
        self._monitor = monitor
        self._traffic = traffic
        self._limit_bytes = limit_bytes
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._oldest_at: float | None = None
        self._failed_at: float | None = None

    def start(self) -> None:
        # A daemon, so that a hung disk cannot keep the process from ending.
        threading.Thread(target=self._run, name="tollgraph-writer", daemon=True).start()

    def stop(self) -> None:
        self._jobs.put(None)

    def submit(self, export: Export) -> Future[None]:
        """Done once the spans are durable, or failed with a Refusal."""
        job = _Job(export)
        self._jobs.put(job)
        return job.done

    @property
    def delay_s(self) -> float:
        """How long the oldest unanswered export has waited."""
        oldest_at = self._oldest_at
        return 0 if oldest_at is None else time.monotonic() - oldest_at

    @property
    def failing(self) -> bool:
        failed_at = self._failed_at
        return failed_at is not None and time.monotonic() - failed_at < _UNHEALTHY_S

    def _run(self) -> None:
        group: list[_Job] = []
        spans = 0
        while job := self._jobs.get():
            if not group:
                self._oldest_at = job.queued_at
            if job.done.set_running_or_notify_cancel() and self._read(job):
                group.append(job)
                spans += len(job.spans)
            if self._jobs.empty() or spans >= GROUP_SPANS or len(group) >= GROUP_EXPORTS:
                self._commit(group)
                group, spans, job = [], 0, None

    def _read(self, job: _Job) -> bool:
        try:
            job.spans = job.export.read(self._translator, self._limit_bytes)
        except Refusal as refusal:
            job.done.set_exception(Refusal(refusal.reason, str(refusal)))  # its traceback holds the body
        except Exception:
            logger.exception("Failed to decode a request.")
            job.done.set_exception(Refusal(Reason.MALFORMED, "The request is unreadable."))
        return not job.done.done()

    def _commit(self, group: list[_Job]) -> None:
        problem = None
        try:
            self._write(_table(group))
        except Exception as error:
            cause = (isinstance(error, OSError) and error.strerror) or type(error).__name__
            problem = f"Cannot write to the store: {cause}. Send the request again later."
            self._failed_at = time.monotonic()
            self._monitor.write_failures += 1
            self._monitor.warn("store", f"Cannot write to {self._store.location}: {error}")
        self._oldest_at = None
        for job in group:
            if problem:
                job.done.set_exception(Refusal(Reason.UNAVAILABLE, problem))
            else:
                self._count(job.spans)
                job.done.set_result(None)

    def _count(self, spans: list[Span]) -> None:
        try:
            self._traffic.add(spans, time.monotonic())
        except Exception as error:  # storing must go on
            self._monitor.warn("counters", f"Some spans are stored, but left out of /metrics: {error}")

    def _write(self, table: pa.Table) -> None:
        for offset in range(0, table.num_rows, BUCKET_SPANS):
            part = table.slice(offset, BUCKET_SPANS)
            self._store.add(part)
            self._failed_at = None
            self._monitor.files_written += 1
            self._monitor.spans_stored += part.num_rows


def _table(group: list[_Job]) -> pa.Table:
    try:
        return to_table([span for job in group for span in job.spans])
    except MALFORMED:
        # Otherwise one value that fits no column would fail every request beside it, on every retry.
        for job in group:
            job.spans = list(_storable(job.spans, job.export))
        return to_table([span for job in group for span in job.spans])


def _storable(spans: Sequence[Span], export: Export) -> Sequence[Span]:
    try:
        to_table(spans)
    except MALFORMED as error:
        if len(spans) == 1:
            export.reject_span(bad_span(error))
            return []
        half = len(spans) // 2
        return [*_storable(spans[:half], export), *_storable(spans[half:], export)]
    return spans
