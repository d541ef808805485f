"""An agent that makes the same tool call over and over, and gets the same result."""

from collections import defaultdict
from collections.abc import Iterator

from tollgraph.analysis.bill.runaways import runaways
from tollgraph.analysis.gaps import counted
from tollgraph.analysis.savings import settings
from tollgraph.analysis.savings.remedy import Evidence, Remedy
from tollgraph.model.changes import Changes

# One more try is how an agent gets past a passing fault.
_ALLOWED_TIMES = 2


def remedies(evidence: Evidence) -> Iterator[Remedy]:
    by_agent = defaultdict(list)
    for runaway in runaways(evidence.profile):
        if runaway.kind == "repeats" and runaway.agent in evidence.agents:
            by_agent[runaway.agent].append(runaway)
    for name, found in by_agent.items():
        agent, tool = evidence.agents[name], found[0].tool
        same = [runaway for runaway in found if runaway.tool == tool]
        most, requests = max(one.most_repeats or 0 for one in same), sum(one.requests for one in same)
        limit = settings.setting_for(agent, settings.TOOL_LOOP_LIMIT, tool or "")
        cap = f"tollgraph.cap(repeats={_ALLOWED_TIMES}, enforce=True)"
        yield Remedy.to(
            [agent],
            kind="runaway",
            title=f"Stop {agent.label} repeating {tool or 'a tool call'}",
            evidence=f"Up to {most:,} calls in a run have the same arguments and result, "
            f"in {counted(requests, 'request')}",
            request=found[0].request,
            change="Make the result say what to do next, and end the run if it repeats all the same",
            setting=f"{limit}, or {cap}" if limit else cap,
            risk="If it is polling, wait inside the tool instead: a limit would end it too soon",
            changes=Changes(cap_repeats={name: _ALLOWED_TIMES}),
        )
