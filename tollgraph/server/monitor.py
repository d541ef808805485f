"""What the operator sees: Prometheus metrics, and warnings that do not flood the log."""

import logging
import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

from tollgraph.server.refusals import Reason, Refusal

logger = logging.getLogger("tollgraph.server")

_PREFIX = "tollgraph_receiver_"
_WARNING_INTERVAL_S = 60


@dataclass
class Monitor:
    """Each count has one thread that adds to it, so none needs a lock."""

    spans_stored: int = 0
    spans_rejected: int = 0
    files_written: int = 0
    write_failures: int = 0
    buffered_bytes: int = 0
    accepted: int = 0
    refused: dict[str, int] = field(default_factory=lambda: {reason.name.lower(): 0 for reason in Reason})
    ignored: dict[str, int] = field(default_factory=lambda: {"logs": 0, "metrics": 0})
    _warned_at: dict[str, float] = field(default_factory=dict)

    def warn(self, topic: str, message: str) -> None:
        now = time.monotonic()
        if now - self._warned_at.get(topic, -math.inf) >= _WARNING_INTERVAL_S:
            self._warned_at[topic] = now
            logger.warning("".join(c if c.isprintable() else "?" for c in message))

    def count_refusal(self, refusal: Refusal) -> None:
        self.refused[refusal.reason.name.lower()] += 1
        if refusal.reason is not Reason.NOT_FOUND:
            self.warn(refusal.reason.name, f"Refused a request. {refusal}")

    def count_ignored(self, signal: str) -> None:
        if not self.ignored[signal]:
            self.warn(signal, f"Discarding the {signal} that are sent here: tollgraph stores only traces.")
        self.ignored[signal] += 1

    def collect(self) -> Iterator[Metric]:
        """What prometheus-client asks of a collector."""
        for name, meaning, count in (
            ("spans_stored", "Spans written, resends included.", self.spans_stored),
            ("spans_rejected", "Unreadable spans in accepted requests.", self.spans_rejected),
            ("requests_accepted", "Trace requests acknowledged.", self.accepted),
            ("files_written", "Files added to the store.", self.files_written),
            ("write_failures", "Writes that the store refused.", self.write_failures),
        ):
            yield CounterMetricFamily(_PREFIX + name, meaning, count)
        for name, meaning, label, counts in (
            ("requests_refused", "Requests answered with an error.", "reason", self.refused),
            ("requests_ignored", "Requests of signals that are not stored.", "signal", self.ignored),
        ):
            family = CounterMetricFamily(_PREFIX + name, meaning, labels=[label])
            for value, count in counts.items():
                family.add_metric([value], count)
            yield family
        meaning = "Memory reserved for requests that are not yet answered."
        yield GaugeMetricFamily(_PREFIX + "buffered_bytes", meaning, self.buffered_bytes)
