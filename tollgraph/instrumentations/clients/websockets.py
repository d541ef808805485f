"""The websockets package, through which the SDKs and frameworks reach Realtime, Live and Responses.

Only a connection to one of those paths is watched. Every other is left as it is.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tollgraph.instrumentations.clients.bodies import parsed
from tollgraph.instrumentations.clients.sessions import Session, session_at
from tollgraph.instrumentations.copyable_wrapper import Wrapped
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.api import Json
from tollgraph.providers.content import mapping
from tollgraph.tracer.guard import contained


def _event(message: Any) -> Json:
    """Never a message in fragments, which reading would use up."""
    return mapping(parsed(message)) if isinstance(message, str | bytes | bytearray) else {}


class _Tap:
    """Shows a session what passes through one connection."""

    def __init__(self, session: Session, patches: Patches) -> None:
        self._session, self._patches = session, patches

    @contextmanager
    def _sending(self, args: Any, kwargs: Any) -> Iterator[None]:
        turn = None
        with contained("starting a call"):
            if self._patches.active:
                turn = self._session.sending(_event(args[0] if args else kwargs.get("message")))
        try:
            yield
        except Exception as error:
            if turn:
                self._session.end(turn, error)
            raise

    @contextmanager
    def _until_closed(self) -> Iterator[None]:
        """A read that times out or is cancelled leaves the connection open, and its calls with it."""
        try:
            yield
        except Exception as error:
            if type(error).__name__.startswith("ConnectionClosed"):
                self._session.close()
            raise

    def _passing(self, message: Any) -> Any:
        with contained("reading a message"):
            if self._patches.active or self._session.turns:
                self._session.received(_event(message))
        return message

    def send(self, send: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        with self._sending(args, kwargs):
            return send(*args, **kwargs)

    def recv(self, recv: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        with self._until_closed():
            return self._passing(recv(*args, **kwargs))

    def close(self, close: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        try:
            return close(*args, **kwargs)
        finally:
            self._session.close()


class _AsyncTap(_Tap):
    async def send(self, send: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        with self._sending(args, kwargs):
            return await send(*args, **kwargs)

    async def recv(self, recv: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        with self._until_closed():
            return self._passing(await recv(*args, **kwargs))

    async def close(self, close: Any, _connection: Any, args: Any, kwargs: Any) -> Any:
        try:
            return await close(*args, **kwargs)
        finally:
            self._session.close()


def _watch(connection: Any, kind: type[_Tap], patches: Patches) -> None:
    with contained("watching a connection"):
        request = connection.request
        # An app may add a Host header of its own.
        if session := session_at(f"//{request.headers.get_all('Host')[0]}{request.path}"):
            tap = kind(session, patches)
            for method in ("send", "recv", "close"):
                setattr(connection, method, Wrapped(getattr(connection, method), getattr(tap, method)))


def install(patches: Patches) -> None:
    def handshake(shake: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        result = shake(*args, **kwargs)
        _watch(connection, _Tap, patches)
        return result

    async def handshake_async(shake: Any, connection: Any, args: Any, kwargs: Any) -> Any:
        result = await shake(*args, **kwargs)
        _watch(connection, _AsyncTap, patches)
        return result

    patches.wrap("websockets.sync.client", "ClientConnection.handshake", handshake)
    patches.wrap("websockets.asyncio.client", "ClientConnection.handshake", handshake_async)
