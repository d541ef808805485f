"""A traced app's counters, worked out from the spans that arrive, by the rules of a report."""

import threading
import time
from collections import OrderedDict, defaultdict
from collections.abc import Iterator, Sequence

import pyarrow as pa
from prometheus_client.core import CounterMetricFamily, Metric

from tollgraph.analysis.bill.counters import TraceCounts, count_traces
from tollgraph.config.schema import Config
from tollgraph.ingest.model import Span
from tollgraph.model.counters import COUNTERS, Totals
from tollgraph.model.runaways import RecentCosts
from tollgraph.server.held_traces import Due, HeldTraces, Trace
from tollgraph.server.monitor import Monitor
from tollgraph.store.schema import to_table

INTERVAL_S = 10.0
_CLOSE_S = 3
_MAX_EXPORTERS = 10_000
_UNPACKED_SPANS = 5_000
# The rest wait for the end of a request, since its class is on its last span.
_URGENT = ("runaways", "cap_hits")


class Traffic:
    def __init__(self, config: Config, monitor: Monitor) -> None:
        self._config = config
        self._monitor = monitor
        self._held = HeldTraces()
        self._totals = Totals()
        self._recent: defaultdict[str, RecentCosts] = defaultdict(RecentCosts)
        self._losses: OrderedDict[str, int] = OrderedDict()  # each exporter's running count
        self._spans_failed = 0
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._run, name="tollgraph-counters", daemon=True)

    def add(self, spans: Sequence[Span], now: float) -> None:
        """Spans that have been stored."""
        self._held.add((span for span in spans if span.spans_dropped is None), now)
        for note in spans:
            if note.spans_dropped:
                known = self._losses.pop(note.trace_id, 0)
                self._losses[note.trace_id] = max(known, note.spans_dropped)
                self._totals.add((), {"spans_lost": max(note.spans_dropped - known, 0)})
                if len(self._losses) > _MAX_EXPORTERS:
                    self._losses.popitem(last=False)

    def start(self) -> None:
        """Safe to repeat. It waits for the first scrape, so that nothing is worked out for nobody."""
        if self._thread.ident is None:
            self._thread.start()

    def stop(self) -> None:
        self._stopped.set()
        if self._thread.is_alive():
            self._thread.join(_CLOSE_S)

    def _run(self) -> None:
        while not self._stopped.wait(INTERVAL_S):
            self.count(time.monotonic())

    def count(self, now: float) -> None:
        if not (due := self._held.take_due(now)):
            return
        try:
            table = pa.concat_tables(to_table(spans) for spans in _unpacked(due))
            found = count_traces(table, self._config)
        except Exception as error:
            self._spans_failed += sum(each.uncounted for each in due.values())
            self._monitor.warn("counters", f"Some spans are stored, but left out of /metrics: {error}")
            return
        with self._totals.lock:  # a scrape sees a request together with its cost
            for trace_id, counts in found.items():
                self._judge_costs(due[trace_id], counts)
                for counter in COUNTERS if due[trace_id].uncounted else _URGENT:
                    self._add_growth(due[trace_id].trace, counter, counts)

    def _judge_costs(self, due: Due, counts: TraceCounts) -> None:
        is_new = due.uncounted and "requests" not in due.trace.counted
        for request in counts.requests:
            recent = self._recent[self._totals.class_label(request.request_class)]
            if not request.has_repeats and recent.is_outlier(request.cost_usd):
                counts.by_counter["runaways"][request.request_class, "outlier"] += 1
            if is_new and request.is_whole:
                recent.add(request.cost_usd)

    def _add_growth(self, trace: Trace, counter: str, counts: TraceCounts) -> None:
        """A late span can move a call to another series. It stays where it was counted, as no counter may fall."""
        if not (latest := counts.by_counter.get(counter)):
            return
        counted = trace.counted.setdefault(counter, {})
        growth = sum(latest.values()) - sum(counted.values())
        for series, amount in latest.items():
            more = max(min(amount - counted.get(series, 0), growth), 0)
            self._totals.add(series, {counter: more})
            if more:
                counted[series] = counted.get(series, 0) + more
                growth -= more

    def collect(self) -> Iterator[Metric]:
        """Named as OpenTelemetry names an app's counters in Prometheus, so that one rule fits both."""
        with self._totals.lock:
            totals = {name: self._totals.of(name) for name in COUNTERS}
        for name, counter in COUNTERS.items():
            labels = [label.replace(".", "_") for label in counter.labels]
            family = CounterMetricFamily(f"tollgraph_{name}", counter.description, labels=labels)
            for series, total in totals[name].items():
                family.add_metric(series, total)
            yield family
        yield CounterMetricFamily(
            "tollgraph_receiver_spans_uncounted",
            "Spans that are stored, but left out of the counters of traffic.",
            self._held.spans_forgotten + self._spans_failed,
        )


def _unpacked(due: dict[str, Due]) -> Iterator[list[Span]]:
    """A few at a time, since a span is several times larger unpacked."""
    spans: list[Span] = []
    for each in due.values():
        spans += each.spans()
        if len(spans) >= _UNPACKED_SPANS:
            yield spans
            spans = []
    yield spans
