import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from tests.server.harness import Client, eventually
from tollgraph.config.schema import Config
from tollgraph.server.receiver import Ports, Receiver
from tollgraph.server.traffic import Traffic
from tollgraph.store.store import Store


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def listen(store):
    """Starts receivers inside this process, on free loopback ports."""
    loop, stack = asyncio.new_event_loop(), AsyncExitStack()
    thread = threading.Thread(target=loop.run_forever)
    thread.start()

    def start(into=None, **options):
        receiver = Receiver(into or Store(store), Config(), Ports(0, 0), **options)
        starting = asyncio.run_coroutine_threadsafe(stack.enter_async_context(receiver.listening()), loop)
        return Client(*starting.result(60))

    yield start
    asyncio.run_coroutine_threadsafe(stack.aclose(), loop).result(60)
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


@pytest.fixture
def count_now(monkeypatch):
    """Counts what the next receiver in this process has got, as if a minute had passed, and only when called."""
    made = []

    def make(*arguments):
        made.append(Traffic(*arguments))
        return made[-1]

    monkeypatch.setattr("tollgraph.server.intake.Traffic", make)
    monkeypatch.setattr("tollgraph.server.traffic.INTERVAL_S", 3_600)
    return lambda: made[0].count(time.monotonic() + 60)


@pytest.fixture(scope="session")
def forker():
    if not hasattr(os, "fork"):
        pytest.skip("needs fork")
    script = Path(__file__).with_name("forker.py")
    with subprocess.Popen(
        [sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as parent:

        def order(**fields):
            print(json.dumps(fields), file=parent.stdin, flush=True)
            return int(parent.stdout.readline())

        yield order


class Process(Client):
    """A `tollgraph serve` of its own."""

    def __init__(self, forker, output, arguments, environment):
        self._forker, self.output, self.exit_code = forker, output, None
        output.touch()
        self.pid = forker(arguments=arguments, environment=environment, output=str(output))

    def await_ports(self):
        found = eventually(lambda: re.search(r"HTTP .*:(\d+)\n +gRPC .*:(\d+)\n", self.output.read_text()))
        self.http_port, self.grpc_port = map(int, found.groups())

    def wait(self):
        self.exit_code = self._forker(wait=self.pid)
        return self.exit_code

    def kill(self):
        if self.exit_code is None:
            os.kill(self.pid, signal.SIGKILL)
            self.wait()


@pytest.fixture
def serve(forker, store, tmp_path):
    processes = []

    def start(*options, **environment):
        arguments = ["serve", "--port", "0", "--store", str(store), *map(str, options)]
        processes.append(Process(forker, tmp_path / f"serve-{len(processes)}.log", arguments, environment))
        processes[-1].await_ports()
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
