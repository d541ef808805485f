"""`tollgraph.load`: traces as typed results."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tollgraph.config.budgets import EVERY_REQUEST, Budget
from tollgraph.config.schema import load_config
from tollgraph.model.conventions import BASELINE_VARIANT, COSTLIEST, EXPERIMENTS_FOLDER
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.empty_message import why_empty
from tollgraph.profiles.filters import Filters, Moment, parse_moment
from tollgraph.profiles.loading import Location, open_profile
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.user_sql import Table, UserDatabase

# Each method imports its own feature, so that no command waits for the others'.
if TYPE_CHECKING:
    from tollgraph.analysis.baseline.compare import Comparison
    from tollgraph.analysis.bill.doctor import Checkup
    from tollgraph.analysis.bill.prices import Prices
    from tollgraph.analysis.bill.report import Report
    from tollgraph.analysis.bill.request import RequestDetail
    from tollgraph.analysis.breakeven.verdict import Breakeven
    from tollgraph.analysis.budgets.check import Check
    from tollgraph.analysis.budgets.drafting import Draft
    from tollgraph.analysis.history.diff import Diff
    from tollgraph.analysis.history.retrace import Proposal, Review
    from tollgraph.analysis.history.snapshot import Snapshot
    from tollgraph.analysis.invoices.results import Reconciliation
    from tollgraph.analysis.page.contents import Experiments, Page
    from tollgraph.analysis.page.stacks import Stack
    from tollgraph.analysis.savings.advice import Advice
    from tollgraph.analysis.savings.whatif import WhatIf


class Traces:
    """The traces as they were when loaded. Each command calls the method of its name. Threads may share it."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        self._user_database = UserDatabase(profile)

    def report(self, by: str | Sequence[str] | None = None) -> Report:
        """`by` is a key of `--by`, or several. A notebook shows the report as the HTML page."""
        from tollgraph.analysis.bill.report import build_report
        from tollgraph.reports.html.notebook import NotebookReport

        return NotebookReport.of(build_report(self._profile, by), self._page)

    def request(self, which: str = COSTLIEST) -> RequestDetail:
        """`which` is the start of a request id or trace id, "costliest" or "typical"."""
        from tollgraph.analysis.bill.request import request_detail

        return request_detail(self._profile, which)

    def prices(self) -> Prices:
        from tollgraph.analysis.bill.prices import resolved_prices

        return resolved_prices(self._profile)

    def doctor(self) -> Checkup:
        from tollgraph.analysis.bill.doctor import check_up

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
        from tollgraph.analysis.baseline.compare import compare

        named = [variants] if isinstance(variants, str) else variants
        return compare(self._profile, baseline, named, results, routers=routers, keep_unfair=keep_unfair)

    def breakeven(self, baseline: str = BASELINE_VARIANT, **assumed: float | None) -> Breakeven:
        """`assumed` may have w, theta, q, kappa and r."""
        from tollgraph.analysis.breakeven.verdict import breakeven

        return breakeven(self._profile, baseline, **assumed)

    def whatif(self, **changes: Any) -> WhatIf:
        """The command's options as keywords: `drop=["triage"], cap_payload={"supervisor:drafter": 1000}`."""
        from tollgraph.analysis.savings.whatif import what_if

        return what_if(self._profile, **changes)

    def advise(self) -> Advice:
        from tollgraph.analysis.savings.advice import advise

        return advise(self._profile)

    def check(self) -> Check:
        """Raises TollgraphError if a trace file is damaged, since the lost part might breach a budget."""
        from tollgraph.analysis.budgets.check import check_budgets

        self._refuse_damage()
        return check_budgets(self._profile)

    def reconcile(
        self,
        *invoices: Location,
        pull: Sequence[str] = (),
        url: str | None = None,
        timezone: str | None = None,
    ) -> Reconciliation:
        """`invoices` are files. `pull` names the providers whose reports to fetch, as `--from` does."""
        from tollgraph.analysis.invoices.reconcile import reconcile

        return reconcile(self._profile, invoices, [pull] if isinstance(pull, str) else pull, url, timezone)

    def snapshot(self) -> Snapshot:
        """Write it with `.save(path)`."""
        from tollgraph.analysis.history.snapshot import take_snapshot

        return take_snapshot(self._profile)

    def diff(self, old: Location | None = None, new: Location | None = None) -> Diff:
        """Each side is a snapshot file, a release, a variant or a period.

        With no `new`, it is these traces. With neither, the period from `since` is compared with as long
        before it; by default that is the last week of traces.
        """
        from tollgraph.analysis.history.diff_arguments import diff_named, diff_periods

        if old is not None:
            return diff_named(self._profile, str(old), None if new is None else str(new))
        if new is not None:
            raise TollgraphError(f"There is nothing to compare {new} with. Name both sides: diff(old, new)")
        return diff_periods(self._profile)

    def sql(self, text: str) -> list[dict[str, Any]]:
        """Tables that you create last between calls, and change no other method's answer."""
        names, rows = self._user_database.query(text)
        return [dict(zip(names, row, strict=True)) for row in rows]

    def _refuse_damage(self) -> None:
        if damage := self._profile.damage:
            raise TollgraphError(
                f"{damage}\nBudgets are judged only on whole files. Repair or remove that one."
            )

    def _page(self, report: Report, earlier: Snapshot | None = None) -> Page:
        from tollgraph.analysis.page.contents import build_page

        return build_page(self._profile, report, earlier, self._experiments())

    def _experiments(self) -> Experiments | None:
        if not any(store.folder.names(EXPERIMENTS_FOLDER) for store in self._profile.stores):
            return None
        from tollgraph.experiments.records import recorded

        return recorded(self._profile)


