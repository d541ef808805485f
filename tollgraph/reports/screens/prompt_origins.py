"""The lines of `tollgraph report` about what prompts are made of."""

from tollgraph.analysis.content.results import Growth, HandoffLoss, StateFlow
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.results import Period
from tollgraph.reports.document import Document, Labelled
from tollgraph.reports.numbers import count, money, percent
from tollgraph.reports.phrases import edge_name

_LINES = 3
_KEYS = 5
_STEPS = 6
# Rereading less than this share of an agent's input is not worth a line.
_NOTABLE_SHARE = 0.05


def _cost(usd: float | None, tokens: float, period: Period | None) -> str:
    if usd is None:
        return f"~{count(tokens)} tokens"
    monthly = period.monthly(usd) if period else None
    return f"~{money(monthly)} a month" if monthly else f"~{money(usd)}"


def _some(items: list[str], limit: int, joiner: str = ", ") -> str:
    shown = joiner.join(items[:limit])
    return f"{shown} and {len(items) - limit:,} more" if len(items) > limit else shown


def _loss(loss: HandoffLoss) -> str:
    parts = []
    if loss.requests_truncated:
        seen = counted(loss.requests_seen, "request")
        parts.append(f"cut short in {loss.requests_truncated:,} of {seen}, {percent(loss.survival)} arrives")
    if keys := loss.dropped_keys:
        parts.append(f"a subgraph drops the {'keys' if len(keys) > 1 else 'key'} {_some(keys, _KEYS)}")
    return f"{edge_name(loss.caller, loss.callee)}: {'; '.join(parts)}"


def _coverage(flow: StateFlow) -> list[str]:
    if not flow.measured_calls:
        return []
    measured = (
        f"origins measured in {flow.measured_calls:,} of {counted(flow.calls, 'call')}; costs are scaled up"
    )
    return [measured] if flow.measured_calls < flow.calls else []


def _mean_rise(path: Growth) -> float:
    return (path.steps[-1].input_tokens - path.steps[0].input_tokens) / (len(path.steps) - 1)


def flow_blocks(flow: StateFlow, period: Period | None) -> Document:
    rereads = [
        f"{state.reader} pays {_cost(state.cost_usd, state.tokens, period)} to reread {state.source}'s output "
        f"({percent(state.input_share)} of its input)"
        for state in flow.travelling
        if state.input_share >= _NOTABLE_SHARE
    ]
    grows = [
        f"{_some([f'{step.agent} {count(step.input_tokens)}' for step in path.steps], _STEPS, ' → ')}: "
        f"each step reads about {count(_mean_rise(path))} more tokens than the last, "
        "so the path's total input grows with the square of the depth"
        for path in flow.growth
        if path.quadratic
    ]
    lost = [_loss(loss) for loss in flow.losses if loss.requests_truncated or loss.dropped_keys]
    unused = [
        f"{output.agent}: {output.outputs_discarded:,} of {counted(output.outputs_seen, 'long output')} in no later "
        f"{'prompt, tool call or answer' if output.answer_seen else 'prompt or tool call (answers were not seen)'}, "
        f"{_cost(output.output_cost_usd, output.output_tokens, period)} to write"
        for output in flow.discarded
    ]
    summarised = [
        f"{view.agent} sees another agent's words, not the user's, in {view.summary_only:,} of "
        f"{counted(view.runs, 'run')}"
        for view in flow.request_views
        if 2 * view.summary_only > view.runs
    ]
    unexplained = [
        edge_name(edge.caller, edge.callee)
        for edge in flow.unexplained
        if 2 * edge.without_reason > edge.handoffs
    ]
    entries = [
        ("Rereads", rereads[:_LINES]),
        ("Growth", grows[:1]),
        ("Lost", lost[:_LINES]),
        ("Unused", unused[:_LINES]),
        ("Request", summarised[:_LINES]),
        ("Reasons", [f"most handoffs give none on {_some(unexplained, _LINES)}"] if unexplained else []),
        ("Prompts", _coverage(flow)),
    ]
    return [Labelled(entries)]
