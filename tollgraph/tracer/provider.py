"""Which TracerProvider makes our spans: the app's once it has one, else a private one.

We never set the global provider, so the app can set its own at any time.
"""

import os
import random
import threading
import uuid
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanProcessor, TracerProvider
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, DEFAULT_ON, Sampler

from tollgraph.config.environment import setting
from tollgraph.model.conventions import SCOPE
from tollgraph.tracer.forks import after_fork, notice_fork
from tollgraph.tracer.guard import contained

_lock = threading.RLock()
_providers: dict[int, tuple[Any, trace.Tracer]] = {}  # by the id of the global provider at the time
_processor_factories: list[Callable[[bool], SpanProcessor]] = []
_private: TracerProvider | None = None


class _PrivateIds(RandomIdGenerator):
    """The SDK draws ids from the global generator. That shifts the app's random numbers, and repeats ids
    after `random.seed`, so that calls would be taken for copies of each other.
    """

    def __init__(self) -> None:
        self._random = random.Random()
        after_fork(self._random.seed)

    def generate_span_id(self) -> int:
        return self._random.getrandbits(64) or 1

    def generate_trace_id(self) -> int:
        return self._random.getrandbits(128) or 1


_ids = _PrivateIds()


class _PrivateProvider(TracerProvider):
    def _handle_fork(self) -> None:
        """The SDK's waits for a thread pool. Under gevent that lets the parent's greenlets run in the child."""
        self._tracers_lock = threading.Lock()
        with contained("starting afresh after a fork"):
            own: dict[str, Any] = {"service.instance.id": str(uuid.uuid4()), "process.pid": os.getpid()}
            self._update_resource(Resource({key: own[key] for key in own if key in self.resource.attributes}))


def listen(factory: Callable[[bool], SpanProcessor]) -> None:
    """Add `factory(is_private)` to every provider that we use, now or later. Safe to repeat."""
    with _lock:
        if factory not in _processor_factories:
            _processor_factories.append(factory)
            for provider in {provider for provider, _ in _providers.values()}:
                provider.add_span_processor(factory(provider is _private))
        _current()


def _current() -> tuple[Any, trace.Tracer]:
    shared = trace.get_tracer_provider()
    return _providers.get(id(shared)) or _join(shared)


def _join(shared: Any) -> tuple[Any, trace.Tracer]:
    global _private
    with _lock:
        if id(shared) not in _providers:
            if hasattr(shared, "add_span_processor"):
                provider, is_new = shared, True
            else:
                is_new = _private is None
                provider = _private = _private or _PrivateProvider(
                    _sampler(), shutdown_on_exit=False, id_generator=_ids
                )
            for factory in _processor_factories if is_new else ():
                provider.add_span_processor(factory(provider is _private))
            ours = provider.get_tracer(SCOPE)
            if type(getattr(ours, "id_generator", None)) is RandomIdGenerator:
                ours.id_generator = _ids
            _providers[id(shared)] = provider, ours
        return _providers[id(shared)]


def _sampler() -> Sampler | None:
    """None leaves the choice to the SDK, which takes an empty variable for a mistake, and warns."""
    name = (setting("OTEL_TRACES_SAMPLER") or "").lower()
    if not name:
        return DEFAULT_ON
    if name.endswith("traceidratio") and not setting("OTEL_TRACES_SAMPLER_ARG"):
        return DEFAULT_ON if name.startswith("parentbased") else ALWAYS_ON
    return None


def tracer() -> trace.Tracer:
    notice_fork()
    return _current()[1]
