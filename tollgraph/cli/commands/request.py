import os
from glob import glob
from typing import Any

import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.model.conventions import COSTLIEST
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.request import request_screen
from tollgraph.reports.spreadsheet import results_to_csv


class _IdMayBeLeftOut(click.Command):
    def invoke(self, context: click.Context) -> Any:
        given = context.params
        if given["which"] not in (COSTLIEST, "typical") and _is_path(given["which"], given):
            given["which"], given["paths"] = COSTLIEST, (given["which"], *given["paths"])
        return super().invoke(context)


def _is_path(word: str, given: dict[str, Any]) -> bool:
    """With --store or --traces, it is an id even if a file has that name."""
    return not (given["store"] or given["traces"]) and (
        word == "-" or bool(glob(word)) or os.path.exists(word)
    )


@click.command(cls=_IdMayBeLeftOut)
@click.argument("which", metavar="[ID]", default=COSTLIEST)
@reads_traces()
@writes("csv")
def command(which: str, source: Source, output: Output) -> None:
    """Show one request as a tree, with each run's cost and cause.

    ID is the start of a request id or trace id, or `costliest` (the default) or `typical`. Add --class for the
    costliest or a typical request of one class.
    """
    detail = source.open().request(which)
    step = source.command("advise", "--class", detail.request_class)
    output.show(
        detail, lambda: [*request_screen(detail), next_steps(step)], csv=lambda: results_to_csv(detail.runs)
    )
