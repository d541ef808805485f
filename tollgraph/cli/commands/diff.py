import click

from tollgraph.analysis.history.diff import diff
from tollgraph.analysis.history.diff_arguments import is_snapshot_file
from tollgraph.analysis.history.snapshot import read_snapshot
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.diff import diff_screen


@click.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@reads_traces(bare_paths=False)
@writes()
def command(old: str | None, new: str | None, source: Source, output: Output) -> None:
    """Explain the change between two bills.

    OLD and NEW are each a snapshot file, a release, a variant or a period (2026-06-01..2026-06-08). With no
    NEW, it is the store. With neither, the period from --since is compared with as long before it; by default
    that is the last week of traces.
    """
    if old and new and is_snapshot_file(old) and is_snapshot_file(new):  # which needs no store
        result = diff(read_snapshot(old), read_snapshot(new), old, new)
    else:
        result = source.open().diff(old, new)
    output.show(result, lambda: [*diff_screen(result), next_steps(source.command("report", "--by", "day"))])
