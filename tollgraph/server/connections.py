"""Open connections: how many there may be, and closing the HTTP ones that do nothing."""

import asyncio
import socket
import ssl
import sys
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from tollgraph.server.monitor import Monitor

if sys.platform != "win32":
    import resource

IDLE_TIMEOUT_S = 30.0
_MOST_FILES = 32_768
# Left for the store and the page, so that a crowd of connections cannot make a write fail.
_SPARE_FILES = 256
# A new connection has this long to send its request before it can lose its place.
_GRACE_S = 1.0
_RETRY_S = 0.1


def raise_file_limit() -> None:
    """The usual soft limit is 1,024 or less, and a process may raise its own up to the hard one."""
    if sys.platform != "win32":
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        wanted = _MOST_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_FILES)
        if wanted > _file_limit():
            with suppress(ValueError, OSError):
                resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _file_limit() -> int:
    if sys.platform == "win32":
        return _MOST_FILES
    soft = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return _MOST_FILES if soft == resource.RLIM_INFINITY else min(soft, _MOST_FILES)


def most_per_port() -> int:
    files = _file_limit()
    return (files - min(_SPARE_FILES, files // 2)) // 2


class HttpConnections:
    """In place of asyncio's server, which accepts without end and logs each failure at the file limit."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor
        self._most = most_per_port()
        self._sockets: dict[asyncio.BaseProtocol, socket.socket] = {}
        # Those with no request being handled, the longest idle first. Half a header is no request.
        self._idle_since: dict[asyncio.BaseProtocol, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @contextmanager
    def busy(self, connection: asyncio.BaseProtocol) -> Iterator[None]:
        self._idle_since.pop(connection, None)
        try:
            yield
        finally:
            if connection in self._sockets:
                self._idle_since[connection] = time.monotonic()

    @asynccontextmanager
    async def accepting(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> AsyncIterator[None]:
        listener.setblocking(False)
        self._tasks |= {
            asyncio.create_task(self._accept(listener, protocol, tls)),
            asyncio.create_task(self._sweep()),
        }
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    async def _accept(
        self, listener: socket.socket, protocol: Callable[[], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        while True:
            try:
                accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
            except ConnectionError:
                continue
            except OSError as error:
                await self._make_room(f"Cannot accept a connection: {error.strerror}.")
                continue
            connection = protocol()
            self._sockets[connection], self._idle_since[connection] = accepted, time.monotonic()
            task = asyncio.create_task(_serve(accepted, connection, tls))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            if len(self._sockets) > self._most:
                self._forget_closed()
            while len(self._sockets) > self._most:
                await self._make_room(f"The HTTP port is full, at {self._most:,} connections.")

    async def _make_room(self, cause: str) -> None:
        self._monitor.warn(
            "connections",
            f"{cause} Idle connections are closed early, and new ones may wait. "
            "Raise the limit on open files (ulimit -n), or run more receivers.",
        )
        closed = self._close_longest_idle(_GRACE_S)
        await asyncio.sleep(0 if closed else _RETRY_S)
        if not closed:
            self._forget_closed()

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(IDLE_TIMEOUT_S / 30)
            self._forget_closed()
            while self._close_longest_idle(IDLE_TIMEOUT_S):
                pass

    def _close_longest_idle(self, at_least_s: float) -> bool:
        connection = next(iter(self._idle_since), None)
        if connection is None or time.monotonic() - self._idle_since[connection] < at_least_s:
            return False
        del self._idle_since[connection]
        # Its transport then closes it, even amid a TLS handshake or an answer that nobody reads.
        with suppress(OSError):
            self._sockets.pop(connection).shutdown(socket.SHUT_RDWR)
        return True

    def _forget_closed(self) -> None:
        for connection in [key for key, accepted in self._sockets.items() if accepted.fileno() < 0]:
            del self._sockets[connection]
            self._idle_since.pop(connection, None)


async def _serve(accepted: socket.socket, connection: asyncio.Protocol, tls: ssl.SSLContext | None) -> None:
    with suppress(OSError):  # a failed TLS handshake, after which asyncio closes the socket
        await asyncio.get_running_loop().connect_accepted_socket(lambda: connection, accepted, ssl=tls)
