"""One unit of work for a user: the thing that has a cost."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from opentelemetry import trace
from opentelemetry.context import Context

from tollgraph.model import conventions as names
from tollgraph.tracer.observers import notify
from tollgraph.tracer.scope import Scope, current_scope, current_visit

if TYPE_CHECKING:
    from tollgraph.rewrites.plan import Plan


class Request(Scope):
    def __init__(
        self, labels: Mapping[str, Any], parent: Context | None = None, *, is_marked: bool = True
    ) -> None:
        super().__init__(parent)
        self.is_marked = is_marked  # False for the one that holds a visit's other work
        if self.request and self.request.ended:
            # A worker task that an earlier request started has begun work of its own.
            self.parent, self.run, self.agent = Context(), None, None
            self.is_inside_a_span = False
        elif self.request and not self.request.is_marked:
            # Beside the visit's request, since a report counts only the outermost.
            self.parent = trace.set_span_in_context(trace.get_current_span(self.request.parent), self.parent)
            self.is_inside_a_span = False
        visit = current_visit.get()
        self._visit = visit if visit and visit.holds(self) else None
        if self._visit and is_marked:
            self._visit.see_mark(self)
        self.request = self
        self.labels = {key: value for key, value in labels.items() if value is not None}
        self.labels.setdefault(names.REQUEST_ID, os.urandom(8).hex())
        self.calls = 0
        self.plan: Plan | None = None  # the changes that its calls are sent with
        # Whether instrumentations should pass answers to observers, which costs memory on streams.
        self.wants_text = False
        # For handoffs that were described and have not started, and for observers. It dies with the request.
        self.notes: dict[Any, Any] = {}
        self.start("request", self.labels)
        notify("request_started", self)

    @property
    def request_class(self) -> Any:
        """A route is known only once the framework has matched it."""
        return self.labels.get(names.REQUEST_CLASS) or (self._visit.route if self._visit else None)

    def fill_in(self, labels: Mapping[str, Any]) -> None:
        """Add those that it lacks."""
        missing = {k: value for k, value in labels.items() if value is not None and k not in self.labels}
        self.labels.update(missing)
        self.set(missing)

    def outcome(self, passed: bool) -> None:
        """Record whether the request did what was asked."""
        self.set({names.REQUEST_PASSED: bool(passed)})

    def finish(self, error: BaseException | None, result: Any) -> None:
        self.set(
            {names.REQUEST_CALLS: self.calls, names.REQUEST_ROUTE: self._visit.route if self._visit else None}
        )
        notify("request_ended", self, result)
        self.notes.clear()


class InnerRequest(Scope):
    """A request inside another. The outermost is the one that counts, so this only fills in its blanks."""

    def __init__(self, labels: Mapping[str, Any], outer: Request) -> None:
        super().__init__()
        self._outer = outer
        outer.fill_in(labels)

    @property
    def context(self) -> Context:
        return self.parent

    def outcome(self, passed: bool) -> None:
        self._outer.outcome(passed)


def mark_request(labels: Mapping[str, Any]) -> Request | InnerRequest:
    scope = current_scope()
    outer = scope.request if scope else None
    if not outer or outer.ended:
        return Request(labels)
    while scope and not (outer.is_marked or scope.is_framework_call):
        scope = current_scope(scope.parent)
    return InnerRequest(labels, outer) if scope else Request(labels)
