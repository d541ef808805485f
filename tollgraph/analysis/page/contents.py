"""Everything that the shareable page shows. Each list is bounded, so the size does not grow with the store."""

from collections.abc import Sequence

from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.bill.report import BaselineFigures, Report, RequestClass, Scaled, Totals
from tollgraph.analysis.bill.runaways import Runaway
from tollgraph.analysis.breakeven.verdict import Breakeven, breakeven, estimated_breakevens
from tollgraph.analysis.budgets.violations import ContractResult
from tollgraph.analysis.cache.misses import CacheMiss, CacheUse
from tollgraph.analysis.content.paid_for import PaidFor
from tollgraph.analysis.content.results import Growth
from tollgraph.analysis.history.diff import Diff, diff
from tollgraph.analysis.history.snapshot import Snapshot, take_snapshot
from tollgraph.analysis.page.bill import Bill
from tollgraph.analysis.page.choice import Choice, choice
from tollgraph.analysis.page.distributions import Variation, variations
from tollgraph.analysis.page.growing_run import GrowingRun, growing_run
from tollgraph.analysis.page.stacks import Flame, flame
from tollgraph.analysis.page.timeline import Timeline, timeline
from tollgraph.analysis.page.trend import Trend, trend
from tollgraph.analysis.page.trimmed_graph import Outline, outline, sum_of
from tollgraph.analysis.results import Causes, Number, Period, Result
from tollgraph.analysis.savings.advice import Advice, Fix, fixes_for
from tollgraph.model.conventions import BASELINE_VARIANT, COSTLIEST, TYPICAL
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.profile import Profile

MOST_CLASSES = 8
MOST_MISSES = 6
MOST_RUNAWAYS = 5
MOST_WARNINGS = 20
_FROM_BILL = (
    "period",
    "totals",
    "monthly_cost_usd",
    "scaled",
    "baseline",
    "causes",
    "payload_is_bound",
    "requests_are_split",
    "paid_for",
    "cache",
)
_VARIANTS = """
    SELECT count(DISTINCT variant) AS variants, 2 * count(variant) > count(*) AS is_mostly_variants FROM requests
"""


class EdgeDetail(Variation):
    edge: EdgeFigures
    contract: ContractResult | None
    fixes: list[Fix]


class View(Result):
    """The page for all requests, or for one class."""

    name: str | None
    period: Period
    totals: Totals
    monthly_cost_usd: Number | None
    scaled: Scaled | None
    baseline: BaselineFigures
    causes: Causes
    payload_is_bound: bool
    requests_are_split: bool
    percentiles_are_approximate: bool
    paid_for: list[PaidFor]
    cache: CacheUse
    cache_misses: list[CacheMiss]
    folded_misses: int
    growing_run: GrowingRun | None
    runaways: list[Runaway]
    loops_are_inferred: bool
    advice: Advice
    outline: Outline
    edges: list[EdgeDetail]  # in the outline's order
    flame: Flame
    growth: list[Growth]
    timelines: list[Timeline]
    breakeven: Breakeven | None
    choice: Choice | None
    variants: int  # that the bill pools
    is_mostly_variants: bool  # so that which to ship matters more than their bill
    trend: Trend
    warnings: list[str]


class Experiments(Result):
    """What `try` and `optimize` concluded."""

    latest: Sequence[Result] = ()  # the records of experiments/records.py, the newest first
    earlier: int = 0
    warnings: Sequence[str] = ()


class Page(Result):
    filters: dict[str, str]
    views: list[View]  # all requests, then the costliest classes if there are several
    classes: list[RequestClass]
    folded_classes: int
    folded_cost_usd: float | None
    diff: Diff | None
    experiments: Experiments


