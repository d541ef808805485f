"""What an adviser is given, and what it gives back."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.content.results import StateFlow
from tollgraph.analysis.results import Result
from tollgraph.model.changes import Changes
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question


class Remedy(Result):
    kind: str  # its adviser's name
    title: str
    caller: str
    callee: str
    evidence: str
    request: str  # one to look at
    change: str
    risk: str
    changes: Changes  # the what-if that prices it

    @classmethod
    def of(cls, finding: Finding, **fields: Any) -> Self:
        """With the finding's kind, edge, evidence and request, unless others are given."""
        return cls(**dict(finding) | fields)


@dataclass(frozen=True)
class Evidence:
    profile: Profile
    sample: Question  # the Forecaster's: beside the profile's views, it has the tables of forecast_base.sql
    edges: list[EdgeFigures]  # the costliest first
    findings: list[Finding]
    flow: StateFlow

    def found(self, kind: str) -> Iterator[tuple[Finding, EdgeFigures]]:
        """The findings of one kind, each with its edge. Calls outside any agent have no handoff to change."""
        by_ends = {(edge.caller, edge.callee): edge for edge in self.edges}
        for finding in self.findings:
            if finding.kind == kind and (edge := by_ends[finding.caller, finding.callee]).handoffs:
                yield finding, edge
