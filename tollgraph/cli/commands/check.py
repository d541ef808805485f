import click

from tollgraph.analysis.budgets.check import Check
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import Document, next_steps
from tollgraph.reports.junit import to_junit
from tollgraph.reports.screens.check import answer, check_screen

FAILED = 1


def screen(check: Check, source: Source) -> Document:
    steps = []
    if breached := check.with_status("breached"):
        steps = [source.command("request", breached[0].request or "costliest"), source.command("advise")]
    elif not check.passed:
        steps = [source.command("draft" if check.requests and check.gaps else "report")]
    return [*check_screen(check), next_steps(*steps)]


@click.command()
@reads_traces()
@writes("junit")
def command(source: Source, output: Output) -> None:
    """Check the budgets in tollgraph.toml.

    Exits 1 if a limit is breached, or cannot be judged for lack of data.
    """
    check = source.open().check()
    output.show(check, lambda: screen(check, source), junit=lambda: to_junit(check))
    if output.path or output.format == "junit":
        output.warn([*answer(check).lines, *check.warnings])
    if not check.passed:
        raise click.exceptions.Exit(FAILED)
