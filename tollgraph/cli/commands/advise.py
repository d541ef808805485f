import click

from tollgraph.cli.options import Source, paths_argument, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.advise import advice_screen


@click.command()
@reads_traces(paths_argument)
@writes()
def command(source: Source, output: Output) -> None:
    """Rank what to fix by what it would save."""
    traces = source.open()
    advice = traces.advise()
    step = source.command("doctor" if advice.withheld else "report")
    if advice.fixes:
        step = source.command("whatif", *advice.fixes[0].changes.options())
    output.show(advice, lambda: [*advice_screen(advice), next_steps(step)])
    output.warn(traces.warnings)
