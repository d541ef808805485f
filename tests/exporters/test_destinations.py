"""Where spans go, what is lost on the way, and switching it all on and off."""

import threading

import openai
import pytest
from opentelemetry import trace

import tollgraph
from tests.support.collectors import over_grpc, over_http
from tests.support.driving import billed, calls_in, in_loop, stored_bytes
from tests.support.recording import Recording
from tests.support.sdks import Chat
from tollgraph.exporters.files import SpanFiles
from tollgraph.model import conventions as names


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A store that the test itself switches on."""
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "none")
    yield Recording(tmp_path / "store")
    tollgraph.uninstrument()


@pytest.fixture
def ask(server):
    client = Chat(server.url, is_async=False)
    return lambda: client.send(stream=False)


def record_calls(count):
    for _ in range(count):
        with tollgraph.model_call("gpt-5") as call:
            call.usage(10, 1)


def mentions_of_drops(report):
    return [text for text in map(str, report.warnings) if "drop" in text or "lost" in text]


@pytest.mark.parametrize(("collector", "protocol"), [(over_http, None), (over_grpc, "grpc")])
def test_a_collector_and_the_files_get_the_same_spans(store, server, ask, quiet, collector, protocol):
    with collector() as (endpoint, received):
        tollgraph.instrument(store=store.store, otlp_endpoint=endpoint, otlp_protocol=protocol)
        with tollgraph.request(), tollgraph.agent("triage"):
            ask()
        tollgraph.uninstrument()
    assert {s.span_id.hex(): s.name for s in received} == {s.id: s.name for s in store.spans()}
    assert len(received) == 3
    sent = {pair.key: pair.value.int_value for pair in received[0].attributes}
    assert sent[names.INPUT_TOKENS] == server.ledger[0].input_tokens


def test_the_standard_variable_names_a_collector(store, ask, monkeypatch, tmp_path):
    with over_http() as (endpoint, received):
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint)
        tollgraph.instrument(store=False)
        ask()
        tollgraph.uninstrument()
    assert [span.name for span in received] == ["chat gpt-5-mini"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("app_first", [True, False])
def test_the_apps_provider_is_joined(store, server, ask, set_app_provider, quiet, app_first):
    exporter = set_app_provider() if app_first else None
    tollgraph.instrument(store=store.store)
    exporter = exporter or set_app_provider()
    tollgraph.instrument(store=store.store)
    with trace.get_tracer("app").start_as_current_span("GET /"):
        ask()
    assert [span.name for span in exporter.get_finished_spans()] == ["chat gpt-5-mini", "GET /"]
    root, call = store.spans()
    assert call.parent == root.id
    assert billed(store) == server.ledger.total()


@in_loop
async def test_instrumenting_twice_counts_once(store, client, server):
    for _ in range(2):
        tollgraph.instrument(store=store.store)
        tollgraph.instrument()
    await client.ask()
    assert billed(store) == server.ledger.total()


def test_uninstrument_restores_everything_and_can_be_undone(store, ask):
    def methods():
        return vars(openai._base_client.SyncAPIClient)["request"], vars(threading.Thread)["start"]

    originals = methods()
    for expected in (1, 2):
        tollgraph.instrument(store=store.store)
        ask()
        tollgraph.uninstrument()
        assert all(now is before for now, before in zip(methods(), originals, strict=True))
        ask()
        assert len(calls_in(store)) == expected


def test_a_store_that_cannot_be_written_warns_once(store, ask, caplog):
    store.store.write_text("A file is in the way, which stops even root.")
    tollgraph.instrument(store=store.store)
    for _ in range(3):
        assert ask().choices
        assert tollgraph.flush()
    (warning,) = caplog.messages
    assert str(store.store) in warning


def test_a_collector_that_refuses_warns_once_and_spares_the_files(store, caplog):
    with over_http(status=400) as (endpoint, _):
        tollgraph.instrument(store=store.store, otlp_endpoint=endpoint)
        for _ in range(3):
            record_calls(1)
            tollgraph.flush()
        tollgraph.uninstrument()
    assert len(caplog.messages) == 1
    assert billed(store).calls == 3


def test_a_burst_fits_the_default_queue(store, quiet):
    tollgraph.instrument(store=store.store)
    record_calls(10_000)
    assert billed(store).calls == 10_000


def test_what_a_full_queue_drops_is_counted_in_the_report(store, monkeypatch):
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "100")
    send, unblocked = SpanFiles.send, threading.Event()
    monkeypatch.setattr(SpanFiles, "send", lambda *arguments: unblocked.wait(60) and send(*arguments))
    tollgraph.instrument(store=store.store)
    record_calls(777)
    unblocked.set()
    kept = billed(store).calls
    assert 100 <= kept <= 200  # the queue, and perhaps one batch on its way
    (warning,) = mentions_of_drops(store.report())
    assert str(777 - kept) in warning


def test_what_a_full_store_drops_is_counted_in_the_report(store, monkeypatch, caplog):
    monkeypatch.setenv("TOLLGRAPH_MAX_UNREAD_MB", "1")
    tollgraph.instrument(store=store.store)
    record_calls(4_000)
    kept = billed(store).calls
    assert 0 < kept < 4_000
    assert len(caplog.messages) == 1
    report = store.report()
    assert report.totals.calls == kept
    assert f"{4_000 - kept:,}" in mentions_of_drops(report)[0]

    record_calls(1)  # The report took the files in, which made room.
    report = store.report()
    assert report.totals.calls == kept + 1
    assert f"{4_000 - kept:,}" in mentions_of_drops(report)[0]


def test_other_tracers_text_reaches_neither_files_nor_collector(store, set_app_provider):
    exporter = set_app_provider()
    texts = ("gen_ai.input.messages", "gen_ai.system_instructions", "input.value", "db.statement", "metadata")
    labels = {names.OPERATION: "chat", names.REQUEST_MODEL: "gpt-5", names.INPUT_TOKENS: 12}
    with over_http() as (endpoint, received):
        tollgraph.instrument(store=store.store, otlp_endpoint=endpoint)
        tracer = trace.get_tracer("another tracer")
        with (
            pytest.raises(ValueError, match="ZEBRA"),
            tracer.start_as_current_span("SELECT 'ZEBRA'"),
            tracer.start_as_current_span("chat", attributes=labels | dict.fromkeys(texts, "ZEBRA")) as span,
        ):
            span.add_event("ZEBRA", {"content": "ZEBRA"})
            span.add_link(span.get_span_context(), {"why": "ZEBRA"})
            raise ValueError("ZEBRA")
        tollgraph.uninstrument()
    assert len(received) == 2
    assert b"ZEBRA" not in stored_bytes(store) + b"".join(span.SerializeToString() for span in received)
    assert labels.items() <= store.spans("chat")[0].attributes.items()
    assert exporter.get_finished_spans()[0].attributes["input.value"] == "ZEBRA"