class InternalTraces(Traces):
    """Adds what only the commands, the live page and the pytest fixture ask. None of it is public."""

    page = Traces._page

    def __init__(self, profile: Profile) -> None:
        super().__init__(profile)
        self.warnings = profile.warnings  # about reading the files
        self.has_spans = bool(profile.files)
        self.require_requests = profile.require_requests

    def brief_report(self, by: Sequence[str] = ()) -> Report:
        """Only for the report's screen without --all."""
        from tollgraph.analysis.bill.report import build_report

        return build_report(self._profile, by, details=False)

    def page_sources(self) -> object:
        """Under one config, traces for which this is equal have the same page."""
        from tollgraph.analysis.page.sources import sources

        return sources(self._profile), self._experiments()

    def why_empty(self) -> str:
        return why_empty(self._profile)

    def price_notes(self) -> list[str]:
        from tollgraph.analysis.gaps import subscriptions

        return [str(gap) for gap in subscriptions(self._profile)]

    def gaps(self) -> list[str]:
        from tollgraph.analysis.gaps import gaps

        return [str(gap) for gap in gaps(self._profile)]

    def stacks(self) -> list[Stack]:
        from tollgraph.analysis.page.stacks import stacks

        return stacks(self._profile)

    def doctor_with_probe(self) -> Checkup:
        from tollgraph.analysis.bill.doctor import check_up

        return check_up(self._profile, probe=True)

    def draft(self, headroom: float) -> Draft:
        from tollgraph.analysis.budgets.drafting import draft

        self.require_requests()
        return draft(self._profile, headroom)

    def propose(self, known: Sequence[str] = ()) -> Proposal:
        from tollgraph.analysis.history.retrace import propose

        return propose(self._profile, known)

    def review(self, now: Snapshot, before: Snapshot | None, label: str | None) -> Review:
        from tollgraph.analysis.history.retrace import review

        if self._profile.config.budgets:
            self._refuse_damage()
        return review(self._profile, now, before, label)

    def sql_table(self, text: str) -> Table:
        """Unlike `sql`, it keeps columns of the same name, and the names of an empty result."""
        return self._user_database.query(text)

    def check_request(self, request_class: str | None, budgets: Mapping[str, Budget]) -> Check:
        """With no `budgets`: the config's for its class, for the edges that it used, and for every request."""
        from tollgraph.analysis.budgets.check import check_budgets
        from tollgraph.analysis.budgets.metrics import scopes_seen

        if not budgets:
            classes, edges = scopes_seen(self._profile)
            scopes = {EVERY_REQUEST, request_class, *classes, *edges}
            budgets = {scope: b for scope, b in self._profile.config.budgets.items() if scope in scopes}
        return check_budgets(self._profile, budgets)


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
