"""What requests, runs, tools and calls share: one span, a place in the context, and a single end."""

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from opentelemetry import context as otel_context
from opentelemetry import trace
from opentelemetry.context import Context

from tollgraph.model import conventions as names
from tollgraph.tracer.context import attach, current_context
from tollgraph.tracer.guard import contained
from tollgraph.tracer.provider import tracer
from tollgraph.tracer.sampling import record_rate

if TYPE_CHECKING:
    from tollgraph.tracer.request import Request
    from tollgraph.tracer.run import Run
    from tollgraph.tracer.visit import Visit

SCOPE_KEY = otel_context.create_key("tollgraph-scope")
current_visit: ContextVar["Visit | None"] = ContextVar("tollgraph-visit", default=None)
# Exceptions that steer a program. Matched by name, so that no framework is imported.
_CONTROL_FLOW = {
    "GraphBubbleUp", "GraphInterrupt", "ParentCommand", "StopAsyncIteration", "StopIteration",
    "InterruptException", "WaitingForEvent", "WorkflowCancelledByUser", "UserInputRequiredException",
}  # fmt: skip


def is_failure(error: BaseException | None) -> bool:
    return isinstance(error, Exception) and not any(k.__name__ in _CONTROL_FLOW for k in type(error).__mro__)


def current_scope(context: Context | None = None) -> "Scope | None":
    scope: Any = (current_context() if context is None else context).get(SCOPE_KEY)
    return scope  # type: ignore[no-any-return]


class Scope:
    """Knows the request and the run that it lies in. No method raises, unless the user enforces a limit."""

    # Whether it is a part of the HTTP request or task that is being served, if it is in no other request.
    joins_visit = False
    route: str | None = None  # for one that cannot join, and is a request of its own
    # Whether a request that the app marks inside it only adds labels to the one that it has joined.
    is_framework_call = False

    def __init__(self, parent: Context | None = None) -> None:
        self.parent = current_context() if parent is None else parent
        outer = current_scope(self.parent)
        self.request: Request | None = outer.request if outer else None
        self.run: Run | None = outer.run if outer else None
        # The name of the nearest agent, which may be in another process.
        self.agent: str | None = outer.agent if outer else None
        self.span: trace.Span = trace.INVALID_SPAN
        # Whether one of our spans in this process and trace lies around what follows.
        self.is_inside_a_span: bool = outer.is_inside_a_span if outer else False
        self.ended = False
        self.end_ns: int | None = None  # if it ended earlier than we learned of it
        if outer and not trace.get_current_span(self.parent).get_span_context().is_valid:
            # A library's no-op tracer has hidden the parent.
            self.parent = trace.set_span_in_context(outer.span, self.parent)
        if self.joins_visit:
            self.join_visit()

    def join_visit(self) -> None:
        if (
            not (self.request or self.is_inside_a_span)
            and (visit := current_visit.get())
            and visit.holds(self)
        ):
            with contained("opening a served request"):
                visit.take_in(self)

    def start(self, name: str, attributes: dict[str, Any], **options: Any) -> None:
        with contained("starting a span"):
            known = {key: value for key, value in attributes.items() if value is not None}
            if self.route:
                known[names.REQUEST_ROUTE] = self.route
            ours = tracer()
            self.span = ours.start_span(name, self.parent, attributes=known, **options)
            if not self.is_inside_a_span:
                self.is_inside_a_span = True
                record_rate(ours, self.span, self.parent)

    @property
    def context(self) -> Context:
        """The context in which work belongs to this scope."""
        # Built on each use: keeping it would make a reference cycle, and so hold memory until a collection.
        return Context({**trace.set_span_in_context(self.span, self.parent), SCOPE_KEY: self})

    def set(self, attributes: dict[str, Any]) -> None:
        if not self.ended:
            with contained("setting attributes"):
                self.span.set_attributes({k: value for k, value in attributes.items() if value is not None})

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        """Safe to repeat. Only the error's type is recorded, since its message can quote a prompt."""
        if self.ended:
            return
        try:
            with contained("ending a span"):
                if is_failure(error):
                    self.span.set_attribute(names.ERROR_TYPE, type(error).__qualname__)
                    self.span.set_status(trace.StatusCode.ERROR)
                self.finish(error, result)
        finally:
            self.ended = True
            with contained("exporting a span"):
                self.span.end(self.end_ns)

    def finish(self, error: BaseException | None, result: Any) -> None:
        """A subclass's last chance to add to its span."""


def switch_to(context: Context) -> Context:
    """Make a context current, and return the one that was.

    Switching back uses this too. OpenTelemetry's own `detach` logs an error when it runs in another task,
    which is where generators and framework callbacks often end.
    """
    previous = current_context()
    attach(context)
    return previous
