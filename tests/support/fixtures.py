"""Fixtures for the client tests, here and among the integrations."""

import json
import logging

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util._once import Once

from examples.model_server import ModelServer
from tollgraph.tracer.guard import Enforced
from tollgraph.tracer.observers import Observer, observers


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture(params=[False, True], ids=["sync", "async"])
def is_async(request):
    return request.param


@pytest.fixture
def quiet(caplog):
    """Fails the test if anything logs a warning."""
    yield
    assert [r.getMessage() for r in caplog.get_records("call") if r.levelno >= logging.WARNING] == []


@pytest.fixture
def set_app_provider(monkeypatch):
    """Call it to set the global provider as an app would. It returns the app's exporter."""
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", Once())

    def set_provider():
        provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
        provider.add_span_processor(SimpleSpanProcessor(exporter))
        trace.set_tracer_provider(provider)
        assert trace.get_tracer_provider() is provider
        return exporter

    return set_provider


@pytest.fixture
def usage_shapes(shared_traces):
    """Real providers' usage objects with their right counts, for one API."""
    shapes = json.loads((shared_traces / "usage-shapes.json").read_text())["shapes"]
    return lambda api: [shape for shape in shapes if shape["api"] == api]


class Watcher(Observer):
    def __init__(self):
        self.prompts, self.answers, self.refuses = [], [], False

    def request_started(self, request):
        request.wants_text = True

    def call_starting(self, call, prompt):
        if self.refuses:
            raise Enforced("over the cap")
        self.prompts.append(prompt)

    def call_ended(self, call, output):
        self.answers.append(output)


@pytest.fixture
def watcher():
    observers.append(watching := Watcher())
    yield watching
    observers.remove(watching)
