"""`tollgraph run`: trace a command without changing its code."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from tollgraph.cli.task_file import TaskFile
from tollgraph.config.source import CONFIG_VARIABLE, find_config
from tollgraph.instrumentations import launch
from tollgraph.model import conventions as names
from tollgraph.model.errors import TollgraphError

_FORWARDED = ("SIGINT", "SIGQUIT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2")
_FROM_KEYBOARD = ("SIGINT", "SIGQUIT")  # a terminal sends these to the app as well


@click.command(context_settings={"allow_interspersed_args": False})
@click.option(
    "--store", metavar="FOLDER", help="Where spans go. Default: TOLLGRAPH_STORE, else ./.tollgraph."
)
@click.option("--otlp-endpoint", metavar="URL", help="Also send spans and metrics to this collector.")
@click.option("--save-tasks", metavar="FILE", help="Add each request's input, as text, to this task file.")
@click.argument("cmd", nargs=-1, required=True, type=click.UNPROCESSED)
def command(
    store: str | None, otlp_endpoint: str | None, save_tasks: str | None, cmd: tuple[str, ...]
) -> None:
    """Trace a Python app and its child processes, unchanged.

    \b
    Example:
      tollgraph run -- python app.py

    The exit code is the app's.
    """
    location = store or os.environ.get(names.STORE_VARIABLE) or names.DEFAULT_STORE
    if "://" in location:
        raise TollgraphError(
            f"Apps write to a local store, and {location} is not one.\n"
            "Start `tollgraph serve` on it, and pass its address as --otlp-endpoint."
        )
    # Paths are absolute because the app and its children may change directory.
    folder = Path(location).expanduser().absolute()
    settings = {names.STORE_VARIABLE: str(folder)}
    if config := find_config():
        settings[CONFIG_VARIABLE] = str(config.absolute())
    if otlp_endpoint:
        settings[launch.ENDPOINT_VARIABLE] = otlp_endpoint
    tasks = TaskFile(save_tasks) if save_tasks else None
    before = _last_change(folder)
    with tempfile.TemporaryDirectory(prefix="tollgraph-", ignore_cleanup_errors=True) as marks:
        if tasks:
            Path(marks, launch.TASKS_FOLDER).mkdir()
        status = _run(cmd, launch.with_startup_hook({**os.environ, **settings, launch.RUN_VARIABLE: marks}))
        was_traced = Path(marks, launch.TRACED_MARK).exists()
        if tasks:
            _say(_save(tasks, Path(marks, launch.TASKS_FOLDER)))
    if _last_change(folder) != before:
        option = f" --store {shlex.quote(store)}" if store else ""
        advice = f"spans are in {location}. Next: tollgraph report{option}"
    elif was_traced:
        advice = f"no spans reached {location}. To see which libraries are traced: tollgraph doctor"
    else:
        advice = (
            "nothing was traced. The command must start a Python that has tollgraph installed, "
            "without -E, -I or -S. Next: tollgraph doctor"
        )
    _say(advice)
    _exit_like(status)


def _say(line: str) -> None:
    with suppress(OSError):
        click.echo(f"tollgraph: {line}", err=True)


def _save(tasks: TaskFile, folder: Path) -> str:
    """Raises nothing, since the exit code is the app's."""
    try:
        added = tasks.add_from(folder)
    except TollgraphError as error:
        return str(error)
    if not added:
        return f"no new input was seen, so nothing was added to {tasks.name}."
    return (
        f"added {added:,} task{'s' * (added > 1)} to {tasks.name}. It holds the text of your requests, so keep it "
        f"private. Check that each `input` is what your function takes. Then see: tollgraph try --help"
    )


def _last_change(store: Path) -> int | None:
    with suppress(OSError):
        return (store / names.INCOMING_FOLDER).stat().st_mtime_ns
    return None


def _run(cmd: Sequence[str], environment: dict[str, str]) -> int:
    """Pass each signal on once, and return the app's status."""
    signals = {getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)}
    if not hasattr(signal, "sigtimedwait"):  # macOS and Windows do not say who sent a signal
        app = _start(cmd, environment)
        for number in signals:
            skip = number.name in _FROM_KEYBOARD
            signal.signal(number, signal.SIG_IGN if skip else lambda number, _: app.send_signal(number))
        return app.wait()
    signals.add(signal.SIGCHLD)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, signals)
    try:
        app = _start(cmd, environment, preexec_fn=lambda: signal.pthread_sigmask(signal.SIG_SETMASK, mask))
        while app.poll() is None:
            if (sent := signal.sigtimedwait(signals, 1)) and sent.si_signo != signal.SIGCHLD:
                by_terminal = sent.si_code > 0 and signal.Signals(sent.si_signo).name in _FROM_KEYBOARD
                if not by_terminal:
                    app.send_signal(sent.si_signo)
        while signal.sigtimedwait(signals, 0):  # meant for the app, which has gone
            pass
        return app.returncode
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start(cmd: Sequence[str], environment: dict[str, str], **options: Any) -> "subprocess.Popen[Any]":
    try:
        return subprocess.Popen(cmd, env=environment, close_fds=False, **options)
    except OSError as error:
        fix = f"python {shlex.join(cmd)}" if cmd[0].endswith(".py") else "python app.py"
        raise TollgraphError(
            f"Cannot run {cmd[0]}: {error.strerror}.\nGive the whole command, as in: tollgraph run -- {fix}"
        ) from None


def _exit_like(status: int) -> None:
    if status < 0:  # killed by a signal, which a shell or a supervisor tells from an exit code
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
    sys.exit(status if status >= 0 else 128 - status)
