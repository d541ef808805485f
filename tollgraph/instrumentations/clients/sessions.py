"""Finds the calls in a WebSocket conversation, where one connection carries many and the server may start them."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.openai import ResponseExchange
from tollgraph.model import conventions as names
from tollgraph.providers import endpoints, gemini, openai
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import label, mapping
from tollgraph.providers.hosts import maker_of, provider_at
from tollgraph.tracer.context import current_context
from tollgraph.tracer.scope import current_scope

_MAX_OPEN_TURNS = 1_024
_ENDINGS = ("response.completed", "response.incomplete", "response.failed", "response.done")


@dataclass(eq=False)
class Turn:
    exchange: Exchange
    lane: Any = None  # the server answers the requests of one lane in order
    event_id: Any = None  # the app's own id for its request
    response_id: Any = None
    is_started: bool = False
    is_complete: bool = False  # only its usage is still to come


class Session:
    """One connection. A turn whose end is never read is a call without usage."""

    def __init__(self, url: str) -> None:
        self.turns: list[Turn] = []
        parts = urlsplit(url)
        query = dict(parse_qsl(parts.query))
        self.model = query.get("model") or query.get("deployment")
        self.provider = provider_at(parts.hostname or "", parts.port)
        self.path = parts.path
        self._where = {names.SERVER_ADDRESS: parts.hostname, names.SERVER_PORT: parts.port}
        self._opener = current_context()

    def sending(self, event: Json) -> Turn | None:
        """The turn that this event asks for, if it asks for one."""
        raise NotImplementedError

    def received(self, event: Json) -> None:
        raise NotImplementedError

    def begin(self, api: Api, body: Json, *, is_past: bool = False) -> Turn:
        model = body.get("model", self.model)
        kind = ResponseExchange if api.facts is openai.RESPONSES.facts else Exchange
        provider = self.provider or maker_of(str(model))
        parent = self._opener if is_past and not current_scope() else None
        exchange = kind.begin(
            api, model, provider, body, self._where, streamed=True, parent=parent, is_past=is_past
        )
        exchange.hand_over()
        self.turns.append(turn := Turn(exchange))
        if len(self.turns) > _MAX_OPEN_TURNS:
            self.turns.pop(0).exchange.abandon()
        return turn

    def find(self, matches: Callable[[Turn], bool]) -> Turn | None:
        return next(filter(matches, self.turns), None)

    def show(self, turn: Turn, event: Json) -> None:
        turn.exchange.active_ns = time.time_ns()
        turn.exchange.see(event)

    def end(self, turn: Turn, error: BaseException | None = None) -> None:
        self.turns = [other for other in self.turns if other is not turn]
        turn.exchange.end(error)

    def close(self) -> None:
        turns, self.turns = self.turns, []
        for turn in turns:
            turn.exchange.abandon()

    __del__ = close


class _Responses(Session):
    """Each response is a call, from `response.create` or the server's own `response.created` to its ending."""

    api = openai.RESPONSES

    def sending(self, event: Json) -> Turn | None:
        if event.get("type") != "response.create":
            return None
        self.model = label(event.get("model")) or self.model
        turn = self.begin(self.api, event)
        turn.lane, turn.event_id = event.get("stream_id"), event.get("event_id")
        return turn

    def received(self, event: Json) -> None:
        kind, lane = event.get("type"), event.get("stream_id")
        if kind == "error":
            turn = self.failed_by(event)
        elif kind == "response.created" or kind in _ENDINGS:
            turn = self._turn_of(mapping(event.get("response")), lane)
        else:
            turn = self.find(lambda turn: turn.is_started and turn.lane == lane)
        if turn:
            self.show(turn, event)
            if kind == "error" or kind in _ENDINGS:
                self.end(turn)

    def failed_by(self, error: Json) -> Turn | None:
        return self.find(lambda turn: turn.lane == error.get("stream_id"))

    def _turn_of(self, response: Json, lane: Any) -> Turn:
        turn = (
            self.find(lambda turn: turn.is_started and turn.response_id == response.get("id"))
            or self.find(lambda turn: not turn.is_started and turn.lane == lane)
            # The server started this one, so its prompt is not known.
            or self.begin(replace(self.api, prompt=lambda _: None), response, is_past=True)
        )
        turn.is_started, turn.lane, turn.response_id = True, lane, response.get("id")
        return turn


class _Realtime(_Responses):
    """Transcribing what the user said is a call of its own, to another model."""

    api = endpoints.REALTIME
    _transcriber: str | None = None

    def received(self, event: Json) -> None:
        if session := mapping(event.get("session")):
            self.model = label(session.get("model")) or self.model
            heard = mapping(mapping(session.get("audio")).get("input"))
            settings = mapping(heard.get("transcription") or session.get("input_audio_transcription"))
            self._transcriber = label(settings.get("model")) or self._transcriber
        elif event.get("type") == "conversation.item.input_audio_transcription.completed":
            turn = self.begin(endpoints.TRANSCRIPTION, {"model": self._transcriber}, is_past=True)
            self.show(turn, event)
            self.end(turn)
        else:
            super().received(event)

    def failed_by(self, error: Json) -> Turn | None:
        """Any event of the app's can cause an error, and a response that has started has an ending of its own."""
        cause = mapping(error.get("error")).get("event_id")
        return self.find(lambda turn: not turn.is_started and turn.event_id == cause)


class _GeminiLive(Session):
    """A call ends where the model stops or calls a tool. Its usage comes before that message, in it or after it."""

    def sending(self, event: Json) -> Turn | None:
        if model := label(mapping(event.get("setup")).get("model")):
            self.model = model.rpartition("/")[2]
            self.provider = "gcp.vertex_ai" if "aiplatform" in self.path else "gcp.gemini"
        content = mapping(event.get("client_content") or event.get("clientContent"))
        asks = content.get("turnComplete") or content.get("turn_complete")
        return self.begin(gemini.LIVE, {}) if asks and all(t.is_complete for t in self.turns) else None

    def received(self, event: Json) -> None:
        content = mapping(event.get("serverContent"))
        has_output = "modelTurn" in content or "toolCall" in event
        if has_output and (earlier := self.find(lambda turn: turn.is_complete)):
            self.end(earlier)
        turn = next(iter(self.turns), None)
        if turn is None and (has_output or event.get("usageMetadata")):
            turn = self.begin(gemini.LIVE, {}, is_past=True)
        if turn:
            self.show(turn, event)
            turn.is_complete |= bool(content.get("turnComplete") or "toolCall" in event)
            if turn.is_complete and "usageMetadata" in turn.exchange.heard:
                self.end(turn)


class _Unmetered(Session):
    """The whole connection is one call without usage."""

    def sending(self, event: Json) -> Turn | None:
        settings = mapping(event.get("session") or event.get("setup"))
        return None if self.turns else self.begin(endpoints.VOICE_SESSION, settings)

    def received(self, event: Json) -> None:
        for turn in self.turns:
            self.show(turn, {})


# By the end of the path.
_SESSIONS: dict[str, type[Session]] = {
    "/responses": _Responses,
    "/realtime": _Realtime,
    r"[./]BidiGenerateContent(Constrained)?": _GeminiLive,
    r"/realtime/translations|/v1/live/sessions(/[^/]+/fork)?|\.BidiGenerateMusic": _Unmetered,
}


def session_at(url: str) -> Session | None:
    path = urlsplit(url).path
    return next((kind(url) for end, kind in _SESSIONS.items() if re.search(f"({end})$", path)), None)
