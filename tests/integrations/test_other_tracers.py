# ruff: noqa: F401, F811
"""A8: beside another tracer of the openai SDK, set up before or after, each call counts once."""

import sys

import openai
import pytest
import wrapt
from opentelemetry import trace

import tollgraph
from examples.model_server import Reply
from tests.support.driving import billed, in_loop, reported, settled, stored_bytes
from tests.support.fixtures import server, set_app_provider
from tests.support.recording import Recording
from tests.support.sdks import Chat, Responses

TRACERS = {
    "OpenInference": "openinference.instrumentation.openai",
    "OpenLLMetry": "opentelemetry.instrumentation.openai",
    "official": "opentelemetry.instrumentation.genai.openai",
}


@pytest.fixture(params=TRACERS.values(), ids=TRACERS)
def other(request, monkeypatch):
    monkeypatch.setenv("TRACELOOP_TELEMETRY", "false")
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "SPAN_ONLY")
    instrumentor = pytest.importorskip(request.param).OpenAIInstrumentor()
    yield instrumentor
    tollgraph.uninstrument()
    instrumentor.uninstrument()
    remove_leftover_wrappers()


def remove_leftover_wrappers():
    """Some tracers do not take all their wrappers out, which would then trace other tests."""
    for name in [name for name in sys.modules if name.startswith("openai.resources")]:
        for kind in [value for value in vars(sys.modules[name]).values() if type(value) is type]:
            for attribute, value in list(vars(kind).items()):
                while isinstance(value, wrapt.FunctionWrapper):
                    setattr(kind, attribute, value := value.__wrapped__)
    for client in (openai.OpenAI, openai.AsyncOpenAI):
        if "request" in vars(client):
            del client.request


@pytest.mark.parametrize("ours_first", [True, False], ids=["tollgraph first", "tollgraph last"])
@in_loop
async def test_each_call_counts_once(other, ours_first, server, set_app_provider, tmp_path):
    exporter, recording = set_app_provider(), Recording(tmp_path / "store")
    steps = [
        lambda: tollgraph.instrument(store=recording.store),
        lambda: other.instrument(tracer_provider=trace.get_tracer_provider()),
    ]
    for step in steps if ours_first else reversed(steps):
        step()
    server.script = lambda _: Reply("ZEBRA crossing")

    with tollgraph.request():
        for is_async in (False, True):
            for kind in (Chat, Responses):
                client, name = kind(server.url, is_async), f"{kind.__name__}-{is_async}"
                with tollgraph.agent(name):
                    await client.ask("ZEBRA", f"You are {name}.")
                    server.queue(Reply(status=429))
                    assert await client.stream("ZEBRA", f"You are {name}.") == "ZEBRA crossing"
                    server.queue(Reply("ZEBRA", status=400))
                    with pytest.raises(client.errors):
                        await client.ask("ZEBRA", f"You are {name}.")
        await settled(client.sdk.embeddings.create(model="text-embedding-3-small", input="ZEBRA"))

    theirs = [
        span for span in exporter.get_finished_spans() if span.instrumentation_scope.name != "tollgraph"
    ]
    assert len(theirs) >= 9
    assert b"ZEBRA" not in stored_bytes(recording)
    assert billed(recording) == server.ledger.total()
    report = recording.report()
    assert reported(report) == server.ledger.total()
    assert {agent.name: (agent.calls, agent.input_tokens) for agent in report.agents} == {
        name: (totals.calls, totals.input_tokens) for name, totals in server.ledger.by_agent().items()
    }
