"""Counts a traced app's calls and requests as they happen."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from tollgraph.limits.edges import request_of
from tollgraph.limits.repeats import Repeats
from tollgraph.model import conventions as names
from tollgraph.model.counters import Counts, Series, Totals
from tollgraph.model.runaways import MIN_REPEATS, RecentCosts
from tollgraph.prompts.prompt import Prompt
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.guard import contained
from tollgraph.tracer.observers import Observer
from tollgraph.tracer.remote import current_remote
from tollgraph.tracer.request import Request
from tollgraph.tracer.run import Run
from tollgraph.tracer.scope import Scope

if TYPE_CHECKING:
    from tollgraph.limits.metering import Meter


@dataclass
class _Account:
    """One request so far."""

    first_agent: str | None = None
    cost_usd: float = 0
    lacks_a_cost: bool = False
    has_run_away: bool = False
    caps: set[str] = field(default_factory=set)
    repeats: Repeats = field(default_factory=Repeats)


class Tally(Observer):
    """One set of running totals, which any number of providers read."""

    def __init__(self, on_count: Callable[[], None]) -> None:
        self.tiers: Mapping[str, str] = {}  # the config's, by model
        self.meter: Meter | None = None  # without one, no cost is known
        self._on_count = on_count
        self.reset()

    def reset(self) -> None:
        self.totals = Totals()
        self._accounts: WeakKeyDictionary[Scope, _Account] = WeakKeyDictionary()
        self._recent: defaultdict[str, RecentCosts] = defaultdict(RecentCosts)

    def add(self, series: Series, counts: Counts) -> None:
        self.totals.add(series, counts)
        self._on_count()

    def _account(self, scope: Scope) -> _Account:
        request = request_of(scope)
        return self._accounts.get(request) or self._accounts.setdefault(request, _Account())

    def _class(self, scope: Scope) -> str:
        declared = scope.request.labels.get(names.REQUEST_CLASS) if scope.request else None
        if not declared and (remote := current_remote(scope.parent)):
            declared = remote.fields.get("class")
        return self.totals.class_label(
            str(declared or self._account(scope).first_agent or names.UNATTRIBUTED)
        )

    def run_started(self, run: Run, payload: Any) -> None:
        account = self._account(run)
        if run.declared:
            account.first_agent = account.first_agent or run.name

    def call_starting(self, call: ModelCall, prompt: Prompt | None) -> None:
        if prompt and prompt.uses:
            account = self._account(call)
            with self.totals.lock:
                if not account.has_run_away and account.repeats.most_in(call, prompt) >= MIN_REPEATS:
                    self._count_runaway(call, "repeats")

    def call_ended(self, call: ModelCall, output: Any) -> None:
        if call._wraps_a_call:
            return
        counts, cost_usd = _counts(call), None
        if self.meter:
            with contained("pricing a call"):
                cost_usd = self.meter.cost_usd(call)
        counts["calls_without_cost"] = counts["calls"] if cost_usd is None else 0
        if cost_usd is not None:
            counts["cost_usd"] = float(cost_usd)
        account = self._account(call)
        with self.totals.lock:
            account.first_agent = account.first_agent or call.agent
            account.cost_usd += cost_usd or 0
            account.lacks_a_cost |= bool(counts["calls_without_cost"])
            request_class = self._class(call)
            self.add((*self._edge(call), str(call.model or "unknown"), request_class), counts)
            # Judged call by call, since the worst runaway never ends. But a worker may outlive its request.
            is_open = not (account.has_run_away or request_of(call).ended)
            if cost_usd and is_open and self._recent[request_class].is_outlier(account.cost_usd):
                self._count_runaway(call, "outlier")
        self._end_if_request(call)

    def cap_reached(self, scope: Scope, cap: str) -> None:
        account = self._account(scope)
        with self.totals.lock:
            if cap not in account.caps:
                account.caps.add(cap)
                self.add((self._class(scope), cap), {"cap_hits": 1})

    def run_ended(self, run: Run, error: BaseException | None, result: Any) -> None:
        self._end_if_request(run)

    def tool_ended(self, tool: Scope, result: Any) -> None:
        self._end_if_request(tool)

    def request_ended(self, request: Request, result: Any) -> None:
        self._end_if_request(request)

    def _end_if_request(self, scope: Scope) -> None:
        """As in a report, a request counts if it ran an agent or called a model."""
        account = self._accounts.get(scope)
        if account and (account.first_agent or account.cost_usd or account.lacks_a_cost):
            request_class = self._class(scope)
            self.add((request_class,), {"requests": 1})
            if not account.lacks_a_cost:
                self._recent[request_class].add(account.cost_usd)

    def _count_runaway(self, call: ModelCall, kind: str) -> None:
        self._account(call).has_run_away = True
        self.add((self._class(call), kind), {"runaways": 1})

    def _edge(self, call: ModelCall) -> Series:
        remote = current_remote(call.parent)
        caller = call.run.caller if call.run else remote.fields.get("above") if remote else None
        edge = (caller or names.USER, call.agent) if call.agent else (names.UNATTRIBUTED, names.UNATTRIBUTED)
        return *edge, self.tiers.get(call.model or "") or call.attributes.get(names.TIER) or "unknown"


def _counts(call: ModelCall) -> dict[str, float]:
    def count(name: str) -> int:
        value = call.facts.get(name)
        return value if isinstance(value, int) and value > 0 else 0

    read, written = count(names.INPUT_TOKENS), count(names.OUTPUT_TOKENS)
    if status := getattr(call.span, "status", None):
        failed = not status.is_ok
    else:  # a span that sampling dropped keeps no status
        failed = not (read or written or call.facts.get(names.RESPONSE_MODEL))
    return {
        "calls": int(not failed),
        "calls_without_usage": int(not (failed or read or written)),
        "input_tokens": read,
        "output_tokens": written,
        "cache_read_tokens": count(names.CACHE_READ_TOKENS),
        "cache_write_tokens": count(names.CACHE_WRITE_TOKENS),
        "retries": count(names.RETRIES) + failed,
    }
