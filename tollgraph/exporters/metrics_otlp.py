"""Sends the counters to a collector."""

import os
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from tollgraph.config.environment import positive_setting, setting
from tollgraph.exporters.background import BackgroundExporter, importing
from tollgraph.exporters.scrub import is_private_resource
from tollgraph.exporters.target import Target
from tollgraph.exporters.transport import Transport
from tollgraph.model.conventions import SCOPE
from tollgraph.tracer.provider import tracer

Labels = tuple[tuple[str, str], ...]


class Reading(NamedTuple):
    name: str
    unit: str
    description: str
    totals: Mapping[Labels, float]


class MetricSender(BackgroundExporter):
    def __init__(self, target: Target, read: Callable[[], Iterable[Reading]]) -> None:
        self.target = target
        self._read = read
        self._transport = Transport(target)
        preference = setting("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE") or ""
        self._sends_changes = preference.lower() == "delta"
        super().__init__(positive_setting("OTEL_METRIC_EXPORT_INTERVAL", 60_000) / 1_000)

    def reset(self) -> None:
        super().reset()
        self._transport.forked()
        # Without an id of its own, each process's totals would overwrite the others'.
        self._instance_id = os.urandom(16).hex()
        self._since_ns = time.time_ns()
        self._sent: dict[str, Mapping[Labels, float]] = {}

    def is_stalled(self) -> bool:
        return self._transport.is_stalled()

    def export(self) -> None:
        readings, now_ns = list(self._read()), time.time_ns()
        if not any(total for reading in readings for total in reading.totals.values()):
            return
        # Many trace backends take no metrics. The next export covers for one that is lost.
        with suppress(OSError):
            self._transport.send(self._encode(readings, now_ns))
            if self._sends_changes:
                self._since_ns, self._sent = now_ns, {reading.name: reading.totals for reading in readings}

    def _encode(self, readings: list[Reading], now_ns: int) -> bytes:
        with importing():
            from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service
            from opentelemetry.proto.metrics.v1 import metrics_pb2 as messages

        request = service.ExportMetricsServiceRequest()
        group = request.resource_metrics.add()
        resource = getattr(getattr(tracer(), "resource", None), "attributes", {})
        public = {key: value for key, value in resource.items() if not is_private_resource(key)}
        _add_attributes(group.resource, (public | {"service.instance.id": self._instance_id}).items())
        scope = group.scope_metrics.add()
        scope.scope.name = SCOPE
        for reading in filter(lambda reading: reading.totals, readings):
            counter = scope.metrics.add(
                name=reading.name, unit=reading.unit, description=reading.description
            ).sum
            counter.is_monotonic = True
            if self._sends_changes:
                counter.aggregation_temporality = messages.AGGREGATION_TEMPORALITY_DELTA
            else:
                counter.aggregation_temporality = messages.AGGREGATION_TEMPORALITY_CUMULATIVE
            sent = self._sent.get(reading.name, {})
            for labels, total in reading.totals.items():
                point = counter.data_points.add(start_time_unix_nano=self._since_ns, time_unix_nano=now_ns)
                if isinstance(amount := total - sent.get(labels, 0), int):
                    point.as_int = amount
                else:
                    point.as_double = amount
                _add_attributes(point, labels)
        return bytes(request.SerializeToString())


def _add_attributes(message: Any, attributes: Iterable[tuple[str, Any]]) -> None:
    for key, value in attributes:
        slot = message.attributes.add(key=key).value
        if type(value) is int:
            slot.int_value = value
        else:
            slot.string_value = str(value).encode(errors="replace").decode()
