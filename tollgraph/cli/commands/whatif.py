from typing import Any

import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.model.changes import KINDS, Kind, option_of
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.whatif import whatif_screen


def _option(field: str, kind: Kind) -> click.Option:
    def pairs(_context: click.Context, _option: click.Parameter, values: tuple[str, ...]) -> dict[str, Any]:
        if "[=" not in kind.metavar and not all("=" in value for value in values):
            raise click.BadParameter(f"write it as {kind.metavar}.")
        split = (value.rsplit("=", 1) if "=" in value else (value, kind.default) for value in values)
        return {str(key).strip(): _share(value) for key, value in split}

    parse = pairs if "=" in kind.metavar else None
    return click.Option(
        [option_of(field)], metavar=kind.metavar, help=kind.help, multiple=bool(kind.by), callback=parse
    )


def _share(value: Any) -> Any:
    is_percentage = (
        isinstance(value, str) and value.endswith("%") and value[:-1].replace(".", "", 1).isdecimal()
    )
    return float(value[:-1]) / 100 if is_percentage else value


@click.command(params=[_option(field, kind) for field, kind in KINDS.items()])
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
