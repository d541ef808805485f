"""Starts the app under a host, asks it questions, and ends it with SIGTERM."""

import json
import os
import select
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from http.client import HTTPConnection
from pathlib import Path
from subprocess import PIPE
from typing import Any, NamedTuple
from urllib.parse import quote

from examples.hosts.datadog import datadog_agent

_ROOT = Path(__file__).parents[2]
_CLIENTS = 4
_PATIENCE_S = 60
_LEFT_OUT = ("DD_", "OTEL_", "TOLLGRAPH_", "OPENAI_")


class Host(NamedTuple):
    command: str  # with {socket} if it serves HTTP, and {lifetime} if it recycles its workers
    sender: str = ""  # a second program that takes the questions
    signal_all: bool = False  # nothing passes the signal on, so each process gets it, as under systemd
    path: str = "/"  # at which it takes a question


# A worker that is still starting misses gunicorn's signal, and is killed only after the graceful timeout.
_GUNICORN = (
    "gunicorn examples.hosts.web:wsgi --bind fd://{socket} --no-control-socket --workers 2 --preload "
    "--graceful-timeout 10 --max-requests {lifetime} --worker-class "
)
HOSTS = {
    "gunicorn sync": Host(_GUNICORN + "sync"),
    "gunicorn gthread": Host(_GUNICORN + "gthread --threads 4"),
    "gunicorn gevent": Host(_GUNICORN + "gevent"),
    "uvicorn": Host(
        "uvicorn examples.hosts.web:asgi --fd {socket} --workers 2 --lifespan off --no-access-log"
    ),
    "celery": Host(
        "celery --app examples.hosts.tasks worker --pool prefork --concurrency 2 --max-tasks-per-child {lifetime} "
        "--without-mingle --without-gossip --without-heartbeat",
        sender="python -m examples.hosts.broker",
    ),
    "process pool": Host("python -m examples.hosts.pool", signal_all=True),
    "ddtrace-run": Host("ddtrace-run " + _GUNICORN + "gthread --threads 4"),
}


class Hosted(NamedTuple):
    ask: Callable[[list[str]], list[str]]
    datadog_payloads: list[bytes]


@contextmanager
def hosted(
    host: Host,
    folder: Path,
    model_url: str,
    *,
    lifetime: int,
    settings: Mapping[str, str] = {},
    python: str = sys.executable,
) -> Iterator[Hosted]:
    """A worker is replaced after `lifetime` questions. Spans go to `store` in the folder, output to `log`."""
    with ExitStack() as stack:
        datadog = stack.enter_context(datadog_agent())
        listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        log = stack.enter_context((folder / "log").open("a"))
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
        environment |= datadog.environment | {
            "OPENAI_API_KEY": "none",
            "OPENAI_BASE_URL": f"{model_url}/v1",
            "PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}",
            "PYTHONPATH": os.pathsep.join(filter(None, [str(_ROOT), os.environ.get("PYTHONPATH")])),
            "TOLLGRAPH_STORE": str(folder / "store"),
            **settings,
        }
        options = {"cwd": folder, "env": environment, "stderr": log}
        command = host.command.format(socket=listener.fileno(), lifetime=lifetime)
        if host.sender:
            front = stack.enter_context(_running(host.sender, False, **options))
        main = stack.enter_context(
            _running(command, host.signal_all, pass_fds=[listener.fileno()], **options)
        )
        if "{socket}" in host.command:
            yield Hosted(
                lambda questions: _ask_over_http(listener.getsockname()[1], host.path, questions),
                datadog.payloads,
            )
        else:
            yield Hosted(
                lambda questions: _ask_in_a_line(front if host.sender else main, questions), datadog.payloads
            )


@contextmanager
def _running(command: str, signal_all: bool, **options: Any) -> Iterator[subprocess.Popen[str]]:
    pipes = {"stdin": PIPE, "stdout": PIPE, "text": True}
    with subprocess.Popen(command.split(), start_new_session=True, **pipes, **options) as process:
        try:
            yield process
            (os.killpg if signal_all else os.kill)(process.pid, signal.SIGTERM)
            process.wait(_PATIENCE_S)
            process.communicate(timeout=_PATIENCE_S)  # its output ends when the last worker has gone
        except BaseException:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise


def _ask_in_a_line(process: subprocess.Popen[str], questions: list[str]) -> list[str]:
    print(json.dumps(questions), file=process.stdin, flush=True)
    if not select.select([process.stdout], [], [], _PATIENCE_S)[0]:
        raise TimeoutError("The host did not answer.")
    return json.loads(process.stdout.readline())


def _ask_over_http(port: int, path: str, questions: list[str]) -> list[str]:
    def ask(question: str, retries: int = 3) -> str:
        try:
            with closing(HTTPConnection("127.0.0.1", port, timeout=_PATIENCE_S)) as connection:
                connection.request("GET", f"{path}?{quote(question)}", headers={"connection": "close"})
                return connection.getresponse().read().decode()
        except (
            ConnectionError
        ):  # A worker that is being replaced may hang up on a request that it has not read.
            if not retries:
                raise
            return ask(question, retries - 1)

    clients = ThreadPoolExecutor(_CLIENTS)
    try:
        return list(clients.map(ask, questions))
    finally:
        clients.shutdown(cancel_futures=True)
