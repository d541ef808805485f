"""Each edge's contract, how often it was broken, and what followed."""

import json
from collections import defaultdict
from typing import Any

from tollgraph.analysis.results import Result
from tollgraph.profiles.engine import sql, text_table
from tollgraph.profiles.profile import Profile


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


def judge_handoffs(profile: Profile) -> None:
    """Fills the table `contracted`."""
    terms = [
        [*edge.split(" -> "), json.dumps(contract.terms, default=str)]
        for edge, contract in profile.config.contracts.items()
    ]
    text_table(profile.connection, "contract_term", ["caller", "callee", "terms"], terms)
    profile.connection.execute(sql("analysis/budgets/violations"))


def _any_recorded(profile: Profile) -> bool:
    recorded = "EXISTS (FROM {} WHERE violations IS NOT NULL)"
    return bool(profile.value(f"SELECT {recorded.format('handoffs')} OR {recorded.format('calls')}"))


def contract_results(profile: Profile) -> list[ContractResult]:
    """Every edge that has a contract or a recorded violation, the most often broken first."""
    contracts = {tuple(edge.split(" -> ")): terms for edge, terms in profile.config.contracts.items()}
    if not contracts and not _any_recorded(profile):
        return []
    judge_handoffs(profile)
    handoffs = dict.fromkeys(contracts, 0) | {
        (row["caller"], row["callee"]): row["handoffs"]
        for row in profile.rows("SELECT caller, callee, count(*) AS handoffs FROM contracted GROUP BY ALL")
    }
    unjudged: dict[tuple[str, ...], dict[str, int]] = defaultdict(dict)
    for row in profile.rows("""
        SELECT caller, callee, term, count(*) AS handoffs
        FROM (SELECT caller, callee, unnest(unjudged) AS term FROM contracted) GROUP BY ALL ORDER BY term
    """):
        unjudged[row["caller"], row["callee"]][row["term"]] = row["handoffs"]
    found: dict[tuple[str, ...], list[Violation]] = defaultdict(list)
    for row in profile.rows(sql("analysis/budgets/violation_costs")):
        found[row["caller"], row["callee"]].append(Violation(**row))
    results = [
        ContractResult(
            caller=edge[0],
            callee=edge[1],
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
