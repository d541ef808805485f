"""Counters of calls, tokens and retries for each edge, for dashboards that already exist.

Nothing is counted until the app has a MeterProvider or we have an OTLP endpoint.
"""

import functools
import threading
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from opentelemetry import metrics

from tollgraph.exporters import target
from tollgraph.exporters.background import wait
from tollgraph.exporters.metrics_otlp import Labels, MetricSender, Reading
from tollgraph.model import conventions as names
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.forks import after_fork
from tollgraph.tracer.observers import Observer, observers
from tollgraph.tracer.remote import current_remote

MAX_SERIES = 500  # combinations of caller, callee and tier
OTHER = "(other)"
_MAX_LABEL_CHARS = 200
_CLOSE_SECONDS = 3
_LABELS = (names.CALLER, names.AGENT_NAME, names.TIER)
_COUNTERS = {
    "tollgraph.calls": ("{call}", "Model requests that a provider answered."),
    "tollgraph.calls_without_usage": ("{call}", "Calls whose tokens are unknown."),
    "tollgraph.input_tokens": ("{token}", "Input tokens, including cache reads and writes."),
    "tollgraph.output_tokens": ("{token}", "Output tokens, including reasoning."),
    "tollgraph.retries": ("{attempt}", "Model requests that ended in an error."),
}


class _Tally(Observer):
    """One set of running totals, which any number of providers read."""

    def __init__(self) -> None:
        self.tiers: Mapping[str, str] = {}  # the config's, by model
        self.reset()

    def reset(self) -> None:
        self._lock = threading.RLock()  # a call can end inside a garbage collection
        self._totals: dict[tuple[str, ...], Counter[str]] = {}

    def call_ended(self, call: ModelCall, output: Any) -> None:
        if call._wraps_a_call:
            return
        series, counts = self._series(call), _counts(call)
        with self._lock:
            if series not in self._totals and len(self._totals) >= MAX_SERIES:
                series = (OTHER,) * len(_LABELS)
            self._totals.setdefault(series, Counter()).update(counts)
        if _sender:
            _sender.start()

    def _series(self, call: ModelCall) -> tuple[str, ...]:
        remote = current_remote(call.parent)
        caller = call.run.caller if call.run else remote.fields.get("above") if remote else None
        edge = (caller or names.USER, call.agent) if call.agent else (names.UNATTRIBUTED, names.UNATTRIBUTED)
        tier = self.tiers.get(call.model or "") or call.attributes.get(names.TIER) or "unknown"
        return tuple(label[:_MAX_LABEL_CHARS] for label in (*edge, tier))

    def totals(self, counter: str) -> dict[Labels, int]:
        rows = self._totals.copy().items()
        return {tuple(zip(_LABELS, series, strict=True)): counts[counter] for series, counts in rows}

    def observe(self, counter: str, _options: object) -> Iterator[metrics.Observation]:
        for labels, total in self.totals(counter).items():
            yield metrics.Observation(total, dict(labels))


def _counts(call: ModelCall) -> dict[str, int]:
    def count(name: str) -> int:
        value = call.facts.get(name)
        return value if isinstance(value, int) and value > 0 else 0

    read, written = count(names.INPUT_TOKENS), count(names.OUTPUT_TOKENS)
    if status := getattr(call.span, "status", None):
        failed = not status.is_ok
    else:  # a span that sampling dropped keeps no status
        failed = not (read or written or call.facts.get(names.RESPONSE_MODEL))
    return {
        "tollgraph.calls": int(not failed),
        "tollgraph.calls_without_usage": int(not (failed or read or written)),
        "tollgraph.input_tokens": read,
        "tollgraph.output_tokens": written,
        "tollgraph.retries": count(names.RETRIES) + failed,
    }


_tally = _Tally()
_sender: MetricSender | None = None
_endpoint_was_given = False
_apps_provider: metrics.MeterProvider | None = None


def _publish(provider: metrics.MeterProvider) -> None:
    meter = provider.get_meter(names.SCOPE)
    for name, (unit, description) in _COUNTERS.items():
        meter.create_observable_counter(name, [functools.partial(_tally.observe, name)], unit, description)


def _readings() -> Iterator[Reading]:
    for name, (unit, description) in _COUNTERS.items():
        yield Reading(name, unit, description, _tally.totals(name))


def configure(otlp_endpoint: str | None, otlp_protocol: str | None, tiers: Mapping[str, str]) -> None:
    global _sender, _endpoint_was_given
    _tally.tiers = tiers
    _endpoint_was_given = bool(otlp_endpoint)
    wanted = (
        None if target.is_switched_off("metrics") else target.choose("metrics", otlp_endpoint, otlp_protocol)
    )
    if wanted != (_sender.target if _sender else None):
        disconnect()
        _sender = MetricSender(wanted, _readings) if wanted else None
    join_apps_provider()


def join_apps_provider() -> None:
    global _apps_provider
    provider = metrics.get_meter_provider()
    if provider is not _apps_provider and hasattr(provider, "force_flush"):  # not the API's placeholder
        _apps_provider = provider
        _publish(provider)
    if _apps_provider and not _endpoint_was_given:
        # The app's provider sends to the endpoint that OTEL_* names, and each call must count once there.
        _close_sender()
    if (_apps_provider or _sender) and _tally not in observers:
        observers.append(_tally)


def senders() -> list[MetricSender]:
    return [_sender] if _sender else []


def _close_sender() -> None:
    global _sender
    sender, _sender = _sender, None
    if sender and not sender.closed:
        wait([sender.close()], _CLOSE_SECONDS)


def disconnect() -> None:
    if _tally in observers:
        observers.remove(_tally)
    _close_sender()
    if not _apps_provider:
        _tally.reset()


# The parent reports what it counted.
after_fork(_tally.reset)
