"""One model request through any client: what was asked, what has been heard so far, and its one end."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from opentelemetry import context as otel_context
from opentelemetry.context import Context

from tollgraph.exporters.destinations import before_exit
from tollgraph.model import conventions as names
from tollgraph.providers.api import Api, Json
from tollgraph.providers.charges import OPENROUTER, billed_cost, header_facts
from tollgraph.providers.content import mapping
from tollgraph.providers.hosts import region_at
from tollgraph.providers.settings import effort_of, forced_tools
from tollgraph.providers.tool_calls import ToolCalls
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.context import current_context
from tollgraph.tracer.forks import after_fork
from tollgraph.tracer.guard import Enforced, contained
from tollgraph.tracer.scope import is_failure

_KEY = otel_context.create_key("tollgraph-exchange")
_MAX_TEXT_CHARS = 200_000
_streaming: set["Exchange"] = set()


class ProviderError(Exception):
    """The provider reported a failure inside a successful HTTP response."""


class _PastCall(ModelCall):
    is_past = True


class Exchange:
    def __init__(self, api: Api, call: ModelCall, *, streamed: bool = False) -> None:
        self.api = api
        self.call = call
        self.streamed = streamed
        self.heard: Json = {}
        self._asked: Json = {}
        self._from_headers: Json = {}
        self.retries = 0
        self.responded = False  # an HTTP response is being read
        self.answered = False  # the whole answer has arrived, so any later error is the app's own
        self.handed_over = False  # a stream will end this
        self.ended = False
        self.active_ns = time.time_ns()
        self._started_ns = self.active_ns
        self._first_chunk_s: float | None = None
        self._pieces: list[str] | None = [] if call.wants_text else None
        self._room = _MAX_TEXT_CHARS
        # A request that shows no tools may still have some, stored with the provider.
        may_call = call.attributes.get(names.TOOL_NAMES) or call.attributes.get(names.MESSAGES_CHARS) is None
        self.tool_calls = ToolCalls() if may_call else None
        # While this is false, events without usage, a tool call or an error can go unread.
        self.wants_every_event = streamed or self._pieces is not None

    @classmethod
    def begin(
        cls,
        api: Api,
        model: Any,
        provider: str | None,
        body: Json,
        attributes: Json,
        *,
        streamed: bool,
        parent: Context | None = None,
        is_past: bool = False,
    ) -> "Exchange":
        if parent is None and (outer := current_exchange()):
            parent = outer.call.parent  # nested spans would be read as one call
        prompt, asked = None, {}
        own: Json = {names.SDK: api.sdk}
        with contained("reading a prompt"):
            prompt, asked = api.prompt(body), api.asked(body) if api.asked else {}
            if effort := effort_of(body):
                own[names.EFFORT] = effort
            if prompt and prompt.tool_names:
                own[names.FORCED_TOOLS] = forced_tools(body, prompt.tool_names)
        own |= attributes
        if streamed:
            own[names.REQUEST_STREAM] = True
        if region := region_at(own.get(names.SERVER_ADDRESS)):
            own[names.REGION] = region
        model = str(getattr(model, "value", model)) if model else None
        kind = _PastCall if is_past else ModelCall
        exchange = cls(api, kind(model, provider, api.operation, prompt, own, parent), streamed=streamed)
        exchange._asked = asked
        return exchange

    @property
    def context(self) -> Context:
        """The context in which the client's own code runs."""
        around = current_context() if self.call.ended else self.call.context
        return Context({**around, _KEY: self})

    def see(self, event: Any) -> None:
        if not isinstance(event, dict):
            return
        with contained("reading an answer"):
            api, heard = self.api, self.heard
            answer = api.with_notes(inner if isinstance(inner := event.get(api.envelope), dict) else event)
            if event.get("type") == "error":
                heard["error"] = True
            for key in ("error", *api.kept):
                if key in answer and (value := answer[key]):
                    if key in heard and isinstance(known := heard[key], dict) and isinstance(value, dict):
                        # Streamed counts are running totals, and a later event may leave some out.
                        value = known | {name: item for name, item in value.items() if item is not None}
                    heard[key] = value
            if self.tool_calls:
                self.tool_calls.read(event)
            if self.wants_every_event and (text := api.text(event)):
                self._hear(text)

    def see_headers(self, headers: Mapping[str, str] | None) -> None:
        """Those of a successful response."""
        self.heard |= self._asked
        with contained("reading headers"):
            self._from_headers = header_facts(headers or {})

    def _hear(self, text: str) -> None:
        if self.streamed and self._first_chunk_s is None:
            self._first_chunk_s = (time.time_ns() - self._started_ns) / 1e9
        if self._pieces is not None:
            self._pieces.append(text[: self._room])
            self._room -= len(text)
        self.wants_every_event = self._pieces is not None and self._room > 0

    def hand_over(self) -> None:
        self.handed_over = True
        self.active_ns = time.time_ns()
        _streaming.add(self)

    def facts(self) -> Json:
        """What has been heard, as span attributes."""
        facts: Json = {names.RETRIES: self.retries or None, names.TIME_TO_FIRST_CHUNK: self._first_chunk_s}
        with contained("reading usage"):
            facts.update(self.api.facts(self.heard))
            if self.call.provider == OPENROUTER:
                facts[names.BILLED_USD] = billed_cost(mapping(self.heard.get("usage")), OPENROUTER)
            facts[names.CALLED_TOOLS] = self._called_tools(
                has_usage=facts.get(names.OUTPUT_TOKENS) is not None
            )
        for name, value in self._from_headers.items():
            facts[name] = facts.get(name) or value
        return facts

    def _called_tools(self, *, has_usage: bool) -> list[str] | None:
        """None if the answer went unread. A call in the part of a stream that the app dropped never ran."""
        calls = self.tool_calls
        if calls is None:
            return [] if has_usage else None
        was_read = calls.names or calls.has_message or self._first_chunk_s is not None
        return calls.names if was_read and not calls.lacks_names else None

    def end(self, error: BaseException | None = None) -> None:
        if self.ended:
            return
        self.ended = True
        _streaming.discard(self)
        if self.answered:
            error = None
        with contained("ending a call"):
            self.record(ProviderError() if "error" in self.heard and not is_failure(error) else error)
        self.heard, self._pieces = {}, None

    def end_unless_handed_over(self) -> None:
        if not self.handed_over:
            self.end()

    def record(self, error: BaseException | None) -> None:
        self.call.facts.update(self.facts())
        if self.api.helpers:
            with contained("reading what other models did"):
                for helper in self.api.helper_facts(self.heard):
                    self.call.add_span({names.TIER: None, **helper})
        self.call.end(error, None if self._pieces is None else "".join(self._pieces))

    def abandon(self) -> None:
        """The app let go of the stream, so no one is left to hear of a limit."""
        self.call.end_ns = self.active_ns
        with suppress(Enforced):
            self.end()


def current_exchange() -> Exchange | None:
    exchange: Any = current_context().get(_KEY)
    return exchange if exchange and not exchange.ended else None


def _abandon_streams() -> None:
    for exchange in list(_streaming):
        exchange.abandon()


def _leave_streams_to_parent() -> None:
    while _streaming:
        _streaming.pop().ended = True


before_exit.append(_abandon_streams)
after_fork(_leave_streams_to_parent)
