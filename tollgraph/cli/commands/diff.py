import functools
from dataclasses import replace

import click

from tollgraph.analysis.history.diff_arguments import diff_named, diff_periods
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.profiles.filters import parse_moment
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.diff import diff_screen


@click.command()
@click.argument("old", required=False)
@click.argument("new", required=False)
@reads_traces()
@writes()
def command(old: str | None, new: str | None, source: Source, output: Output) -> None:
    """Explain the change between two bills.

    OLD and NEW are each a snapshot file, a release, a variant or a period (2026-06-01..2026-06-08). With no
    NEW, it is the store. With neither, the period from --since is compared with as long before it; by default
    that is the last week of traces.
    """
    if old is None:
        result = diff_periods(replace(source, since=None).open(), parse_moment(source.since))
    else:
        result = diff_named(functools.cache(source.open), old, new)
    output.show(result, lambda: [*diff_screen(result), next_steps(source.command("report", "--by", "day"))])
