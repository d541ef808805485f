import click

from tollgraph.analysis.gaps import counted
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import Paragraph, next_steps
from tollgraph.reports.numbers import at_least, money
from tollgraph.reports.phrases import dates


@click.command()
@click.argument("file")
@reads_traces()
@writes()
def command(file: str, source: Source, output: Output) -> None:
    """Save the bill to a small file, to commit and diff against later."""
    traces = source.open()
    snapshot = traces.snapshot()
    snapshot.save(file)
    bill = at_least(money(snapshot.cost_usd), snapshot.is_floor)
    saved = f"Saved {counted(snapshot.requests, 'request')} of {dates(snapshot.period)}, {bill}, to {file}."
    output.show(snapshot, lambda: [Paragraph([saved], lead=True), next_steps(source.command("diff", file))])
    output.warn([*traces.warnings, *traces.gaps()])
