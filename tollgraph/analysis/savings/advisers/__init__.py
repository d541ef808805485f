"""One module for each kind of advice: what to change, what that risks, and the what-if that prices it.

To add a kind, add a module here with `remedies(evidence)`. Pricing, ranking and showing them is done for it.
"""

import importlib
import pkgutil
from collections.abc import Iterator

from tollgraph.analysis.savings.coding_agents import within_reach
from tollgraph.analysis.savings.remedy import Evidence, Remedy


def all_remedies(evidence: Evidence) -> Iterator[Remedy]:
    for module in pkgutil.iter_modules(__path__):
        for remedy in importlib.import_module(f"{__name__}.{module.name}").remedies(evidence):
            agent = evidence.agents.get(remedy.callee)
            if not (agent and agent.is_coding_agent):
                yield remedy
            elif usable := within_reach(remedy, agent):
                yield usable.model_copy(update={"can_try": False})
