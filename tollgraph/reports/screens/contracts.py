"""Contracts and their violations, as blocks of other screens."""

from collections.abc import Iterator, Sequence

from tollgraph.analysis.budgets.violations import ContractResult
from tollgraph.analysis.gaps import counted, first_few
from tollgraph.config.contracts import TERM_GAPS
from tollgraph.model.gaps import GAPS
from tollgraph.reports.document import Document, Labelled, Table
from tollgraph.reports.numbers import at_least, count, money_column, share_of
from tollgraph.reports.phrases import edge_name

_ROWS = 12
_NAMED = 4


def _violations(results: Sequence[ContractResult]) -> Table:
    every = [(result, violation) for result in results for violation in result.violations]
    shown = every[:_ROWS]
    costs = money_column([violation.loops_usd for _, violation in shown])
    rows = [
        [
            edge_name(result.caller, result.callee) if violation is result.violations[0] else "",
            violation.code or "",
            count(violation.handoffs),
            share_of(violation.handoffs, result.handoffs),
            count(violation.loops),
            at_least(cost, violation.is_floor, "≥"),
        ]
        for (result, violation), cost in zip(shown, costs, strict=True)
    ]
    if rest := len(every) - len(shown):
        rows.append([f"{rest:,} more", *[""] * 5])
    return Table(["Contract", "Broken", "Times", "", "Loops after", "Loop cost"], "llrrrr", rows)


def _named(results: Sequence[ContractResult]) -> list[str]:
    names = [edge_name(result.caller, result.callee) for result in results]
    return [first_few(names, _NAMED)] if names else []


def _unjudged(results: Sequence[ContractResult]) -> Iterator[str]:
    for result in results:
        for term, handoffs in result.unjudged.items():
            edge = edge_name(result.caller, result.callee)
            gap = GAPS[TERM_GAPS[term]]
            yield f"{term} in {counted(handoffs, 'handoff')} of {edge}: {gap.reason}. {gap.fix}"


def contract_blocks(results: Sequence[ContractResult]) -> Document:
    if not results:
        return []
    kept = [result for result in results if result.handoffs and not (result.broken or result.unjudged)]
    return [
        _violations(results),
        Labelled(
            [
                ("Contracts kept", _named(kept)),
                ("Never used", _named([result for result in results if not result.handoffs])),
                ("Not judged", list(_unjudged(results))[:_ROWS]),
            ]
        ),
    ]
