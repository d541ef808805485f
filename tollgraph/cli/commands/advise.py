import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.advise import MOST_IN_FULL, advice_screen


@click.command()
@reads_traces()
@click.option(
    "--all", "in_full", is_flag=True, help="Explain every fix, and answer four questions about each class."
)
@writes()
def command(source: Source, output: Output, in_full: bool) -> None:
    """Rank what to fix by what it would save."""
    traces = source.open()
    advice = traces.advise()
    steps = [source.command("doctor" if advice.withheld else "report")]
    if fixes := advice.certain_first():
        steps = [source.command("request", fixes[0].request)]
        if not in_full and (advice.classes or len(fixes) > MOST_IN_FULL):
            steps.append(source.command("advise", "--all"))
    output.show(advice, lambda: [*advice_screen(advice, in_full=in_full), next_steps(*steps)])
    output.warn([*traces.warnings, *traces.price_notes()])
