"""For each kind of waste: what to change, what that risks, and the what-if that prices it."""

from collections.abc import Iterator, Sequence
from typing import Any

from tollgraph.analysis.bill.findings import Finding
from tollgraph.analysis.bill.graph import EdgeFigures
from tollgraph.analysis.content.results import DiscardedOutput, StateFlow
from tollgraph.analysis.results import Result
from tollgraph.analysis.savings.changes import Changes
from tollgraph.profiles.engine import sql
from tollgraph.profiles.profile import Profile

# Providers do not cache a shorter prefix.
CACHEABLE_TOKENS = 1_024
# The share of an agent's measured outputs that nothing may read before dropping it is advised.
DISCARDED_SHARE = 0.9
FEWEST_OUTPUTS = 10
_MOST_CACHES = 4


class Remedy(Result):
    kind: str  # a cause, "cache" or "discarded"
    title: str
    caller: str
    callee: str
    evidence: str
    request: str  # one to look at
    change: str
    risk: str
    changes: Changes  # the what-if that prices it


def _escalation(profile: Profile, edge: EdgeFigures, finding: Finding) -> dict[str, Any] | None:
    if finding.by_design:
        return None
    has_outcomes = profile.value("SELECT count(passed) FROM requests")
    return {
        "title": "Escalate half as often",
        "change": f"Tighten the test by which {edge.callee} escalates",
        "risk": "Answers may get worse: watch the pass rate"
        if has_outcomes
        else "Effect on quality unknown: no outcomes are recorded",
        "changes": Changes(remove_escalations={_key(edge): 0.5}),
    }


def _loops(_profile: Profile, edge: EdgeFigures, _finding: Finding) -> dict[str, Any]:
    changes = Changes(remove_loops={_key(edge): 1})
    if edge.clarifications == edge.loops:
        return {
            "title": f"Spare {edge.caller} and {edge.callee} their clarifications",
            "change": "Send what is needed the first time, and hold this edge to a contract",
            "risk": "The first handoff grows",
            "changes": changes,
        }
    return {
        "title": f"Hand to {edge.callee} once, if it can be done",
        "change": "If the repeats supply what was missing, send it the first time and add a contract",
        "risk": 'If they are subtasks or reviews, this saves nothing: declare purpose="subtask"',
        "changes": changes,
    }


def _retries(_profile: Profile, edge: EdgeFigures, finding: Finding) -> dict[str, Any] | None:
    if not finding.cost_usd:
        return None
    return {
        "title": f"Stop {edge.callee} failing",
        "change": "Find why billed attempts fail: a token limit, a schema or a timeout",
        "risk": "Some failures are the provider's, and will stay",
        "changes": Changes(remove_retries={_key(edge): 1}),
    }


def _payload(profile: Profile, edge: EdgeFigures, _finding: Finding) -> dict[str, Any]:
    cap = int(float(f"{profile.value(sql('analysis/savings/needed_input'), edge.caller, edge.callee):.2g}"))
    return {
        "title": f"Send {edge.callee} less",
        "evidence": f"{edge.first_input_tokens or 0:,.0f} tokens in, {edge.payload_growth:.1f}× the entry size",
        "change": f"Pass only the request and the results that {edge.caller} was given; cap at {cap:,} tokens",
        "risk": f"{edge.callee} may miss a detail",
        "changes": Changes(cap_payload={_key(edge): cap}),
    }


def _fan_out(profile: Profile, edge: EdgeFigures, finding: Finding) -> dict[str, Any] | None:
    seen = profile.row(sql("analysis/savings/parallel_branches"), finding.caller)
    if (seen["together"] or 0) < 2:
        return None  # steps that follow one another are a pipeline, and each may need the last
    return {
        "title": "Fan out only as far as needed",
        "change": f"Choose among {', '.join(seen['agents'])} per request; priced as if half are skipped",
        "risk": "A request that needs them all gets part of an answer",
        "changes": Changes(
            cap_fan_out={finding.caller: round(max(seen["fan_out"] - seen["together"] / 2, 1), 1)}
        ),
    }


def _context(_profile: Profile, edge: EdgeFigures, _finding: Finding) -> dict[str, Any]:
    return {
        "title": f"Cache {edge.callee}'s history",
        "change": "Only append to its messages, and mark the last one for caching",
        "risk": "Cache writes cost more than plain input, so short runs lose",
        "changes": Changes(cache_history=[edge.callee]),
    }


def _key(edge: EdgeFigures) -> str:
    return f"{edge.caller}:{edge.callee}"


_BY_KIND = {
    "escalation": _escalation,
    "loops": _loops,
    "retries": _retries,
    "payload": _payload,
    "fan_out": _fan_out,
    "context": _context,
}


def _caches(profile: Profile) -> Iterator[Remedy]:
    for row in profile.rows(sql("analysis/savings/uncached_prefixes"), CACHEABLE_TOKENS, _MOST_CACHES):
        yield Remedy(
            **row,
            kind="cache",
            title=f"Cache {row['callee']}'s prompt",
            evidence=f"~{row['tokens']:,.0f} tokens of system prompt and tools are the same from call to call, "
            f"and {row['hit_rate']:.0%} of its input is read from cache",
            change="Put the fixed part first, and mark it for caching where the provider asks for that",
            risk="Cache writes cost more than plain input, so it loses if traffic thins",
            changes=Changes(cache_prefix={row["callee"]: None}),
        )


def goes_unread(output: DiscardedOutput) -> bool:
    least = max(FEWEST_OUTPUTS, DISCARDED_SHARE * output.outputs_seen)
    return output.answer_seen and output.outputs_discarded >= least


def _discarded(profile: Profile, edges: Sequence[EdgeFigures], flow: StateFlow) -> Iterator[Remedy]:
    for output in flow.discarded:
        known = profile.config.agents.get(output.agent)
        is_leaf = all(edge.caller != output.agent or not edge.delegations for edge in edges)
        if goes_unread(output) and is_leaf and not (known and (known.required or known.auxiliary)):
            yield Remedy(
                kind="discarded",
                title=f"Try doing without {output.agent}",
                caller=next(edge.caller for edge in edges if edge.callee == output.agent),
                callee=output.agent,
                evidence=f"{output.outputs_discarded:,} of {output.outputs_seen:,} outputs are in no later "
                "prompt, tool call or answer",
                request=output.example_request,
                change="Drop it, or mark it as required in the config",
                risk="Code that is not traced may read its output",
                changes=Changes(drop=[output.agent]),
            )


def remedies(
    profile: Profile, found: Sequence[Finding], edges: Sequence[EdgeFigures], flow: StateFlow
) -> Iterator[Remedy]:
    by_name = {(edge.caller, edge.callee): edge for edge in edges}
    for finding in found:
        edge = by_name[finding.caller, finding.callee]
        if edge.handoffs and (remedy := _BY_KIND[finding.kind](profile, edge, finding)):
            yield Remedy(
                **{
                    name: getattr(finding, name)
                    for name in ("kind", "caller", "callee", "evidence", "request")
                }
                | remedy
            )
    yield from _caches(profile)
    yield from _discarded(profile, edges, flow)
