import click

from tollgraph.analysis.bill.prices import resolved_prices
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.screens.prices import prices_screen
from tollgraph.reports.spreadsheet import results_to_csv


@click.command()
@reads_traces()
@writes("csv")
def command(source: Source, output: Output) -> None:
    """Show the rate that each model resolved to, and why."""
    profile = source.open()
    profile.require_requests()
    prices = resolved_prices(profile)
    output.show(prices, lambda: prices_screen(prices), csv=lambda: results_to_csv(prices.models))
