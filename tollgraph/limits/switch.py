"""Switches contracts and caps on, from tollgraph.toml and from code. It loads only if the user has one."""

import threading
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from tollgraph.config.budgets import EVERY_REQUEST
from tollgraph.config.caps import Cap
from tollgraph.config.schema import Config, parse_config
from tollgraph.config.source import FILE_NAME, find_config, read_toml
from tollgraph.limits.caps import Caps
from tollgraph.limits.contracts import Contracts, Terms
from tollgraph.limits.edges import arrivals
from tollgraph.model.edge import Edge
from tollgraph.model.errors import TollgraphError
from tollgraph.tracer.guard import contained, logger
from tollgraph.tracer.observers import observers

_PRICING = ("models", "aliases", "discount")

_lock = threading.RLock()
_contracts, _caps = Contracts(), Caps()
# Each source's contracts by edge, and caps by class. Those of both sources apply.
_in_code: tuple[dict[str, Terms], dict[str, Cap]] = {}, {}
_in_config: tuple[dict[str, Terms], dict[str, Cap]] = {}, {}


def _parsed(settings: dict[str, Any], origin: str, otherwise: str) -> Config:
    """A mistake is logged and never raised: the app did not ask to fail on one."""
    try:
        return parse_config(settings, origin)
    except TollgraphError as error:
        logger.warning("tollgraph: %s\n%s", error, otherwise)
        return Config()


def pricing_config() -> Config:
    try:
        settings = read_toml(path) if (path := find_config()) else {}
    except TollgraphError:
        settings = {}  # `instrument` has said why
    wanted = {key: value for key, value in settings.items() if key.lower() in _PRICING}
    return _parsed(
        wanted, FILE_NAME, "Contracts, caps and metrics use the catalogue's prices and no aliases."
    )


def _apply() -> None:
    by_edge, by_class = defaultdict(list), defaultdict(list)
    for contracts, caps in (_in_config, _in_code):
        for terms in contracts.values():
            by_edge[Edge(terms.caller, terms.callee)].append(terms)
        for name, limits in caps.items():
            by_class[name].append(limits)
    if by_edge or by_class:
        config = pricing_config()
        arrivals.aliases = config.aliases.agents
        has_tiers = any(terms.contract.tiers is not None for each in by_edge.values() for terms in each)
        has_dollars = any(limits.cost_usd is not None for each in by_class.values() for limits in each)
        meter = None
        if has_tiers or has_dollars:
            from tollgraph.limits.metering import Meter

            meter = Meter(config)
        _contracts.meter, _caps.meter = meter, meter if has_dollars else None
    _contracts.by_edge, _caps.by_class = dict(by_edge), dict(by_class)
    needs = ((arrivals, by_edge or by_class), (_contracts, by_edge), (_caps, by_class))
    wanted = [observer for observer, limits in needs if limits]
    observers[:] = [*(other for other in observers if other not in (arrivals, _contracts, _caps)), *wanted]


def configure(settings: dict[str, Any]) -> None:
    """Take these contracts and caps as the config's. A mistake in one section leaves the other on."""
    global _in_config
    with _lock, contained("reading contracts and caps"):
        contracts, caps = (
            _parsed({name: settings.get(name, {})}, FILE_NAME, f"The app carries on without its [{name}].")
            for name in ("contracts", "caps")
        )
        _in_config = {edge: Terms(edge, terms) for edge, terms in contracts.contracts.items()}, caps.caps
        _apply()


def contract(
    edge: str,
    *,
    sends: Any = None,
    returns: Any = None,
    required_keys: Sequence[str] | None = None,
    max_payload_bytes: int | None = None,
    max_input_tokens: int | None = None,
    max_output_tokens: int | None = None,
    max_rounds: int | None = None,
    tiers: Sequence[str] | None = None,
    enforce: bool = False,
) -> None:
    """Declare the contract of "caller -> callee". `sends` and `returns` are Pydantic models or JSON Schemas.

    A violation is recorded on the callee's span. With `enforce`, it also raises `ContractViolation`.
    """
    table = {name: value for name, value in locals().items() if name != "edge"}
    with _lock, contained("declaring a contract"):
        models = {
            term: shape
            for term, shape in (("sends", sends), ("returns", returns))
            if isinstance(shape, type) and hasattr(shape, "model_validate")
        }
        table |= {term: {} for term in models}
        parsed = _parsed({"contracts": {edge: table}}, "tollgraph.contract()", "It is ignored.")
        _in_code[0].update({name: Terms(name, terms, models) for name, terms in parsed.contracts.items()})
        _apply()


def cap(
    request_class: str = EVERY_REQUEST,
    *,
    cost_usd: float | None = None,
    calls: int | None = None,
    rounds: int | None = None,
    repeats: int | None = None,
    enforce: bool = False,
) -> None:
    """Cap what each request of a class, or of any class, spends in this process.

    A request that has reached a cap and wants more logs a warning. With `enforce`, it gets `CapExceeded`.
    """
    table = {"cost_usd": cost_usd, "calls": calls, "rounds": rounds, "repeats": repeats, "enforce": enforce}
    with _lock, contained("declaring a cap"):
        _in_code[1].update(
            _parsed({"caps": {request_class: table}}, "tollgraph.cap()", "It is ignored.").caps
        )
        _apply()
