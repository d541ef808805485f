import datetime
from dataclasses import replace

import click

from tollgraph.analysis.history.snapshot import read_snapshot
from tollgraph.cli.commands.check import FAILED
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.config.schema import load_config
from tollgraph.experiments.loading import load_function, load_judge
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
) -> None:
    """Rerun representative tasks, diff, check, and write the review.

    With no TASKS it reviews the store as it is. Exits 1 if a budget fails.

    \b
      tollgraph retrace tasks.jsonl --run app:answer --against q1.json --save q2.json -o review.md
    """
    if proposing:
        proposal = source.open().propose()
        step = "tollgraph retrace tasks.jsonl --run app:answer --save snapshot.json -o review.md"
        output.show(proposal, lambda: [*proposal_screen(proposal), next_steps(step)])
        return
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