class _Comparisons:
    """Most traces have no measured baseline, and then one estimate serves every view."""

    def __init__(self, whole: Profile) -> None:
        seen = (
            whole.value("SELECT list(DISTINCT variant) FILTER (variant IS NOT NULL) FROM any_requests") or ()
        )
        self.has_baselines, self._has_choice = BASELINE_VARIANT in seen, len(seen) > 1
        self._estimated = {} if self.has_baselines else estimated_breakevens(whole)

    def choice(self, profile: Profile) -> Choice | None:
        return choice(profile) if self._has_choice else None

    def breakeven(self, profile: Profile, request_class: str | None) -> Breakeven | None:
        try:
            return breakeven(profile) if self.has_baselines else self._estimated.get(request_class)
        except TollgraphError:  # no request is complete and priced
            return None


def _edges(profile: Profile, bill: Bill, edges: list[EdgeFigures], advice: Advice) -> list[EdgeDetail]:
    def concerns(fix: Fix, edge: EdgeFigures) -> bool:
        return fix.caller == edge.caller and edge.callee in (fix.branches or [fix.callee])

    contracts = {(result.caller, result.callee): result for result in bill.contracts}
    return [
        EdgeDetail(
            **dict(variation),
            edge=edge,
            contract=contracts.get((edge.caller, edge.callee)),
            fixes=[fix for fix in advice.fixes if concerns(fix, edge)],
        )
        for edge, variation in zip(edges, variations(profile, edges), strict=True)
    ]


def _view(
    profile: Profile, bill: Bill, name: str | None, comparisons: _Comparisons, doubts: Sequence[str] = ()
) -> View:
    assert bill.period is not None
    drawn, advice = outline(bill), fixes_for(profile, lambda: bill.discarded)
    misses = [miss for miss in bill.cache_misses if miss.reason != "first_use"]
    even = None if bill.requests_are_split else comparisons.breakeven(profile, name)
    about_even = [text for text in even.warnings if text != even.pooling] if even else []
    warnings = list(dict.fromkeys([*bill.warnings, *about_even, *doubts]))
    if more := len(warnings[MOST_WARNINGS:]):
        warnings[MOST_WARNINGS:] = [f"`tollgraph report` lists {more:,} more."]
    return View(
        **{field: getattr(bill, field) for field in _FROM_BILL},
        **profile.row(_VARIANTS),
        name=name,
        percentiles_are_approximate=profile.has_binned_percentiles,
        cache_misses=misses[:MOST_MISSES],
        folded_misses=len(misses[MOST_MISSES:]),
        growing_run=growing_run(profile),
        runaways=bill.runaways[:MOST_RUNAWAYS],
        loops_are_inferred=any(edge.loops > edge.clarifications for edge in bill.edges),
        advice=advice,
        outline=drawn,
        edges=_edges(profile, bill, drawn.edges, advice),
        flame=flame(profile, drawn.measure),
        growth=bill.growth,
        timelines=[timeline(profile, kind) for kind in (TYPICAL, COSTLIEST)],
        breakeven=even,
        choice=comparisons.choice(profile),
        trend=trend(profile, bill.period),
        warnings=warnings,
    )


def build_page(
    profile: Profile, report: Report, snapshot: Snapshot | None = None, experiments: Experiments | None = None
) -> Page:
    """`report` is the profile's own. With a `snapshot`, the page says what changed since."""
    profile.require_requests()
    change = diff(snapshot, take_snapshot(profile)) if snapshot else None
    classes, rest = report.classes[:MOST_CLASSES], report.classes[MOST_CLASSES:]
    experiments = experiments or Experiments()
    comparisons = _Comparisons(profile)
    views = [_view(profile, Bill.of(report), None, comparisons, experiments.warnings)]
    for request_class in classes if len(classes) > 1 else ():
        narrowed = profile.narrowed(request_class=request_class.name)
        bill = Bill.of_class(narrowed, request_class, has_baselines=comparisons.has_baselines)
        views.append(_view(narrowed, bill, request_class.name, comparisons))
    return Page(
        filters={
            key.removeprefix("request_"): value
            for key, value in vars(profile.filters).items()
            if isinstance(value, str)
        },
        views=views,
        classes=classes,
        folded_classes=len(rest),
        folded_cost_usd=sum_of(rest, "cost"),
        diff=change,
        experiments=experiments,
    )
