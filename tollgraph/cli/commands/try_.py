import shlex
from typing import Any

import click

from tollgraph.cli.change_options import change_options
from tollgraph.cli.output import Output, writes
from tollgraph.cli.trial_options import Setup, runs_tasks
from tollgraph.experiments.loading import load_function
from tollgraph.experiments.single import single_call
from tollgraph.experiments.trying import try_change
from tollgraph.reports.screens.trial import trial_screen
from tollgraph.rewrites.steps import APPLIED_KINDS


@click.command(params=change_options(APPLIED_KINDS))
@runs_tasks
@click.option("--against", metavar="MODULE:FUNCTION", help="Try this function in place of --run.")
@click.option(
    "--single-call", "baseline", metavar="MODEL", help="Try one call to this model, as the baseline."
)
@click.option("--system", metavar="TEXT", help="The single call's system prompt.")
@click.option(
    "--credit-steps", is_flag=True, help="Judge each agent's output too. A built-in judge always does."
)
@writes()
def command(
    setup: Setup,
    output: Output,
    against: str | None,
    baseline: str | None,
    system: str | None,
    credit_steps: bool,
    **changes: Any,
) -> None:
    """Run your app with and without a change, and see if it holds.

    TASKS is a CSV or JSON Lines file with `input` and, for a judge, `expected`. The app is not edited.
    Its tools really run. To resume, give the same command again.

    \b
      tollgraph try tasks.jsonl --run app:answer --judge contains --move triage=gpt-5-mini
    """
    if against and baseline:
        raise click.UsageError("Give --against or --single-call, not both.")
    if system and not baseline:
        raise click.UsageError("--system goes with --single-call.")
    with setup.loaded() as (_, app, judge):
        other = (
            single_call(baseline, system or "") if baseline else load_function(against) if against else None
        )
        trial = try_change(
            setup.tasks,
            app,
            judge=judge,
            against=other,
            margin=setup.margin,
            repeats=setup.repeats,
            concurrency=setup.concurrency,
            max_cost_usd=setup.max_cost_usd,
            credit_steps=credit_steps or None,
            store=setup.store,
            **changes,
        )
    store = f" --store {shlex.quote(setup.store)}" if setup.store else ""
    output.show(trial, lambda: trial_screen(trial, store))
