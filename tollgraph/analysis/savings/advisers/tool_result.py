"""A tool whose results are large, and are paid for again in every later call."""

from collections.abc import Iterator

from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.analysis.savings.tool_roles import gives_the_work
from tollgraph.model.changes import Changes
from tollgraph.model.rounding import to_digits
from tollgraph.profiles.engine import sql
from tollgraph.profiles.question import Row

LARGE_TOKENS = 2_000
_SMALLEST_CAP = 1_000
_FEWEST_RESULTS = 3
_MOST_TOOLS = 4
_ANY_LARGE = "SELECT max(tokens) >= $large FROM pieces WHERE kind = 'tool_result'"


def _is_there_to_be_read(evidence: Evidence, tool: Row) -> bool:
    """A model's answer or summary, a file to work on, or the one text that its agent exists to digest."""
    if tool["is_model_written"] or gives_the_work(tool["name"]) or tool["name"] in evidence.agents:
        return True
    offered = evidence.profile.value("SELECT count(*) FROM tool_offers WHERE agent = $agent", **tool)
    return bool(offered <= 1 and tool["reads"] < 1.2 and tool["results_per_run"] < 1.2)


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    if not evidence.sample.value(_ANY_LARGE, large=LARGE_TOKENS):
        return
    query = sql("analysis/savings/advisers/tool_result")
    for tool in evidence.sample.rows(query, large=LARGE_TOKENS, most=_MOST_TOOLS):
        name, agent = tool["name"], evidence.agents.get(tool["agent"])
        if not agent or tool["large_results"] < _FEWEST_RESULTS or _is_there_to_be_read(evidence, tool):
            continue
        cap = max(int(to_digits(tool["tokens"] / 4, 1)), _SMALLEST_CAP)
        size = to_digits(tool["tokens"], 2)
        reads = "once" if tool["reads"] < 1.05 else f"{tool['reads']:.2g} times"
        if tool["is_handed_on"]:
            reads += " by each agent that gets it"
        yield Remedy.to(
            [agent],
            kind="tool_result",
            title=f"Return less from {name}",
            evidence=f"Its results have about {size:,.0f} tokens, and each is read {reads}",
            request=tool["request"],
            change=f"Filter, rank or page what it returns, down to about {cap:,} tokens",
            place=tool["place"] or agent.place,
            risk="The part that matters may be left out, and asking again costs a call",
            changes=Changes(cap_tool_result={name: cap}),
        )
