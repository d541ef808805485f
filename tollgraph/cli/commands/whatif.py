from collections.abc import Callable
from typing import Any

import click

from tollgraph.cli.options import Command, Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.whatif import whatif_screen

_REQUIRED = object()


def _pairs(flag: str, metavar: str, meaning: str, default: Any = _REQUIRED) -> Callable[[Command], Command]:
    def parse(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
        if default is _REQUIRED and not all("=" in value for value in values):
            raise click.BadParameter(f"write it as {metavar}.")
        pairs = (value.rsplit("=", 1) if "=" in value else (value, default) for value in values)
        return {key.strip(): _share(value) for key, value in pairs}

    return click.option(flag, metavar=metavar, multiple=True, callback=parse, help=meaning)


def _share(value: Any) -> Any:
    is_percentage = (
        isinstance(value, str) and value.endswith("%") and value[:-1].replace(".", "", 1).isdecimal()
    )
    return float(value[:-1]) / 100 if is_percentage else value


@click.command()
@_pairs("--move", "AGENT=MODEL", "Move an agent to another model.")
@click.option("--drop", metavar="AGENT", multiple=True, help="Do without an agent and its delegates.")
@_pairs("--cap-payload", "EDGE=TOKENS", "Cap the first input of the runs on an edge.")
@_pairs("--cap-fan-out", "AGENT=K", "Cap how many runs an agent starts.")
@_pairs("--remove-loops", "EDGE[=SHARE]", "Remove an edge's loops, or a share of them.", 1)
@_pairs("--remove-escalations", "EDGE[=SHARE]", "The same for its escalations.", 1)
@_pairs("--remove-retries", "EDGE[=SHARE]", "The same for its billed failures.", 1)
@_pairs("--cache-prefix", "AGENT[=TOKENS]", "Cache an agent's system prompt and tools.", None)
@click.option("--cache-history", metavar="AGENT", multiple=True, help="Cache a run's growing prompt.")
@click.option("--prices-on", metavar="DATE", help="Use the prices of another day (2026-06-08).")
@reads_traces()
@writes()
def command(source: Source, output: Output, **changes: Any) -> None:
    """Reprice the recorded requests with changes applied.

    An EDGE is caller:callee. Options can be repeated and combined:

    \b
      tollgraph whatif --cap-payload supervisor:drafter=1000 --remove-loops billing:policy
    """
    result = source.open().whatif(**changes)
    output.show(result, lambda: [*whatif_screen(result), next_steps(source.command("advise"))])
