"""One activation of an agent, and one use of a tool."""

import time
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple, Protocol

from opentelemetry.context import Context
from opentelemetry.trace import Link, NonRecordingSpan, Span

from tollgraph.model import conventions as names
from tollgraph.tracer import handoff
from tollgraph.tracer.guard import Enforced, contained
from tollgraph.tracer.observers import notify
from tollgraph.tracer.places import Place
from tollgraph.tracer.scope import Scope, is_failure

MAX_SOURCES = 128  # OpenTelemetry keeps no more links than this
_MAX_HELD = 1_024


class Predecessor(Protocol):
    """A run that passed control on, perhaps in an earlier process."""

    @property
    def name(self) -> str: ...

    @property
    def span(self) -> Span: ...


class _Held(NamedTuple):
    """The span of a finished run, kept open until it is known who handed to it."""

    span: Span
    end_ns: int
    sources: list[Predecessor]


class Run(Scope):
    """`sources` are the runs that passed control to this one; without them, a nested run is a delegation.

    A framework's node may be plumbing, so it starts with `declared=False` and becomes a run only if it
    calls a model. Handoffs pass through plumbing: a run inside it takes over its sources and its payload,
    unless the node goes on to call a model, which makes that run its delegate.
    """

    joins_visit = True

    def __init__(
        self,
        name: str,
        parent: Context | None = None,
        *,
        declared: bool = True,
        sources: Sequence[Predecessor] | None = None,
        payload: Any = None,
        attributes: dict[str, Any] | None = None,
        place: Place | None = None,
    ) -> None:
        super().__init__(parent)
        self.name = name
        self.declared = declared
        self.place = place or {}
        self.calls = 0  # model requests of its own, failed ones included
        self._outer = self.run
        host = self.run if self.run and not self.run.is_agent and not self.run.ended else None
        self.caller: str | None = host.caller if host else self.agent
        self.kind: str = host.kind if host else names.DELEGATE if self.caller else names.TRANSFER
        described: dict[str, Any] = {}
        with contained("describing a handoff"):
            if told := handoff.take(self, name):
                described = told.attributes
                payload = None if names.PAYLOAD_BYTES in described else payload
                if told.sender and (told.kind == names.TRANSFER or (told.sender.ended and not told.kind)):
                    sources = sources or told.sender.exits
            described = handoff.payload_attributes(payload) | described
            payload = told.payload if told and told.payload is not None else payload
        self.sources: list[Predecessor] = list(host.exits if host and sources is None else sources or ())
        del self.sources[:-MAX_SOURCES]
        is_first = host is not None and self.sources == host.sources
        # A graph node that has called no model is only plumbing, so the handoff to it is really to this run.
        self._host = host if is_first or sources is None else None
        self._handed: dict[str, Any] = {
            **(host._handed if host and is_first else {}),
            **{key: value for key, value in (attributes or {}).items() if value is not None},
            **{key: value for key, value in described.items() if value is not None},
        }
        self._inner_exits = dict.fromkeys(self.sources)
        self._successors: list[Predecessor] = []
        self._held: deque[_Held] = deque()
        self._settled = False
        if self.sources:
            self.kind, self.caller = names.TRANSFER, self.sources[-1].name
        self.agent = name
        self.start(
            f"invoke_agent {name}",
            {
                names.OPERATION: "invoke_agent",
                names.AGENT_NAME: name,
                names.CALLER: self.caller,
                names.HANDOFF_KIND: self.kind if declared else None,
                **self._handed,
                **self.place,
            },
            links=[] if self._host else [Link(source.span.get_span_context()) for source in self.sources],
        )
        self.run = self
        try:
            notify("run_started", self, payload)
        except Enforced as error:
            self.end(error)
            raise

    def add_place(self, place: Place) -> None:
        """For a framework's agent that turns out to be this run."""
        self.place = self.place | place
        self.set(place)

    @property
    def is_agent(self) -> bool:
        return self.declared or self.calls > 0

    @property
    def exits(self) -> list[Predecessor]:
        """The runs from which whatever follows this one takes control."""
        return (self._successors or [self]) if self.is_agent else list(self._inner_exits)

    def finish(self, error: BaseException | None, result: Any) -> None:
        if self.calls and not self.declared:
            self.set({names.HANDOFF_KIND: self.kind})
        try:
            notify("run_ended", self, error, result)
        finally:
            if self._outer and not is_failure(error):
                self._outer._see_end_of(self)
            self._settled = True
            self._release()
            if self._host and self.is_agent:
                span, self.span = self.span, NonRecordingSpan(self.span.get_span_context())
                self._host._hold(_Held(span, self.end_ns or time.time_ns(), self.sources))

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        try:
            super().end(error, result)
        finally:
            # Otherwise each run of a long chain would keep all those before it alive.
            self.parent, self.sources, self._outer, self._host = Context(), [], None, None
            if self.is_agent:
                self._inner_exits = {}

    def _see_end_of(self, inner: "Run") -> None:
        if self in inner.sources:
            self._successors = inner.exits
        elif not self.is_agent and (exits := inner.exits) != inner.sources:
            # Each change is one dict operation, because parallel runs end on several threads.
            for source in inner.sources:
                self._inner_exits.pop(source, None)
            self._inner_exits.update(dict.fromkeys(exits))
            for source in list(self._inner_exits)[:-MAX_SOURCES]:
                self._inner_exits.pop(source, None)

    def _hold(self, held: _Held) -> None:
        self._held.append(held)
        if self._settled or self.is_agent or len(self._held) > _MAX_HELD:
            self._release()

    def _release(self) -> None:
        with suppress(IndexError):
            while held := self._held.popleft():
                if self.is_agent:
                    held.span.set_attributes({names.HANDOFF_KIND: names.DELEGATE, names.CALLER: self.name})
                elif (host := self._host) and held.sources == self.sources:
                    host._hold(held)
                    continue
                else:
                    for source in held.sources:
                        held.span.add_link(source.span.get_span_context())
                held.span.end(held.end_ns)


class Tool(Scope):
    joins_visit = True

    def __init__(
        self, name: str, parent: Context | None = None, attributes: dict[str, Any] | None = None
    ) -> None:
        super().__init__(parent)
        self.name = name
        own = {names.OPERATION: "execute_tool", names.TOOL_NAME: name, names.AGENT_NAME: self.agent}
        self.start(f"execute_tool {name}", own | (attributes or {}))

    def finish(self, error: BaseException | None, result: Any) -> None:
        notify("tool_ended", self, result)
