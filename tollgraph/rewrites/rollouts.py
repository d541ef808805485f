"""Gives each table under [rollouts] its share of live requests. It loads only if the config has one."""

import hashlib
import os
from collections.abc import Mapping
from typing import Any

from opentelemetry import trace

from tollgraph.config.rollout import Rollout
from tollgraph.config.schema import parse_config
from tollgraph.config.source import FILE_NAME
from tollgraph.model import conventions as names
from tollgraph.model.errors import TollgraphError
from tollgraph.rewrites import choice
from tollgraph.rewrites.plan import Plan
from tollgraph.tracer.guard import logger, warn_once
from tollgraph.tracer.observers import Observer
from tollgraph.tracer.remote import current_remote
from tollgraph.tracer.request import Request
from tollgraph.tracer.scope import Scope


class _LivePlan(Plan):
    def __init__(self, name: str, rollout: Rollout, aliases: Mapping[str, str]) -> None:
        super().__init__(rollout.changes, aliases=aliases)
        self._name = name

    def report(self, failure: str) -> None:
        logger.warning(
            "tollgraph: %s The rollout %s goes on without it, until this process restarts.",
            failure,
            self._name,
        )


class Rollouts(Observer):
    def __init__(self, tables: Mapping[str, Rollout], aliases: Mapping[str, str]) -> None:
        self.tables = tables
        self._plans: dict[str, Plan] = {}
        for name, rollout in tables.items():
            try:
                if rollout.share:
                    self._plans[name] = _LivePlan(name, rollout, aliases)
            except TollgraphError as error:
                logger.warning("tollgraph: %s\nThe app carries on without [rollouts.%s].", error, name)

    @property
    def plans(self) -> list[Plan]:
        return list(self._plans.values())

    def choose(self, scope: Scope) -> tuple[Plan | None, str | None]:
        """Decided as late as can be, since a request may learn its conversation after it starts."""
        request, remote = scope.request, current_remote(scope.parent)
        own = request.labels.get(names.REQUEST_VARIANT) if request else None
        variant = own or (remote.fields.get("variant") if remote else None) or self._drawn(scope)
        if variant != names.CONTROL_VARIANT and variant not in self.tables:
            if own and own != names.BASELINE_VARIANT:
                warn_once(
                    "own variant", "requests that have a variant of their own are left out of [rollouts]."
                )
            return None, None
        if request and not own:
            request.labels[names.REQUEST_VARIANT] = variant
            request.set({names.REQUEST_VARIANT: variant})
        return self._plans.get(variant), variant

    def _drawn(self, scope: Scope) -> str:
        """The same in every process, for one conversation or else one trace."""
        digest = hashlib.blake2b(_unit_of(scope).encode(errors="replace"), digest_size=8).digest()
        place = int.from_bytes(digest) / 2**64
        for name, rollout in self.tables.items():
            if (place := place - rollout.share) < 0:
                return name if name in self._plans else names.CONTROL_VARIANT
        return names.CONTROL_VARIANT

    def request_leaving(self, request: Request) -> None:
        if not request.plan:
            self.choose(request)

    def request_ended(self, request: Request, result: Any) -> None:
        self.request_leaving(request)  # One that made no call still belongs to its side.


def _unit_of(scope: Scope) -> str:
    request = scope.request
    if request and (conversation := request.labels.get(names.CONVERSATION_ID)):
        return str(conversation)
    span = request.span if request else trace.get_current_span(scope.parent)
    return (
        f"{span.get_span_context().trace_id:032x}"
        if span.get_span_context().is_valid
        else os.urandom(8).hex()
    )


def configure(settings: dict[str, Any]) -> None:
    """A mistake is logged and never raised: the app did not ask to fail on one."""
    try:
        config = parse_config({key: settings.get(key, {}) for key in ("rollouts", "aliases")}, FILE_NAME)
    except TollgraphError as error:
        logger.warning("tollgraph: %s\nThe app carries on without its [rollouts].", error)
        choice.end_rollouts()
        return
    if choice.rollouts and choice.rollouts.tables == config.rollouts:
        return  # What has been switched off stays off.
    choice.end_rollouts()
    if (rollouts := Rollouts(config.rollouts, config.aliases.agents)).plans:
        choice.rollouts = rollouts
        choice.switch_on(rollouts, *(watcher for plan in rollouts.plans for watcher in plan.watchers))
