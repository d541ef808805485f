"""One HTTP request or queued task. Its unmarked work is one request, which opens only if there is any.

A visit is no scope, so the app's marks work inside it as they do outside: each is a request of its own.
"""

import threading
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from tollgraph.model import conventions as names
from tollgraph.tracer.context import current_context
from tollgraph.tracer.forks import after_fork, notice_fork
from tollgraph.tracer.guard import contained
from tollgraph.tracer.remote import current_remote
from tollgraph.tracer.request import Request
from tollgraph.tracer.scope import SCOPE_KEY, Scope, current_scope, current_visit


class Visit:
    def __init__(self, route: str | None = None) -> None:
        self.route = route  # a template or a task's name, and never a path that was asked for
        self.is_routed = route is not None
        self.is_answered = False  # what is left is the response's body, and background tasks
        self.ended = False
        self.request: Request | None = None
        self._earlier: Request | None = None  # one that what is left carries on
        self._marks = 0
        self._servers_span: trace.Span = trace.INVALID_SPAN
        self._lock = threading.RLock()

    def holds(self, scope: Scope) -> bool:
        return not self.ended and not current_remote(scope.parent)

    def see_mark(self, request: Request) -> None:
        self._marks += 1
        self._earlier = request if self._marks == 1 else None

    def take_in(self, scope: Scope) -> None:
        """For work that lies in no request."""
        around = trace.get_current_span(scope.parent)
        if _is_about_models(around):
            # Another tracer's agent or call. Moved from under it, ours would lose its agent or count twice.
            scope.route = self.route
            return
        with self._lock:
            if self.ended:
                return
            request = self.request = self.request or self._open(scope.parent, around)
        scope.request, scope.is_inside_a_span = request, True
        scope.parent = trace.set_span_in_context(request.span, scope.parent)

    def _open(self, context: Context, around: trace.Span) -> Request:
        labels: dict[str, Any] = {}
        if self._earlier and self.is_answered:
            # A report counts a request inside another as a part of it.
            labels, around = self._earlier.labels, self._earlier.span
        elif self._servers_span.is_recording() and _trace_of(self._servers_span) == _trace_of(around):
            around = self._servers_span
        outside = Context({key: value for key, value in context.items() if key != SCOPE_KEY})
        return Request(labels, trace.set_span_in_context(around, outside), is_marked=False)

    def add_route(self, part: str, *, is_last: bool = True) -> None:
        """A mounted app's route follows its mount's."""
        if not self.is_routed:
            self.route, self.is_routed = (self.route or "") + part, is_last
            self._servers_span = trace.get_current_span(current_context())

    def end_request(self, error: BaseException | None = None) -> None:
        with self._lock:
            request, self.request = self.request, None
        if request:
            self._earlier = request
            request.end(error)

    def end(self, error: BaseException | None = None) -> None:
        self.ended = True
        with contained("ending a served request"):
            self.end_request(error)
        self._earlier, self._servers_span = None, trace.INVALID_SPAN


def _trace_of(span: trace.Span) -> int:
    return span.get_span_context().trace_id


def _is_about_models(span: trace.Span) -> bool:
    return any(key.startswith(names.ABOUT_MODELS) for key in getattr(span, "attributes", None) or ())


def new_visit(route: str | None = None) -> Visit | None:
    """None if this is a part of other work: a mounted app, or one that a test or a handler calls directly."""
    notice_fork()
    outer = current_visit.get()
    # A server may start a connection's next request in the context of the one that it has answered.
    if outer and not (outer.ended or outer.is_answered):
        return None
    scope = current_scope()
    return None if scope and scope.request else Visit(route)


class inside:
    """`with inside(visit):` makes it the current one. With None, there is none."""

    __slots__ = ("_outer", "_visit")

    def __init__(self, visit: Visit | None) -> None:
        self._visit = visit

    def __enter__(self) -> None:
        self._outer = current_visit.get()
        current_visit.set(self._visit)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        # A coroutine that is collected unfinished gets here in whatever context the collector interrupted.
        if current_visit.get() is self._visit:
            current_visit.set(self._outer)


def add_route(part: str, *, is_last: bool = True) -> None:
    if visit := current_visit.get():
        visit.add_route(part, is_last=is_last)


def has_work() -> bool:
    """Whether there is anything for a child process to join."""
    visit = current_visit.get()
    return bool(current_scope() or (visit and visit.request))


def _forked() -> None:
    """A request that the child opened would never end."""
    if visit := current_visit.get():
        visit._lock = threading.RLock()
        visit.ended = visit.ended or visit.request is None


after_fork(_forked)
