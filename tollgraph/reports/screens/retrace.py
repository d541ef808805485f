"""`tollgraph retrace`."""

from tollgraph.analysis.history.retrace import Proposal, Review
from tollgraph.analysis.page.trimmed_graph import outline
from tollgraph.reports.diagrams.diagram import diagram
from tollgraph.reports.diagrams.mermaid import to_mermaid
from tollgraph.reports.document import Document, Paragraph, Table
from tollgraph.reports.markdown import escape, to_markdown
from tollgraph.reports.numbers import count
from tollgraph.reports.phrases import dates
from tollgraph.reports.screens.advise import advice_screen
from tollgraph.reports.screens.check import answer, check_screen
from tollgraph.reports.screens.contracts import contract_blocks
from tollgraph.reports.screens.diff import diff_screen
from tollgraph.reports.screens.report import report_screen

_NO_BUDGETS = "There are no budgets. `tollgraph draft` proposes some."


def _inputs(tasks: int, blanks: int, file: str | None) -> list[str]:
    lines = [f"Wrote {count(tasks)} task{'s' * (tasks > 1)} to {file}."] if file else []
    if blanks:
        which = "each task" if blanks == tasks else f"{count(blanks)} of them"
        lines.append(
            f"No text is stored, so you must fill in the `input` of {which}: what your function takes. "
            "Find it by its id in your own logs, or give retrace a file from `tollgraph run --save-tasks`."
        )
    elif file:
        lines.append("It holds the text of your requests, so check it before you commit it.")
    return lines


def proposal_screen(proposal: Proposal, blanks: int, file: str | None) -> Document:
    """`blanks` counts the tasks whose input is not known, and `file` is where they all were written."""
    if not proposal.classes:
        return [Paragraph(["No request is complete, so none can stand for its class."], lead=True)]
    rows = [
        [
            row.role,
            row.request_class,
            count(row.requests),
            f"{row.calls_per_request:.1f}",
            ", ".join(row.tasks),
        ]
        for row in proposal.classes
    ]
    return [
        Paragraph(["Re-trace these. Their costs are nearest the median of their class."], lead=True),
        Table(["", "Class", "Requests", "Calls", "Tasks"], "llrrw", rows),
        Paragraph(_inputs(sum(len(row.tasks) for row in proposal.classes), blanks, file)),
    ]


def summary_screen(review: Review) -> Document:
    """The opening lines of each part."""
    return [
        report_screen(review.report)[0],
        *(diff_screen(review.diff)[:1] if review.diff else ()),
        answer(review.check) if review.check else Paragraph([_NO_BUDGETS]),
        advice_screen(review.advice)[0],
    ]


def _decisions(review: Review) -> str:
    boxes = [f"- [ ] {escape(fix.title)}: do it, or say why not" for fix in review.advice.certain_first()]
    return "\n".join([to_markdown(advice_screen(review.advice, in_full=True)), *boxes]).rstrip() + "\n"


def review_markdown(review: Review) -> str:
    report = review.report
    sections = {
        "Graph": f"```mermaid\n{to_mermaid(diagram(outline(report))).rstrip()}\n```\n",
        "Change": to_markdown(diff_screen(review.diff))
        if review.diff
        else "No earlier snapshot was given.\n",
        "Profile": to_markdown(report_screen(report.model_copy(update={"contracts": []}), in_full=True)),
        "Contracts": to_markdown(contract_blocks(report.contracts))
        if report.contracts
        else "No edge has one.\n",
        "Budgets": to_markdown(check_screen(review.check)) if review.check else f"{_NO_BUDGETS}\n",
        "Decisions": _decisions(review),
    }
    title = f"# Agent graph review{f', {dates(report.period)}' if report.period else ''}\n"
    body = (f"## {heading}\n\n{text}" for heading, text in sections.items())
    return "\n".join([title, to_markdown(summary_screen(review)), *body])
