"""`tollgraph.load`: traces as typed results."""

from collections.abc import Sequence
from typing import Any

from tollgraph.analysis.baseline.compare import Comparison, compare
from tollgraph.analysis.bill.doctor import Checkup, check_up
from tollgraph.analysis.bill.prices import Prices, resolved_prices
from tollgraph.analysis.bill.report import Report, build_report
from tollgraph.analysis.bill.request import COSTLIEST, RequestDetail, request_detail
from tollgraph.analysis.breakeven.verdict import Breakeven, breakeven
from tollgraph.analysis.budgets.check import Check, check_budgets
from tollgraph.analysis.history.diff import Diff
from tollgraph.analysis.history.diff_arguments import diff_named, diff_periods
from tollgraph.analysis.history.snapshot import Snapshot, take_snapshot
from tollgraph.analysis.savings.advice import Advice, advise
from tollgraph.analysis.savings.whatif import WhatIf, what_if
from tollgraph.config.schema import load_config
from tollgraph.model.conventions import BASELINE_VARIANT
from tollgraph.profiles.filters import Filters, Moment, parse_moment
from tollgraph.profiles.loading import Location, open_profile
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.user_sql import query
from tollgraph.reports.html.notebook import NotebookReport


class Traces:
    """The traces as they were when loaded. Each method answers as the command of the same name does."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile

    def report(self, by: str | None = None) -> Report:
        """A notebook shows it as the HTML page."""
        return NotebookReport.of(build_report(self._profile, by), self._profile)

    def request(self, which: str = COSTLIEST) -> RequestDetail:
        """`which` is the start of a request id or trace id, "costliest" or "typical"."""
        return request_detail(self._profile, which)

    def prices(self) -> Prices:
        return resolved_prices(self._profile)

    def doctor(self) -> Checkup:
        return check_up(self._profile)

    def compare(
        self,
        baseline: str = BASELINE_VARIANT,
        variants: Sequence[str] = (),
        *,
        results: Location | None = None,
        routers: Sequence[str] = (),
        keep_unfair: bool = False,
    ) -> Comparison:
        named = [variants] if isinstance(variants, str) else variants
        return compare(self._profile, baseline, named, results, routers=routers, keep_unfair=keep_unfair)

    def breakeven(self, baseline: str = BASELINE_VARIANT, **assumed: float | None) -> Breakeven:
        """`assumed` may have w, theta, q, kappa and r."""
        return breakeven(self._profile, baseline, **assumed)

    def whatif(self, **changes: Any) -> WhatIf:
        """The command's options as keywords: `drop=["triage"], cap_payload={"supervisor:drafter": 1000}`."""
        return what_if(self._profile, **changes)

    def advise(self) -> Advice:
        return advise(self._profile)

    def check(self) -> Check:
        return check_budgets(self._profile)

    def snapshot(self) -> Snapshot:
        """Write it with `.save(path)`."""
        return take_snapshot(self._profile)

    def diff(self, old: Location | None = None, new: Location | None = None) -> Diff:
        """Each side is a snapshot file, a release, a variant or a period.

        With no `new`, it is these traces. With neither, their last week is compared with the one before.
        """
        if old is None:
            return diff_periods(self._profile, None)
        return diff_named(lambda: self._profile, str(old), None if new is None else str(new))

    def sql(self, text: str) -> list[dict[str, Any]]:
        names, rows = query(self._profile, text)
        return [dict(zip(names, row, strict=True)) for row in rows]


def load(
    *paths: Location,
    config: Location | None = None,
    since: Moment = None,
    until: Moment = None,
    request_class: str | None = None,
    service: str | None = None,
    variant: str | None = None,
    cluster: str | None = None,
) -> Traces:
    """Open stores or trace files; with no path, the default store. Raises TollgraphError on bad input."""
    filters = Filters(parse_moment(since), parse_moment(until), request_class, service, variant)
    return Traces(open_profile(paths, None, load_config(config), filters, cluster=cluster))
