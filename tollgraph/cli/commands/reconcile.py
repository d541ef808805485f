import click

from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.screens.reconcile import days_to_csv, reconcile_screen


@click.command()
@click.argument("invoices", nargs=-1, metavar="[INVOICE]...")
@reads_traces(bare_paths=False)
@click.option(
    "--from",
    "pull",
    type=click.Choice(["openai", "anthropic"], case_sensitive=False),
    multiple=True,
    help="Pull this provider's reports, with $OPENAI_ADMIN_KEY or $ANTHROPIC_ADMIN_KEY. Repeatable.",
)
@click.option("--url", metavar="URL", help="With --from: the API's address, if not the provider's own.")
@click.option("--timezone", metavar="ZONE", help="The zone of a plain table's dates. Default: UTC.")
@click.option("--all", "in_full", is_flag=True, help="Also show each day.")
@writes("csv")
def command(
    source: Source,
    output: Output,
    invoices: tuple[str, ...],
    pull: tuple[str, ...],
    url: str | None,
    timezone: str | None,
    in_full: bool,
) -> None:
    """Explain how an invoice differs from the traces.

    INVOICE is OpenAI's or Anthropic's usage or cost report, as JSON or CSV, or a table with date, model and
    cost_usd. Give both reports: counts of tokens tell untraced calls from a different rate. CSV has one row
    per day and model.

    \b
    tollgraph reconcile costs.csv usage.csv
    tollgraph reconcile --from anthropic --since 2026-06-01 --until 2026-07-01
    """
    found = source.open().reconcile(*invoices, pull=pull, url=url, timezone=timezone)
    output.show(found, lambda: reconcile_screen(found, in_full=in_full), csv=lambda: days_to_csv(found))
    if output.format not in ("text", "markdown"):
        output.warn(found.warnings)
