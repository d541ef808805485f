import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.screens.rows import rows_screen, rows_to_json
from tollgraph.reports.spreadsheet import to_csv


@click.command()
@click.argument("text", metavar="QUERY")
@reads_traces()
@writes("csv")
def command(text: str, source: Source, output: Output) -> None:
    """Query the profile with DuckDB SQL.

    The views are requests, runs, handoffs, calls, fees, content, edges, agents, places, tool_offers,
    deliveries and spans. For example:

    \b
      tollgraph sql "SELECT model, sum(cost_usd) FROM calls GROUP BY model"
      tollgraph sql "DESCRIBE edges"
    """
    traces = source.open()
    if not traces.has_spans:
        traces.require_requests()
    names, rows = traces.sql_table(text)
    output.show(
        None,
        lambda: rows_screen(names, rows, fit=output.format == "text"),
        json=lambda: rows_to_json(names, rows),
        csv=lambda: to_csv(names, rows),
    )
    output.warn(traces.warnings)
