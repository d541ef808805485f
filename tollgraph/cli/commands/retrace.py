import datetime
import shlex
from dataclasses import replace
from typing import Any

import click

from tollgraph.analysis.history.snapshot import read_snapshot
from tollgraph.cli.commands.check import FAILED
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.cli.task_file import TaskFile
from tollgraph.config.schema import load_config
from tollgraph.experiments.loading import load_function, load_judge
from tollgraph.experiments.tasks import Task, read_tasks
from tollgraph.experiments.variants import run_variants
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.retrace import proposal_screen, review_markdown, summary_screen

VARIANT = "retrace"


def _rerun(
    source: Source, tasks: str, run: str, judge: str | None, repeats: int, cap: float | None
) -> Source:
    """Into a store of its own, so that the reruns are not billed as traffic and an interrupted one resumes."""
    store = source.store or f".tollgraph-retrace/{datetime.date.today()}"
    experiment = run_variants(
        tasks,
        {VARIANT: load_function(run)},
        judge=load_judge(judge) if judge else None,
        repeats=repeats,
        max_cost_usd=cap,
        store=store,
    )
    if experiment.stopped != "finished":
        raise TollgraphError("Not every task ran, so there is no review. Raise --max-cost-usd to resume.")
    if not experiment.ran:
        click.echo(f"Every task was already run in {store}. To run them again, name a new --store.", err=True)
    return replace(source, store=store, variant=VARIANT)


def _task_row(name: str, request_class: str, saved: dict[tuple[str | None, str], Task]) -> dict[str, Any]:
    task = saved.get((request_class, name)) or saved.get((None, name))
    row = {"id": name, "class": request_class, "input": task.input if task else None}
    return row | ({"expected": task.expected} if task and task.has_expected else {})


def _propose(source: Source, output: Output, tasks: str | None, save_tasks: str | None) -> None:
    file = TaskFile(save_tasks) if save_tasks else None
    given = read_tasks(tasks) if tasks else []
    saved = {
        (task.request_class, name): task for task in given for name in (task.id, task.request_id) if name
    }
    proposal = source.open().propose([name for _, name in saved])
    rows = [_task_row(name, each.request_class, saved) for each in proposal.classes for name in each.tasks]
    blanks = sum(row["input"] is None for row in rows)
    if file and rows:
        file.start_with(rows)
        rerun = ["--run", "app:answer", "--save", "snapshot.json", "-o", "review.md"]
        step = shlex.join(["tollgraph", "retrace", file.name, *rerun])
    else:
        new = "retrace.jsonl" if tasks else "tasks.jsonl"
        step = source.command("retrace", *([tasks] if tasks else []), "--propose", "--save-tasks", new)
    steps = [next_steps(step)] if rows else []
    output.show(proposal, lambda: [*proposal_screen(proposal, blanks, save_tasks), *steps])


@click.command()
@click.argument("tasks", required=False)
@click.option("--run", metavar="MODULE:FUNCTION", help="Your app: it takes a task's input.")
@click.option(
    "--judge", metavar="NAME", help="exact, contains, or MODULE:FUNCTION of the answer and expected."
)
@click.option("--repeats", default=1, type=click.IntRange(1), help="Runs of each task. Default: 1.")
@click.option("--max-cost-usd", type=float, help="Stop before the reruns pass this.")
@click.option("--against", metavar="FILE", help="The last snapshot.")
@click.option("--save", metavar="FILE", help="Where to write the new snapshot.")
@click.option("--propose", "proposing", is_flag=True, help="Only propose the classes and tasks to re-trace.")
@click.option(
    "--save-tasks",
    metavar="FILE",
    help="With --propose: write them as a task file, with the inputs that TASKS has.",
)
@reads_traces(bare_paths=False)
@writes()
def command(
    source: Source,
    output: Output,
    tasks: str | None,
    run: str | None,
    judge: str | None,
    repeats: int,
    max_cost_usd: float | None,
    against: str | None,
    save: str | None,
    proposing: bool,
    save_tasks: str | None,
) -> None:
    """Rerun representative tasks, diff, check, and write the review.

    With no TASKS it reviews the store as it is. Exits 1 if a budget fails.

    \b
      tollgraph retrace --propose --save-tasks tasks.jsonl
      tollgraph retrace tasks.jsonl --run app:answer --against q1.json --save q2.json -o review.md
    """
    if proposing:
        _propose(source, output, tasks, save_tasks)
        return
    if save_tasks:
        raise click.UsageError("--save-tasks writes the proposed tasks. Add --propose.")
    if bool(tasks) != bool(run) or (tasks and source.paths):
        raise click.UsageError("To rerun tasks, give both TASKS and --run, and no --traces.")
    # Read before any money is spent.
    before = read_snapshot(against) if against else None
    load_config(source.config)
    if tasks and run:
        source = _rerun(source, tasks, run, judge, repeats, max_cost_usd)
    traces = source.open()
    now = traces.snapshot()
    result = traces.review(now, before, against)
    step = source.command("retrace", *(["--against", against] if against else []), "--output", "review.md")
    output.show(
        result, lambda: [*summary_screen(result), next_steps(step)], markdown=lambda: review_markdown(result)
    )
    if save:
        now.save(save)
    if result.check and not result.check.passed:
        raise click.exceptions.Exit(FAILED)
