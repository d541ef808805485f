import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.doctor import doctor_screen


@click.command()
@reads_traces()
@click.option(
    "--probe", is_flag=True, help="Import and patch each installed library, to find hooks that moved."
)
@writes()
def command(source: Source, output: Output, probe: bool) -> None:
    """Say how far the data can be trusted, and what is instrumented."""
    traces = source.open()
    checkup = traces.doctor_with_probe() if probe else traces.doctor()
    step = source.command("report") if checkup.spans else "tollgraph run -- python app.py"
    output.show(checkup, lambda: [*doctor_screen(checkup), next_steps(step)])
