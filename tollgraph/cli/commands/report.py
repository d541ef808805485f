import click

from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.keys import CONTENT_KEYS, KEYS
from tollgraph.analysis.savings.enough import FEWEST_REQUESTS
from tollgraph.cli.options import Source, reads_traces
from tollgraph.cli.output import Output, writes
from tollgraph.reports.document import Document, next_steps
from tollgraph.reports.screens.report import report_screen
from tollgraph.reports.screens.report_tables import leading_findings
from tollgraph.reports.spreadsheet import results_to_csv

_DIAGRAMS = ("mermaid", "dot", "svg")
_PICTURES = ("html", *_DIAGRAMS, "folded")


def screen(report: Report, source: Source, *, in_full: bool = False) -> Document:
    found = leading_findings(report)
    steps = [source.command("request", found[0].request if found else "costliest")]
    if not (in_full or report.grouping):
        steps.append(source.command("report", "--all"))
    if report.totals.unpriced_calls:
        steps.append(source.command("prices"))
    if found or report.totals.requests >= FEWEST_REQUESTS:
        steps.append(source.command("advise"))
    return [*report_screen(report, in_full=in_full), next_steps(*steps)]


def _diagram(report: Report, kind: str) -> str:
    from tollgraph.analysis.page.trimmed_graph import outline
    from tollgraph.reports.diagrams import diagram, dot, mermaid, svg

    draw = {"mermaid": mermaid.to_mermaid, "dot": dot.to_dot, "svg": svg.to_svg}[kind]
    return draw(diagram.diagram(outline(report)))


@click.command()
@reads_traces()
@click.option(
    "--by",
    metavar="KEY",
    multiple=True,
    help=f"Split the bill by {', '.join([*KEYS, *CONTENT_KEYS])} or a kept attribute. Repeatable.",
)
@click.option("--all", "in_full", is_flag=True, help="Show every table, and not only what fits one screen.")
@click.option("--strict", is_flag=True, help="Fail on a damaged line or span instead of skipping it.")
@click.option(
    "--snapshot", metavar="FILE", help="With --format html: also show what changed since this snapshot."
)
@writes("csv", *_PICTURES)
def command(
    source: Source, output: Output, by: tuple[str, ...], in_full: bool, strict: bool, snapshot: str | None
) -> None:
    """Show the bill by handoff, content and cause.

    Reads the store, or the trace files, folders and globs given (- for standard input) without storing them.
    CSV has one row per edge, or per group with --by. HTML is one page to share. Mermaid, DOT and SVG draw
    the graph, and folded lists its paths for flame-graph viewers.
    """
    if snapshot is not None and output.format != "html":
        raise click.UsageError("--snapshot is for --format html. In the terminal, use: tollgraph diff")
    if by and output.format in _PICTURES:
        raise click.UsageError(f"--by makes a table, which --format {output.format} does not have.")
    earlier = None
    if snapshot is not None:
        from tollgraph.analysis.history.snapshot import read_snapshot

        earlier = read_snapshot(snapshot)
    traces = source.open(strict=strict)
    # Scripts get zeros and the warnings; people get what to do next.
    if output.format != "json" or not traces.has_spans:
        traces.require_requests()
    keys = [key for key in by if key]
    report = traces.brief_report(keys) if output.is_screen and not in_full else traces.report(keys)

    # Each format imports its own renderer, so that the screen waits for none.
    def page() -> str:
        from tollgraph.reports.html.page import to_html

        return to_html(traces.page(report, earlier), source=source.whereabouts())

    def folded() -> str:
        from tollgraph.analysis.page.trimmed_graph import measure_of
        from tollgraph.reports.diagrams.folded import to_folded

        if (measure := measure_of(report.totals)) != "cost":
            warnings.insert(0, f"No call has a known cost above $0, so the stacks count {measure}.")
        return to_folded(traces.stacks(), measure)

    warnings = [] if output.is_screen else list(report.warnings)
    output.show(
        report,
        lambda: screen(report, source, in_full=in_full),
        csv=lambda: results_to_csv(report.grouping.groups if report.grouping else report.edges),
        html=page,
        folded=folded,
        **dict.fromkeys(_DIAGRAMS, lambda: _diagram(report, output.format)),
    )
    output.warn(warnings)
