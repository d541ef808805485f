"""A report that a notebook shows as the page."""

import html
from typing import Self

from tollgraph.analysis.bill.report import Report
from tollgraph.profiles.profile import Profile


class NotebookReport(Report):
    # A slot, unlike a private attribute, takes no part in equality, copies or pickles.
    __slots__ = ("_profile",)

    @classmethod
    def of(cls, report: Report, profile: Profile) -> Self:
        shown = cls.model_construct(**dict(report))
        object.__setattr__(shown, "_profile", profile)
        return shown

    def _repr_html_(self) -> str | None:
        """The frame has no origin, so the page cannot reach the notebook or its kernel."""
        from tollgraph.analysis.page.contents import build_page
        from tollgraph.reports.html.page import to_html

        profile = getattr(self, "_profile", None)
        if profile is None or not self.totals.requests:
            return None
        return (
            '<iframe title="tollgraph report" sandbox="allow-scripts allow-popups allow-popups-to-escape-sandbox" '
            f'style="width:100%;height:820px;border:0" srcdoc="{html.escape(to_html(build_page(profile, self)))}">'
            "</iframe>"
        )
