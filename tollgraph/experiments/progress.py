"""How far an experiment has got: a bar on a terminal, and a line now and then in a log."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn


@contextmanager
def counting_runs(done: int, total: int, shown: bool) -> Iterator[Callable[[], None]]:
    console = Console(stderr=True)
    bar = Progress(
        *("Running", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
    row, ran = bar.add_task("", total=total, completed=done), 0

    def advance() -> None:
        nonlocal ran
        ran += 1
        bar.advance(row)
        if shown and bar.disable and done + ran < total and not ran % max(total // 10, 20):
            print(f"{done + ran:,} of {total:,} runs", file=sys.stderr)

    with bar:
        yield advance
