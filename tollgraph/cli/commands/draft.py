import click

from tollgraph.analysis.budgets.drafting import HEADROOM
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.config.source import FILE_NAME, find_config
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.draft import draft_toml

_MOST_HEADROOM = 10


def _refuse_to_replace_config(source: Source, output: Output) -> None:
    config = find_config(source.config)
    if output.path and output.path.is_file() and output.path.stat().st_size:
        is_config = config is not None and config.exists() and output.path.samefile(config)
        if is_config or output.path.name == FILE_NAME:
            raise TollgraphError(
                f"That would replace {output.path}. To add to it: tollgraph draft >> {output.path}"
            )


@click.command()
@reads_traces()
@click.option(
    "--headroom",
    type=float,
    default=HEADROOM,
    show_default=True,
    metavar="SHARE",
    help="Room above what was seen: 0.2 is 20%.",
)
@writes()
def command(source: Source, output: Output, headroom: float) -> None:
    """Draft budgets and contracts from the traffic so far.

    Prints TOML to add to tollgraph.toml. Tables that the config has already are commented out.
    """
    if not 0 <= headroom <= _MOST_HEADROOM:
        raise click.UsageError(f"--headroom is a share from 0 to {_MOST_HEADROOM}: write 0.2 for 20%.")
    _refuse_to_replace_config(source, output)
    drafted = source.open().draft(headroom)
    toml = draft_toml(drafted)
    output.show(drafted, list, text=lambda: toml, markdown=lambda: f"```toml{toml}```\n")
    output.warn(drafted.warnings)
