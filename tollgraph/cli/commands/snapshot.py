import os

import click

from tollgraph.analysis.gaps import counted
from tollgraph.analysis.history.snapshot import read_snapshot
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.document import Paragraph, next_steps
from tollgraph.reports.numbers import at_least, money
from tollgraph.reports.phrases import dates


def _refuse_to_overwrite(file: str) -> None:
    """In `snapshot traces/*`, the first trace file stands where FILE does."""
    try:
        if os.path.getsize(file):
            read_snapshot(file)
    except TollgraphError:
        raise click.UsageError(
            f"{file} is not a snapshot, so it is left as it is. Name the FILE to write first."
        ) from None


@click.command()
@click.argument("file")
@reads_traces()
@writes()
def command(file: str, source: Source, output: Output) -> None:
    """Save the bill to a small file, to commit and diff against later."""
    if source.paths and os.path.isfile(file):
        _refuse_to_overwrite(file)
    traces = source.open()
    snapshot = traces.snapshot()
    snapshot.save(file)
    bill = at_least(money(snapshot.cost_usd), snapshot.is_floor)
    saved = f"Saved {counted(snapshot.requests, 'request')} of {dates(snapshot.period)}, {bill}, to {file}."
    output.show(snapshot, lambda: [Paragraph([saved], lead=True), next_steps(source.command("diff", file))])
    output.warn([*traces.warnings, *traces.gaps()])
