"""The table of what a bill paid for, on the screens of a report and of a request."""

from collections.abc import Sequence

from tollgraph.analysis.content.paid_for import PaidFor
from tollgraph.reports.content_phrases import is_priced, paid_lines
from tollgraph.reports.document import Table


def paid_for_table(rows: Sequence[PaidFor], most: int = 30) -> Table:
    headers = ["Paid for", "Bill" if is_priced(rows) else "Tokens", "", ""]
    return Table(
        headers, "lrrw", [[line.label, line.amount, line.share, line.note] for line in paid_lines(rows, most)]
    )
