"""Which tools `hide_tools` stands for."""

from tollgraph.model.changes import UNUSED_TOOLS
from tollgraph.model.errors import TollgraphError, did_you_mean
from tollgraph.profiles.question import Row


def hidden_tools(agent: str, given: str, offers: list[Row]) -> set[str]:
    """`offers` has the agent's rows of `tool_offers`."""
    if not offers:
        raise TollgraphError(f"The spans of {agent} list no tools, so there is none to hide.")
    times_called = {offer["name"]: offer["times_called"] for offer in offers}
    hidden = set()
    for name in given.split(","):
        if name == UNUSED_TOOLS:
            hidden |= {offer["name"] for offer in offers if offer["is_known"] and not offer["times_called"]}
        elif name not in times_called:
            hint = (
                did_you_mean(name, times_called) or " List its tools with: tollgraph sql 'FROM tool_offers'"
            )
            raise TollgraphError(f"{agent} is offered no tool {name}.{hint}")
        elif times_called[name]:
            raise TollgraphError(
                f"{agent} called {name} in these traces, and what it would do without it cannot be priced.\n"
                f"To hide the tools that it never calls: --hide-tools {agent}={UNUSED_TOOLS}"
            )
        else:
            hidden.add(name)
    return hidden
