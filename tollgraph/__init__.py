"""tollgraph: what each handoff between LLM agents costs.

Names load on first use, so that a traced app pays only for the recording side.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tollgraph.api import Traces as Traces
    from tollgraph.api import load as load
    from tollgraph.experiments.judges import contains as contains
    from tollgraph.experiments.judges import exact_match as exact_match
    from tollgraph.experiments.model_judge import model_judge as model_judge
    from tollgraph.experiments.optimize import optimize as optimize
    from tollgraph.experiments.single import single_agent as single_agent
    from tollgraph.experiments.single import single_call as single_call
    from tollgraph.experiments.trying import try_change as try_change
    from tollgraph.experiments.variants import run_variants as run_variants
    from tollgraph.exporters.destinations import flush as flush
    from tollgraph.instrumentations.registry import instrument as instrument
    from tollgraph.instrumentations.registry import uninstrument as uninstrument
    from tollgraph.limits.errors import CapExceeded as CapExceeded
    from tollgraph.limits.errors import ContractViolation as ContractViolation
    from tollgraph.limits.switch import cap as cap
    from tollgraph.limits.switch import contract as contract
    from tollgraph.model.errors import TollgraphError as TollgraphError
    from tollgraph.tracer.propagation import extract as extract
    from tollgraph.tracer.propagation import inject as inject
    from tollgraph.tracer.public import agent as agent
    from tollgraph.tracer.public import handoff as handoff
    from tollgraph.tracer.public import model_call as model_call
    from tollgraph.tracer.public import request as request
    from tollgraph.tracer.public import tool as tool

_MODULES = {
    "api": ["Traces", "load"],
    "model.errors": ["TollgraphError"],
    "experiments.judges": ["contains", "exact_match"],
    "experiments.variants": ["run_variants"],
    "experiments.model_judge": ["model_judge"],
    "experiments.optimize": ["optimize"],
    "experiments.single": ["single_agent", "single_call"],
    "experiments.trying": ["try_change"],
    "exporters.destinations": ["flush"],
    "instrumentations.registry": ["instrument", "uninstrument"],
    "limits.switch": ["cap", "contract"],
    "tracer.propagation": ["extract", "inject"],
    "tracer.public": ["agent", "handoff", "model_call", "request", "tool"],
    "limits.errors": ["CapExceeded", "ContractViolation"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
_NEED_FULL_PACKAGE = {"Traces", "load", "optimize", "run_variants", "try_change"}
__all__ = sorted(_HOMES)


def _load(name: str) -> Any:
    if name in _NEED_FULL_PACKAGE:
        from tollgraph.model.errors import is_slim, needs_full_package

        # Fails when it is called and no sooner, since `import *` and tools such as freezegun read every name.
        def refuse(*args: Any, **kwargs: Any) -> None:
            raise needs_full_package(f"tollgraph.{name}")

        if is_slim():
            return type(name, (), {"__new__": refuse})
    return getattr(importlib.import_module(f"tollgraph.{_HOMES[name]}"), name)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tollgraph' has no attribute {name!r}")
    globals()[name] = value = _load(name)
    return value


def __dir__() -> list[str]:
    return __all__
