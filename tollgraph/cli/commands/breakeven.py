import click

from tollgraph.analysis.breakeven.assumptions import RANGES, flag
from tollgraph.analysis.breakeven.verdict import breakeven_from_numbers
from tollgraph.cli.options import Command, Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.breakeven import breakeven_screen


def _figures(command: Command) -> Command:
    for name, (_, _, meaning) in reversed(RANGES.items()):
        command = click.option(flag(name), type=float, metavar="N", help=f"{meaning.capitalize()}.")(command)
    return command


@click.command()
@click.option(
    "--baseline", metavar="VARIANT", default=BASELINE_VARIANT, help="The single call. Default: baseline."
)
@_figures
@reads_traces()
@writes()
def command(source: Source, output: Output, baseline: str, **figures: float | None) -> None:
    """Say whether the graph beats one strong call, and what would.

    Reads the traces, or works from --alpha, --f and --r alone. To those, --rho and --alpha-in add input,
    --w and --theta latency, and --q and --kappa misrouting. The last four also override what traces show.
    """
    alpha, f, r = figures.pop("alpha"), figures.pop("f"), figures.pop("r")
    if alpha is None and f is None:
        result = source.open().breakeven(baseline, r=r, **figures)
        steps = [source.command("advise")]
    elif alpha is None or f is None or r is None:
        raise TollgraphError("Give all of --alpha, --f and --r, or leave out --alpha and --f to read traces.")
    elif source.paths:
        raise TollgraphError("Give traces or --alpha and --f, not both: α and f must come from one source.")
    else:
        result, steps = breakeven_from_numbers(alpha, f, r, **figures), []
    output.show(result, lambda: [*breakeven_screen(result, baseline), next_steps(*steps)])
    if output.format == "json":
        output.warn(result.warnings)
