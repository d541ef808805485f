"""Each edge's contract, how often it was broken, and what followed."""

import json
from collections import defaultdict
from typing import Any

from tollgraph.analysis.results import Result
from tollgraph.config.schema import Config
from tollgraph.model.edge import Edge
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile
from tollgraph.profiles.question import Question


class Violation(Result):
    """A handoff can break several terms, so an edge's violations overlap."""

    code: str | None  # None for all of an edge's codes together
    handoffs: int
    requests: int
    cost_usd: float | None  # of those handoffs' own calls
    loops: int  # between the same two agents, from each request's first violation on
    loops_usd: float | None  # what those loops and any retries cost
    is_floor: bool
    request: str  # one to look at


class ContractResult(Result):
    caller: str
    callee: str
    terms: dict[str, Any]  # empty where only the app's code has the contract
    enforce: bool
    handoffs: int
    broken: Violation | None
    violations: list[Violation]
    unjudged: dict[str, int]  # term → the handoffs whose spans say too little about it


def judge_handoffs(question: Question, config: Config) -> None:
    """Adds the table `contracted` to the question."""
    terms = [
        [*Edge.parse(edge), json.dumps(each.terms, default=str)] for edge, each in config.contracts.items()
    ]
    question.add_table("contract_term", ["caller", "callee", "terms"], terms)
    question.run(sql("analysis/budgets/violations"))


def _any_recorded(profile: Profile) -> bool:
    recorded = "EXISTS (FROM {} WHERE violating > 0)"
    return bool(profile.value(f"SELECT {recorded.format('handoff_sums')} OR {recorded.format('call_sums')}"))


def contract_results(profile: Profile) -> list[ContractResult]:
    """Every edge that has a contract or a recorded violation, the most often broken first."""
    contracts = {Edge.parse(edge): terms for edge, terms in profile.config.contracts.items()}
    if not contracts and not _any_recorded(profile):
        return []
    handoffs = dict.fromkeys(contracts, 0)
    unjudged: dict[Edge, dict[str, int]] = defaultdict(dict)
    found: dict[Edge, list[Violation]] = defaultdict(list)
    with profile.question() as question:
        judge_handoffs(question, profile.config)
        for caller, callee, count in question.tuples(
            "SELECT caller, callee, count(*) FROM contracted GROUP BY ALL"
        ):
            handoffs[Edge(caller, callee)] = count
        for caller, callee, term, count in question.tuples(
            "SELECT caller, callee, term, count(*) FROM contracted, unnest(unjudged) u(term) GROUP BY ALL ORDER BY term"
        ):
            unjudged[Edge(caller, callee)][term] = count
        for row in question.rows(sql("analysis/budgets/violation_costs")):
            found[Edge(row["caller"], row["callee"])].append(Violation(**row))
    results = [
        ContractResult(
            **edge._asdict(),
            terms=contracts[edge].terms if edge in contracts else {},
            enforce=edge in contracts and contracts[edge].enforce,
            handoffs=count,
            broken=next((violation for violation in found[edge] if violation.code is None), None),
            violations=[violation for violation in found[edge] if violation.code is not None],
            unjudged=unjudged[edge],
        )
        for edge, count in handoffs.items()
    ]
    return sorted(
        results, key=lambda row: (-row.broken.handoffs if row.broken else 0, row.caller, row.callee)
    )
