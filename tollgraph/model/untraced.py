"""Agent frameworks that tollgraph has no hooks for, and the way to trace each."""

import sys
from typing import NamedTuple

_MARK = "put @tollgraph.agent around {}, and tollgraph.request() around each request"


class Untraced(NamedTuple):
    module: str  # one that only this framework has, and that is loaded once an app uses it
    way: str


# By distribution.
UNTRACED = {
    "ag2": Untraced("ag2.agent", _MARK.format("each agent's work")),
    "autogen-agentchat": Untraced(
        "autogen_agentchat.agents",
        "set a global OpenTelemetry TracerProvider, so that its own spans name the agents, "
        "and put tollgraph.request() around each run",
    ),
    "camel-ai": Untraced("camel.agents", _MARK.format("each ChatAgent.step")),
    "dspy": Untraced("dspy.predict", _MARK.format("each module's forward")),
    "haystack-ai": Untraced("haystack.core.pipeline", _MARK.format("each agent's or generator's run")),
    "semantic-kernel": Untraced("semantic_kernel.kernel", _MARK.format("each agent's work")),
}


def imported_untraced() -> str | None:
    return next((name for name, framework in UNTRACED.items() if framework.module in sys.modules), None)
