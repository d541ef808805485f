"""The process's set of destinations: choosing them, feeding them, and flushing them before it ends."""

import atexit
import functools
import os
import time
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Literal

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, Span, SpanProcessor

from tollgraph.config.environment import setting, switch_setting
from tollgraph.exporters import metrics, target
from tollgraph.exporters.background import BackgroundExporter, wait
from tollgraph.exporters.files import SpanFiles
from tollgraph.exporters.otlp import Collector
from tollgraph.exporters.pipeline import Destination, Pipeline
from tollgraph.exporters.scrub import Scrubber
from tollgraph.model import conventions as names
from tollgraph.tracer.forks import after_fork, notice_fork
from tollgraph.tracer.guard import contained, warn_once
from tollgraph.tracer.provider import listen

StoreChoice = str | os.PathLike[str] | Literal[False] | None

# The longest that all destinations together may delay the end of a process.
EXIT_SECONDS = 5
FLUSH_EACH_REQUEST_VARIABLE = "TOLLGRAPH_FLUSH_EACH_REQUEST"

# Run just before the process ends, to end the spans that would otherwise stay open.
before_exit: list[Callable[[], None]] = []

# A collector that OTEL_* variables name has this in its key. An app that has a provider of its own
# already sends there, so only our private provider feeds it.
_FROM_ENVIRONMENT = "environment"
_pipelines: dict[tuple[str, object], Pipeline] = {}
_disconnected_ns: int | None = None
_exit_deadline: float | None = None
_flushes_each_request = False


class _Feeder(SpanProcessor):
    def __init__(self, is_private: bool) -> None:
        self._skipped = None if is_private else _FROM_ENVIRONMENT
        self._open_spans = 0

    def on_start(self, span: Span, parent_context: Context | None = None) -> None:
        self._open_spans += 1

    def on_end(self, span: ReadableSpan) -> None:
        with contained("queueing a span"):
            self._open_spans -= 1
            if not span.context.trace_flags.sampled:
                return
            # Work that was under way at `uninstrument()`, such as a stream, is still recorded when it ends.
            if _disconnected_ns and (span.start_time or 0) > _disconnected_ns:
                return
            notice_fork()
            for (kind, _), pipeline in _pipelines.items():
                if kind is not self._skipped:
                    pipeline.add(span)
            if _exit_deadline is not None:  # a later exit handler ended this span
                _flush_briefly(_exit_deadline - time.monotonic())
            elif _flushes_each_request and self._ends_a_request(span):
                _flush_briefly(EXIT_SECONDS)

    def _ends_a_request(self, span: ReadableSpan) -> bool:
        is_topmost = span.parent is None or span.parent.is_remote
        return is_topmost or self._open_spans <= 0 or names.REQUEST_ID in (span.attributes or ())

    def force_flush(self, timeout_millis: int = 30_000) -> bool:
        return _flush_briefly(min(timeout_millis / 1_000, EXIT_SECONDS))

    def shutdown(self) -> None:
        _flush_briefly(EXIT_SECONDS if _exit_deadline is None else _exit_deadline - time.monotonic())


def configure(
    store: StoreChoice, otlp_endpoint: str | None, otlp_protocol: str | None, kept_attributes: Collection[str]
) -> None:
    """Make these the destinations. One that is already in use is left as it is."""
    global _pipelines, _disconnected_ns, _flushes_each_request
    wanted: dict[tuple[str, object], Callable[[], Destination]] = {}
    if folder := _local_folder(store):
        wanted["files", folder] = functools.partial(SpanFiles, folder)
    if collector := target.choose("traces", otlp_endpoint, otlp_protocol):
        wanted["given" if otlp_endpoint else _FROM_ENVIRONMENT, collector] = functools.partial(
            Collector, collector
        )
    scrubber = Scrubber(kept_attributes)
    in_use = {key: pipeline for key, pipeline in _pipelines.items() if not pipeline.closed}
    _pipelines = {key: in_use.get(key) or Pipeline(make(), scrubber) for key, make in wanted.items()}
    _disconnected_ns = None
    wait([pipeline.close() for key, pipeline in in_use.items() if key not in wanted], EXIT_SECONDS)
    asked = switch_setting(FLUSH_EACH_REQUEST_VARIABLE)
    # Lambda freezes the process, and our thread with it, as soon as the handler returns.
    _flushes_each_request = bool(setting("AWS_LAMBDA_FUNCTION_NAME")) if asked is None else asked
    listen(_Feeder)


def _local_folder(store: StoreChoice) -> Path | None:
    if store is False:
        return None
    location = os.fspath(store or setting(names.STORE_VARIABLE) or names.DEFAULT_STORE)
    if "://" in location:
        warn_once("remote store", f"apps write to a local store. To reach {location}, use `tollgraph serve`.")
        return None
    return Path(location).expanduser().absolute()


def store_folder() -> Path | None:
    """Where span files are being written, if anywhere."""
    if _disconnected_ns:
        return None
    return next((place for _, place in _pipelines if isinstance(place, Path)), None)


def disconnect() -> None:
    global _disconnected_ns
    _disconnected_ns = _disconnected_ns or time.time_ns()
    wait([exporter.close() for exporter in _exporters()], EXIT_SECONDS)


def _exporters() -> list[BackgroundExporter]:
    return [*_pipelines.values(), *metrics.senders()]


def flush(timeout: float = 30) -> bool:
    """Wait until finished spans are written or sent. False if `timeout` seconds were not enough."""
    notice_fork()
    flushes = [pipeline.flush() for pipeline in _pipelines.values()]
    # The app's `time.sleep`, so that under gevent its other greenlets carry on.
    return wait(flushes, timeout, patient=True, sleep=time.sleep)


def _flush_briefly(timeout_s: float) -> bool:
    return wait([exporter.flush() for exporter in _exporters()], timeout_s)


def flush_for_exit() -> None:
    """For every way out of the process. If it lives on after all, recording carries on."""
    with contained("flushing at exit"):
        notice_fork()
        for end_spans in before_exit:
            end_spans()
        exporters = _exporters()
        for exporter in exporters:
            exporter.before_exit()
        _flush_briefly(EXIT_SECONDS if _exit_deadline is None else _exit_deadline - time.monotonic())
        for exporter in exporters:
            exporter.after_exit_wait()


@atexit.register
def _at_exit() -> None:
    global _exit_deadline
    deadline = time.monotonic() + EXIT_SECONDS
    flush_for_exit()
    _exit_deadline = deadline


def _forked() -> None:
    global _exit_deadline
    _exit_deadline = None
    for exporter in _exporters():
        exporter.reset()


after_fork(_forked)
