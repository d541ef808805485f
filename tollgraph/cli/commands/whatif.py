from typing import Any

import click

from tollgraph.cli.change_options import change_options
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.whatif import whatif_screen


@click.command(params=change_options())
@reads_traces()
@writes()
def command(source: Source, output: Output, **changes: Any) -> None:
    """Reprice the recorded requests with changes applied.

    An EDGE is caller:callee. Options can be repeated and combined:

    \b
      tollgraph whatif --cap-payload supervisor:drafter=1000 --remove-loops billing:policy
    """
    result = source.open().whatif(**changes)
    output.show(result, lambda: [*whatif_screen(result), next_steps(source.command("advise"))])
