import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.screens.prices import prices_screen
from tollgraph.reports.spreadsheet import results_to_csv


@click.command()
@reads_traces()
@writes("csv")
def command(source: Source, output: Output) -> None:
    """Show the rate that each model resolved to, and why."""
    traces = source.open()
    traces.require_requests()
    prices = traces.prices()
    output.show(prices, lambda: prices_screen(prices), csv=lambda: results_to_csv(prices.models))
