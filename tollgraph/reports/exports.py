"""A report as a page, a diagram or folded stacks."""

from tollgraph.analysis.bill.report import Report
from tollgraph.analysis.history.snapshot import Snapshot
from tollgraph.analysis.page.stacks import stacks
from tollgraph.analysis.page.trimmed_graph import measure_of, outline
from tollgraph.profiles.profile import Profile
from tollgraph.reports.diagrams.dot import to_dot
from tollgraph.reports.diagrams.figure import figure
from tollgraph.reports.diagrams.folded import to_folded
from tollgraph.reports.diagrams.mermaid import to_mermaid
from tollgraph.reports.diagrams.svg import to_svg

_DIAGRAMS = {"mermaid": to_mermaid, "dot": to_dot, "svg": to_svg}
FORMATS = ("html", *_DIAGRAMS, "folded")


def export(format: str, profile: Profile, report: Report, snapshot: Snapshot | None = None) -> str:
    if format in _DIAGRAMS:
        return _DIAGRAMS[format](figure(outline(report)))
    if format == "folded":
        return to_folded(stacks(profile), measure_of(report.totals))
    # Loaded late, so that other reports do not wait for Jinja and the other analyses.
    from tollgraph.analysis.page.contents import build_page
    from tollgraph.reports.html.page import to_html

    return to_html(build_page(profile, report, snapshot))
