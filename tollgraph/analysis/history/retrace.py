"""The quarterly review: what the graph costs now, what changed, and what is to be decided."""

from collections.abc import Collection
from typing import Literal

from tollgraph.analysis.bill.report import Report, build_report
from tollgraph.analysis.budgets.check import Check, check_budgets
from tollgraph.analysis.history.diff import Diff, diff
from tollgraph.analysis.history.snapshot import Snapshot
from tollgraph.analysis.results import Number, Result, Versioned
from tollgraph.analysis.savings.advice import Advice, advise
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile


class Representative(Result):
    role: Literal["simplest", "typical", "most complex"]
    request_class: str
    requests: int
    calls_per_request: Number
    tasks: list[str]  # task ids, else request ids, of the requests nearest the class's median cost


class Proposal(Versioned):
    classes: list[Representative]


class Review(Versioned):
    report: Report
    diff: Diff | None
    check: Check | None  # None if there are no budgets
    advice: Advice


def propose(profile: Profile, known: Collection[str] = ()) -> Proposal:
    """The classes with the fewest and the most calls per request, and the busiest of the rest.

    Tasks and requests whose input is `known` are preferred.
    """
    profile.require_requests()
    rows = profile.rows(sql("analysis/history/typical_tasks"), known=list(known))
    chosen = {"typical": rows[0]} if len(rows) == 1 else {}
    if len(rows) > 1:
        typical = {"typical": max(rows[1:-1], key=lambda row: row["requests"])} if len(rows) > 2 else {}
        chosen = {"simplest": rows[0], **typical, "most complex": rows[-1]}
    return Proposal(
        classes=[
            Representative.model_validate(row | {"role": role, "tasks": list(dict.fromkeys(row["tasks"]))})
            for role, row in chosen.items()
        ]
    )


def review(profile: Profile, now: Snapshot, before: Snapshot | None, label: str | None = None) -> Review:
    budgets = profile.config.budgets
    # A few tasks run again say nothing about a period's total.
    limits_requests = any(any(budget.limits()) for budget in budgets.values())
    return Review(
        report=build_report(profile),
        diff=diff(before, now, label) if before else None,
        check=check_budgets(profile, budgets) if limits_requests else None,
        advice=advise(profile),
    )
