"""Imports, forks and exits, each in a process of its own."""

import os
import signal
import socket

import pytest

from examples.model_server import Totals
from tests.support.client_contract import ENDLESS
from tests.support.driving import billed, calls_in, reported, run_app
from tests.support.recording import Recording
from tollgraph.model import conventions as names

ASK = """
import sys, openai, tollgraph
tollgraph.instrument()
client = openai.OpenAI(base_url=sys.argv[1] + "/v1", api_key="none")
def ask(text="Hello", **options):
    return client.responses.create(model="gpt-5", input=text, **options)
"""
BY_HAND = """
import tollgraph
def call(_=None):
    with tollgraph.model_call("gpt-5") as call:
        call.usage(10, 1)
"""
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")


@pytest.fixture
def store(tmp_path):
    return Recording(tmp_path / ".tollgraph")


def run_cleanly(*args, **kwargs):
    result = run_app(*args, **kwargs)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_sdks_imported_after_instrument_are_traced_and_flushed_at_exit(server, store):
    source = """
        import sys, tollgraph
        tollgraph.instrument()
        assert not {"openai", "anthropic", "duckdb", "pydantic", "msgspec"} & set(sys.modules)
        import anthropic, openai
        hello = [{"role": "user", "content": "Hello"}]
        openai.OpenAI(base_url=sys.argv[1], api_key="none").responses.create(model="gpt-5", input=hello)
        claude = anthropic.Anthropic(base_url=sys.argv[1], api_key="none")
        claude.messages.create(model="claude-haiku-4-5", messages=hello, max_tokens=9)
    """
    run_cleanly(source, server.url)
    assert billed(store) == server.ledger.total()
    assert billed(store).calls == 2


def test_streams_still_open_at_exit_are_recorded(server, store):
    server.script = lambda _: ENDLESS
    run_cleanly(ASK + "unread, half = ask(stream=True), ask(stream=True)\nnext(half)", server.url)
    assert [call.failed for call in calls_in(store)] == [False, False]


@needs_fork
def test_a_fork_writes_no_span_twice(server, store):
    source = """
import os
with tollgraph.request(), tollgraph.agent("parent"):
    ask()
    stream = ask(stream=True)
if os.fork() == 0:
    client = client.copy(http_client=openai.DefaultHttpxClient())
    with tollgraph.agent("child"):
        ask()
    sys.exit()
assert os.wait()[1] == 0
list(stream)
"""
    run_cleanly(ASK + source, server.url)
    assert [call.attributes[names.AGENT_NAME] for call in calls_in(store)] == ["parent", "parent", "child"]
    assert billed(store) == server.ledger.total()


@pytest.mark.parametrize("method", [pytest.param("fork", marks=needs_fork), "spawn"])
def test_workers_that_a_pool_retires_lose_nothing(store, method):
    source = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
tollgraph.instrument()
if __name__ == "__main__":
    context = multiprocessing.get_context(sys.argv[1])
    with tollgraph.request(), tollgraph.agent("boss"):
        with context.Pool(1, maxtasksperchild=1) as pool:
            pool.map(call, [1, 2], chunksize=1)
        with ProcessPoolExecutor(1, mp_context=context) as executor:
            executor.submit(call).result()
        (process := context.Process(target=call)).start()
        process.join()
"""
    run_cleanly(BY_HAND + source, method)
    assert [call.attributes.get(names.AGENT_NAME) for call in calls_in(store)] == ["boss"] * 4
    assert len({span.trace for span in store.spans()}) == 1


@needs_fork
def test_a_killed_apps_file_still_reads(store):
    source = "import os\ntollgraph.instrument()\ncall()\ntollgraph.flush()\nos.kill(os.getpid(), 9)"
    assert run_app(BY_HAND + source).returncode == -signal.SIGKILL
    (file,) = store.store.glob("incoming/*")
    with file.open("a") as half_written:
        half_written.write('{"resourceSpans":[{"resou')
    assert reported(store.report()) == Totals(calls=1, input_tokens=10, output_tokens=1)


def test_a_span_from_an_earlier_exit_handler_is_kept(store):
    run_cleanly(BY_HAND + "import atexit\natexit.register(call)\ntollgraph.instrument()\ncall()")
    assert billed(store).calls == 2


def test_a_stalled_collector_holds_up_neither_calls_nor_exit(store):
    source = """
import sys
from tollgraph.exporters import destinations
destinations.EXIT_SECONDS = 1
tollgraph.instrument(otlp_endpoint=sys.argv[1])
for _ in range(2_000):
    call()
"""
    # It accepts connections and never answers, and the exporter would wait for an hour.
    with socket.create_server(("127.0.0.1", 0)) as stalled:
        endpoint = f"http://127.0.0.1:{stalled.getsockname()[1]}"
        patient = {"OTEL_EXPORTER_OTLP_TIMEOUT": "3600", "OTEL_METRICS_EXPORTER": "none"}
        result = run_app(BY_HAND + source, endpoint, **patient)
    assert result.returncode == 0
    (warning,) = result.stderr.splitlines()
    assert "2,000 spans did not reach 127.0.0.1" in warning
    assert billed(store).calls == 2_000


def test_a_fault_that_lasts_until_exit_warns_once_and_logs_its_count(store):
    store.store.write_text("A file is in the way, which stops even root.")
    source = """
import logging
logging.basicConfig(level="INFO")
tollgraph.instrument()
for _ in range(5):
    call()
"""
    warning, count = run_app(BY_HAND + source).stderr.splitlines()
    assert warning.startswith("WARNING")
    assert count.startswith("INFO")
    assert "5 spans did not reach" in count
