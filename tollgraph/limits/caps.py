"""Keeps a running account of each request, and warns or stops before the call that would pass a cap."""

import threading
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, WeakSet

from opentelemetry.trace import StatusCode

from tollgraph.config.budgets import EVERY_REQUEST
from tollgraph.config.caps import Cap
from tollgraph.limits.edges import arrivals, request_of
from tollgraph.limits.errors import CapExceeded
from tollgraph.limits.repeats import Repeats
from tollgraph.limits.tool_loops import ToolLoops
from tollgraph.model import conventions as names
from tollgraph.prompts.prompt import Prompt
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.guard import logger, warn_once
from tollgraph.tracer.observers import Observer, notify
from tollgraph.tracer.run import Run, Tool
from tollgraph.tracer.scope import Scope, current_scope

if TYPE_CHECKING:
    from tollgraph.limits.metering import Meter


@dataclass
class _Account:
    calls: int = 0  # those started, so that threads cannot slip past together
    cost_usd: float = 0
    # Calls marked by hand around a traced client, which count only as the calls inside them.
    wrappers: WeakSet[ModelCall] = field(default_factory=WeakSet)
    tool_loops: ToolLoops = field(default_factory=ToolLoops)
    repeats: Repeats = field(default_factory=Repeats)
    warned: set[str] = field(default_factory=set)
    stop: tuple[str, float, float] | None = None  # after this, the request makes no call
    lock: threading.RLock = field(default_factory=threading.RLock)


def _label(scope: Scope, name: str) -> Any:
    return scope.request.labels.get(name) if scope.request else None


def _has_room(name: str, used: float, limit: float) -> bool:
    """A repeat shows only once it is made. The others are judged before one more is."""
    return used <= limit if name == "repeats" else round(used, 10) < limit


class Caps(Observer):
    def __init__(self) -> None:
        self.by_class: dict[str, list[Cap]] = {}
        self.meter: Meter | None = None
        self._accounts: WeakKeyDictionary[Scope, _Account] = WeakKeyDictionary()

    def _account(self, scope: Scope) -> _Account:
        request = request_of(scope)
        return self._accounts.get(request) or self._accounts.setdefault(request, _Account())

    def _caps(self, scope: Scope) -> list[Cap]:
        if scope.request and scope.request.ended:
            return []  # A worker that one request started may go on to serve all the others.
        own = self.by_class.get(scope.request.request_class, []) if scope.request else []
        return [*self.by_class.get(EVERY_REQUEST, ()), *own]

    def _judge(self, scope: Scope, account: _Account, **used: float) -> bool:
        """Whether to stop a request that has had `used` so far, and wants more."""
        stops = False
        for cap in self._caps(scope):
            for name, amount in used.items():
                if (limit := getattr(cap, name)) is None or _has_room(name, amount, limit):
                    continue
                if cap.enforce:
                    account.stop, stops = account.stop or (name, limit, amount), True
                elif name not in account.warned:
                    account.warned.add(name)
                    self._record(scope, name)
                    request = _label(scope, names.REQUEST_ID) or "unmarked"
                    reached = CapExceeded(name, limit, amount)
                    logger.warning("tollgraph: %s It carries on (request %s).", reached, request)
        return stops

    def _judge_repeats(self, call: ModelCall, account: _Account, prompt: Prompt | None) -> bool:
        if not (prompt and prompt.uses and any(cap.repeats is not None for cap in self._caps(call))):
            return False
        return self._judge(call, account, repeats=account.repeats.most_in(call, prompt))

    def _record(self, scope: Scope, name: str) -> None:
        notify("cap_reached", scope, name)
        if scope.run:
            arrivals.record(scope.run, [f"cap:{name}"])

    def _enforce(self, scope: Scope, account: _Account) -> None:
        if account.stop:
            self._record(scope, account.stop[0])
            if scope.run:
                arrivals.record_stop(scope.run)
            raise CapExceeded(*account.stop)

    def run_started(self, run: Run, payload: Any) -> None:
        if (arrival := arrivals.of(run)) and arrival.runs == 1:
            account = self._account(run)
            with account.lock:
                account.tool_loops.see_run(run)
                # Only rounds stop a run, so an app that catches the error can still run a fallback agent.
                if self._judge(run, account, rounds=max(arrival.rounds.values()) - 1):
                    self._enforce(run, account)

    def tool_ended(self, tool: Tool, result: Any) -> None:
        account = self._account(tool)
        with account.lock:
            account.tool_loops.see_result(tool)

    def call_starting(self, call: ModelCall, prompt: Prompt | None) -> None:
        account = self._account(call)
        with account.lock:
            stops = self._judge_repeats(call, account, prompt)
            outer = current_scope(call.parent)
            if isinstance(outer, ModelCall) and outer not in account.wrappers:
                account.wrappers.add(outer)
                if not stops:  # the wrapper has passed the other caps, but showed no prompt
                    return
            self._judge(call, account, cost_usd=account.cost_usd, calls=account.calls)
            if (rounds := account.tool_loops.start_round(call)) is not None:
                self._judge(call, account, rounds=rounds)
            if not call.is_past:
                self._enforce(call, account)
            account.calls += 1

    def call_ended(self, call: ModelCall, output: Any) -> None:
        account = self._account(call)
        if call.is_taken_back:
            with account.lock:
                account.calls -= 1
        if self.meter and call not in account.wrappers:
            cost_usd = self.meter.cost_usd(call)
            with account.lock:
                account.cost_usd += cost_usd or 0
            if (
                cost_usd is None
                and not _failed(call)
                and any(c.cost_usd is not None for c in self._caps(call))
            ):
                warn_once(
                    f"cap {call.model}",
                    f"a call to {call.model} has no price or no usage, so the dollar cap does not count it. "
                    "Add a price to tollgraph.toml, and cap calls as well.",
                )
        if account.stop and call.is_past:
            call.set(call.facts)  # it was paid for, so it stays in the bill
            self._enforce(call, account)


def _failed(call: ModelCall) -> bool:
    status = getattr(call.span, "status", None)
    return status is not None and status.status_code is StatusCode.ERROR
