"""Every way in which a process ends or stops keeps its spans, and none makes the app's work wait."""

import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import tollgraph
from tests.support.collectors import over_http
from tests.support.driving import billed, run_app
from tests.support.recording import Recording
from tests.support.sdks import Chat, Messages

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

APP = """
import multiprocessing, os, signal, sys, time, tollgraph
tollgraph.instrument()
def call(_=None):
    with tollgraph.model_call("gpt-5") as call:
        call.usage(10, 1)
"""
# So that only the exit can have sent the spans.
NO_TIMER = {"OTEL_BSP_SCHEDULE_DELAY": "3600000"}


@pytest.fixture
def store(tmp_path):
    return Recording(tmp_path / ".tollgraph")


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("os._exit(3)", 3),
        ("os.execvp('true', ['true'])", 0),
        ("os.kill(os.getpid(), signal.SIGTERM); time.sleep(60)", -signal.SIGTERM),
        ("signal.signal(15, signal.signal(15, print)); os.kill(os.getpid(), 15); time.sleep(60)", -15),
        ("signal.signal(15, lambda *_: sys.exit(4)); os.kill(os.getpid(), 15); time.sleep(60)", 4),
    ],
    ids=["_exit", "exec", "SIGTERM", "default put back", "own handler"],
)
def test_an_ending_keeps_its_status_and_its_spans(store, ending, status):
    result = run_app(f"{APP}call()\n{ending}", **NO_TIMER)
    assert (result.returncode, result.stderr) == (status, "")
    assert billed(store).calls == 1


def test_the_app_sees_the_default_handler_and_keeps_its_own():
    source = """
call()
assert signal.getsignal(15) is signal.SIG_DFL
assert signal.signal(15, lambda *_: print("mine")) is signal.SIG_DFL
call(), tollgraph.flush()
os.kill(os.getpid(), 15)
import pickle
assert pickle.loads(pickle.dumps(os._exit)) is os._exit
"""
    result = run_app(APP + source)
    assert (result.returncode, result.stdout, result.stderr) == (0, "mine\n", "")


def test_sigterm_still_ends_a_process_that_is_stuck_in_c():
    Path("app.py").write_text(APP + "call(), tollgraph.flush()\nprint(flush=True)\nsum(range(10**15))")
    with subprocess.Popen([sys.executable, "app.py"], stdout=subprocess.PIPE) as app:
        try:
            app.stdout.readline()
            app.terminate()
            assert app.wait(30) == -signal.SIGTERM
        finally:
            app.kill()


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_pool_that_is_terminated_loses_nothing_and_writes_once_a_worker(store, method):
    source = f"""
if __name__ == "__main__":
    with multiprocessing.get_context({method!r}).Pool(2) as pool:
        pool.map(call, range(40), chunksize=1)
"""
    assert run_app(APP + source, **NO_TIMER).stderr == ""
    assert billed(store).calls == 40
    assert sum(file.read_text().count("\n") for file in store.store.glob("incoming/*")) <= 2


def test_a_pools_jobs_finish_while_the_collector_has_not_answered(store):
    source = """
from tollgraph.exporters import destinations, transport
destinations.EXIT_SECONDS = transport.STALLED_SECONDS = 3600
pool = multiprocessing.get_context("fork").Pool(2)
pool.map(call, range(8), chunksize=1)
print("done", flush=True)
os.killpg(0, signal.SIGKILL)
"""
    with socket.create_server(("127.0.0.1", 0)) as silent:
        endpoint = f"http://127.0.0.1:{silent.getsockname()[1]}"
        # In a group of its own, which it ends.
        result = run_app(
            f"import os\nos.setsid()\n{APP}{source}",
            TOLLGRAPH_OTLP_ENDPOINT=endpoint,
            OTEL_EXPORTER_OTLP_TIMEOUT="3600",
        )
    assert result.stdout == "done\n"


def test_a_fork_that_python_does_not_hear_of_gets_its_own_ids_and_thread(store):
    source = """
import ctypes
call(), tollgraph.flush()
child = ctypes.PyDLL(None).fork()
call()
os.waitpid(child, 0) if child else os._exit(0)
"""
    assert run_app(APP + source, **NO_TIMER).stderr == ""
    assert len({span.id for span in store.spans()}) == 3


@pytest.mark.parametrize("variable", ["AWS_LAMBDA_FUNCTION_NAME", "TOLLGRAPH_FLUSH_EACH_REQUEST"])
def test_a_process_that_is_frozen_between_requests_sends_by_the_end_of_each(monkeypatch, variable):
    monkeypatch.setenv(variable, "true")
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "3600000")
    with over_http() as (endpoint, received):
        tollgraph.instrument(store=False, otlp_endpoint=endpoint)
        try:
            with tollgraph.request():
                with tollgraph.model_call("gpt-5"):
                    pass
                assert len(received) == 0
            assert len(received) == 2
            with tollgraph.model_call("gpt-5"):  # a handler that marks no request
                pass
            assert len(received) == 3
        finally:
            tollgraph.uninstrument()


@pytest.mark.parametrize("client", [Chat, Messages])
def test_a_stream_that_is_under_way_at_uninstrument_is_recorded_whole(store, server, client, monkeypatch):
    monkeypatch.setenv("TOLLGRAPH_STREAM_USAGE", "true")
    tollgraph.instrument(store=store.store)
    stream = client(server.url, is_async=False).send(stream=True)
    next(stream)
    tollgraph.uninstrument()
    list(stream)
    with tollgraph.model_call("begun too late"):
        pass
    assert billed(store) == server.ledger.total()
