"""Traces one request inside a test, and checks it against a budget."""

import io
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opentelemetry.context import Context
from opentelemetry.sdk.trace import ReadableSpan, SpanProcessor

from tollgraph.api import InternalTraces
from tollgraph.config.budgets import EVERY_REQUEST
from tollgraph.config.schema import Config, load_config, parse_config
from tollgraph.config.source import FILE_NAME, find_config
from tollgraph.exporters.encoding import encode_line
from tollgraph.exporters.scrub import Scrubber
from tollgraph.instrumentations import registry
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile
from tollgraph.reports.screens.check import check_screen
from tollgraph.reports.terminal import print_document
from tollgraph.tracer import provider, public
from tollgraph.tracer.scope import switch_to

_by_trace: dict[int, list[ReadableSpan]] = {}


class _Collector(SpanProcessor):
    """Listens beside whatever destinations the app has, and leaves those as they are."""

    def __init__(self, _is_private: bool) -> None:
        pass

    def on_end(self, span: ReadableSpan) -> None:
        if (spans := _by_trace.get(span.context.trace_id)) is not None:
            spans.append(span)


@contextmanager
def _traced(request_class: str | None, spans: list[ReadableSpan]) -> Iterator[Any]:
    was_on = bool(registry.installed)
    if not was_on:
        registry.instrument(store=False)
    provider.listen(_Collector)
    outside = switch_to(Context())  # a trace of its own
    trace_id = 0
    try:
        with public.request(request_class) as request:
            trace_id = request.span.get_span_context().trace_id
            _by_trace[trace_id] = spans
            yield request
    finally:
        _by_trace.pop(trace_id, None)
        switch_to(outside)
        if not was_on:
            registry.uninstrument()


@dataclass
class BudgetTest:
    root: Path
    fail: Callable[[str], object]

    def _config(self) -> Config:
        beside_tests = self.root / FILE_NAME
        return load_config(find_config() or (beside_tests if beside_tests.exists() else None))

    @contextmanager
    def __call__(self, request_class: str | None = None, **limits: Any) -> Iterator[Any]:
        config = self._config()
        given = parse_config(
            {"budgets": {EVERY_REQUEST: limits} if limits else {}}, "tollgraph_budget()"
        ).budgets
        spans: list[ReadableSpan] = []
        with _traced(request_class, spans) as request:
            yield request
        if not spans:
            self.fail(
                "No span was recorded. Check that OpenTelemetry is on and samples every trace in tests."
            )
        with tempfile.TemporaryDirectory(prefix="tollgraph-") as folder:
            file = Path(folder, "request.jsonl")
            file.write_bytes(encode_line(list(map(Scrubber(config.kept_attributes).scrub, spans))))
            traces = InternalTraces(open_profile([file], None, config, Filters()))
        check = traces.check_request(request_class, given)
        if not check.passed:
            screen = check_screen(check.model_copy(update={"unbudgeted_classes": []}))
            print_document(screen, text := io.StringIO())
            self.fail(text.getvalue())
