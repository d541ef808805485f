"""A report that a notebook shows as the page."""

import html
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from tollgraph.analysis.bill.report import Report

if TYPE_CHECKING:
    from tollgraph.analysis.page.contents import Page


class NotebookReport(Report):
    # A slot, unlike a private attribute, takes no part in equality, copies or pickles.
    __slots__ = ("_page_of",)

    @classmethod
    def of(cls, report: Report, page_of: Callable[[Report], "Page"]) -> Self:
        shown = cls.model_construct(**dict(report))
        object.__setattr__(shown, "_page_of", page_of)
        return shown

    def _repr_html_(self) -> str | None:
        """The frame has no origin, so the page cannot reach the notebook or its kernel."""
        from tollgraph.reports.html.page import to_html

        page_of = getattr(self, "_page_of", None)
        if page_of is None or not self.totals.requests:
            return None
        return (
            '<iframe title="tollgraph report" sandbox="allow-scripts allow-popups allow-popups-to-escape-sandbox" '
            f'style="width:100%;height:820px;border:0" srcdoc="{html.escape(to_html(page_of(self)))}">'
            "</iframe>"
        )
