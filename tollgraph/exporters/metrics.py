"""Publishes the counters, for dashboards and alerts that already exist.

Nothing is counted until the app has a MeterProvider or we have an OTLP endpoint.
"""

import functools
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from opentelemetry import metrics

from tollgraph.config.environment import setting
from tollgraph.exporters import target
from tollgraph.exporters.background import wait
from tollgraph.exporters.metrics_otlp import Labels, MetricSender, Reading
from tollgraph.model import conventions as names
from tollgraph.model.counters import COUNTERS
from tollgraph.tracer.forks import after_fork
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import observers

if TYPE_CHECKING:
    from tollgraph.exporters.tally import Tally

_CLOSE_SECONDS = 3


def _start_sending() -> None:
    if _sender:
        _sender.start()


_tally: "Tally | None" = None  # loaded once there is someone to count for
_tiers: Mapping[str, str] = {}
_sender: MetricSender | None = None
_endpoint_was_given = False
_apps_provider: metrics.MeterProvider | None = None


def _totals(counter: str) -> dict[Labels, float]:
    labels = COUNTERS[counter].labels
    totals = _tally.totals.of(counter) if _tally else {}
    return {tuple(zip(labels, series, strict=True)): n for series, n in totals.items()}


def _observe(counter: str, _options: object) -> Iterator[metrics.Observation]:
    for labels, total in _totals(counter).items():
        yield metrics.Observation(total, dict(labels))


def _publish(provider: metrics.MeterProvider) -> None:
    meter = provider.get_meter(names.SCOPE)
    for name, (unit, description, _) in COUNTERS.items():
        observe = functools.partial(_observe, name)
        meter.create_observable_counter(f"tollgraph.{name}", [observe], unit, description)


def _readings() -> Iterator[Reading]:
    for name, (unit, description, _) in COUNTERS.items():
        yield Reading(f"tollgraph.{name}", unit, description, _totals(name))


def count_lost(spans: int) -> None:
    if _tally and _tally in observers:
        _tally.add((), {"spans_lost": spans})


def _were_asked_for() -> bool:
    """An endpoint for traces gets the counters too, but that is no reason to load the prices."""
    named = setting("OTEL_METRICS_EXPORTER", "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT")
    return bool(_apps_provider or (_sender and named))


def _start_counting() -> None:
    global _tally
    if _tally is None:
        from tollgraph.exporters.tally import Tally

        _tally = Tally(_start_sending)
        after_fork(_tally.reset)  # The parent reports what it counted.
    _tally.tiers = _tiers
    if _tally not in observers:
        observers.append(_tally)
    if _were_asked_for() and not _tally.meter:
        _load_prices(_tally)


def _load_prices(tally: "Tally") -> None:
    with contained("loading prices for metrics"):
        from tollgraph.limits.metering import Meter
        from tollgraph.limits.switch import pricing_config

        tally.meter = Meter(pricing_config())


def configure(otlp_endpoint: str | None, otlp_protocol: str | None, tiers: Mapping[str, str]) -> None:
    global _sender, _endpoint_was_given, _tiers
    _tiers = tiers
    if _tally:
        _tally.meter = None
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
    if _apps_provider or _sender:
        _start_counting()


def senders() -> list[MetricSender]:
    return [_sender] if _sender else []


def _close_sender() -> None:
    global _sender
    sender, _sender = _sender, None
    if sender and not sender.closed:
        wait([sender.close()], _CLOSE_SECONDS)


def disconnect() -> None:
    if _tally and _tally in observers:
        observers.remove(_tally)
    _close_sender()
    if _tally and not _apps_provider:
        _tally.reset()
