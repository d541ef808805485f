"""The options that the commands which run an app on tasks share."""

import functools
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, fields
from typing import Any, NamedTuple

import click

from tollgraph.cli.output import Command
from tollgraph.config.schema import load_config
from tollgraph.config.source import CONFIG_VARIABLE
from tollgraph.experiments.judges import Judge
from tollgraph.experiments.loading import load_function, load_judge
from tollgraph.experiments.model_judge import ModelJudge, model_judge
from tollgraph.experiments.runner import App
from tollgraph.experiments.tasks import Task, read_tasks
from tollgraph.experiments.verdict import check_margin
from tollgraph.instrumentations.registry import instrument

_OPTIONS = [
    click.argument("tasks"),
    click.option("--run", required=True, metavar="MODULE:FUNCTION", help="Your app: it takes a task's input."),
    click.option("--judge", metavar="NAME", help="exact, contains, or MODULE:FUNCTION of the answer and expected."),
    click.option("--judge-model", metavar="MODEL", help="Or ask this model if each answer is as good as today's."),
    click.option("--margin", default=0.05, metavar="SHARE", help="The loss of score that you accept. Default: 0.05."),
    click.option("--repeats", default=1, type=click.IntRange(1), metavar="N", help="Runs of each task. Default: 1."),
    click.option("--concurrency", type=click.IntRange(1), metavar="N", help="Runs at once. Default: up to 4."),
    click.option("--max-cost-usd", type=float, metavar="USD", help="Stop before the runs cost more than this."),
    click.option("--store", metavar="FOLDER", help="The store. Default: $TOLLGRAPH_STORE, else ./.tollgraph."),
    click.option("--config", metavar="FILE", help="The config. Default: ./tollgraph.toml, if it exists."),
]  # fmt: skip


class Loaded(NamedTuple):
    tasks: list[Task]
    app: App
    judge: Judge | ModelJudge | None


@dataclass(frozen=True)
class Setup:
    """What the user asked to run, and how."""

    tasks: str
    run: str
    judge: str | None
    judge_model: str | None
    margin: float
    repeats: int
    concurrency: int | None
    max_cost_usd: float | None
    store: str | None
    config: str | None

    @contextmanager
    def loaded(self) -> Iterator[Loaded]:
        """Imports the app with tracing on. Inside the block, what it prints goes to stderr."""
        if self.judge and self.judge_model:
            raise click.UsageError("Give --judge or --judge-model, not both.")
        check_margin(self.margin)
        tasks = read_tasks(self.tasks)
        load_config(self.config)
        if self.config:  # The recording side reads it too.
            os.environ[CONFIG_VARIABLE] = os.path.abspath(self.config)
        instrument(store=self.store)
        with redirect_stdout(sys.stderr):
            app = load_function(self.run)
            own = load_judge(self.judge) if self.judge else None
            yield Loaded(tasks, app, model_judge(self.judge_model) if self.judge_model else own)


def runs_tasks(command: Command) -> Command:
    """Gives a command its `setup`."""

    @functools.wraps(command)
    def with_setup(**options: Any) -> Any:
        return command(
            setup=Setup(**{field.name: options.pop(field.name) for field in fields(Setup)}), **options
        )

    decorated: Command = with_setup
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
