from typing import Any

import click

from tollgraph.cli.output import Output, writes
from tollgraph.cli.trial_options import Setup, runs_tasks
from tollgraph.experiments.optimize import optimize
from tollgraph.reports.screens.optimize import optimize_screen


@click.command()
@runs_tasks
@click.option("--models", multiple=True, metavar="A,B,C", help="Also try each agent on these models.")
@click.option("--max-latency-s", type=float, metavar="SECONDS", help="The slowest that the p95 may be.")
@writes()
def command(setup: Setup, output: Output, models: tuple[str, ...], max_latency_s: float | None) -> None:
    """Search for the cheapest design of your app that is as good.

    It combines the fixes of `advise` with --models, and confirms the best on tasks that the search did not see.
    It needs a judge and --max-cost-usd. The app is not edited, and its tools really run. To resume, give the
    same command again.

    \b
      tollgraph optimize tasks.jsonl --run app:answer --judge contains --max-cost-usd 20 --models gpt-5-mini
    """
    with setup.loaded() as (_, app, judge):
        needed: dict[str, Any] = {"judge": judge, "max_cost_usd": setup.max_cost_usd}
        result = optimize(
            setup.tasks,
            app,
            **needed,
            models=",".join(models).split(","),
            margin=setup.margin,
            max_latency_s=max_latency_s,
            repeats=setup.repeats,
            concurrency=setup.concurrency,
            store=setup.store,
        )
    output.show(result, lambda: optimize_screen(result))
