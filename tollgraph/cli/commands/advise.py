import click

from tollgraph.analysis.savings.advice import advise
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import next_steps
from tollgraph.reports.screens.advise import advice_screen, as_flags


@click.command()
@reads_traces(click.argument("paths", nargs=-1, metavar="[PATH]..."))
@writes()
def command(source: Source, output: Output) -> None:
    """Rank what to fix by what it would save."""
    profile = source.open()
    advice = advise(profile)
    step = source.command("doctor" if advice.withheld else "report")
    if advice.fixes:
        step = source.command("whatif", *as_flags(advice.fixes[0].changes))
    output.show(advice, lambda: [*advice_screen(advice), next_steps(step)])
    output.warn(profile.warnings)
