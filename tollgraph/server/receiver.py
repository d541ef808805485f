"""A receiver's life: check the store, open the ports, run, drain."""

import asyncio
import errno
import os
import signal
import socket
import threading
import uuid
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import NamedTuple

import grpc

from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.server.access import Access
from tollgraph.server.connections import HttpConnections, raise_file_limit
from tollgraph.server.intake import MAX_REQUEST_BYTES, Intake
from tollgraph.server.live_page import LivePage
from tollgraph.server.monitor import logger
from tollgraph.server.otlp_grpc import GrpcServices
from tollgraph.server.otlp_http import HttpRoutes
from tollgraph.store.store import SPANS_FOLDER, Store

# Together they stay under the 30 s that Kubernetes allows between SIGTERM and SIGKILL.
DRAIN_S = 20
_CLOSE_S = 2


class Ports(NamedTuple):
    http: int
    grpc: int


@dataclass
class Receiver:
    store: Store
    config: Config
    ports: Ports
    access: Access = field(default_factory=Access)
    max_request_bytes: int = MAX_REQUEST_BYTES
    # Runs on a thread of its own. The process may end in the middle of it.
    upkeep: Callable[[Store], object] | None = None
    upkeep_interval_s: float = 60

    def run(self, ready: Callable[[Ports], None]) -> None:
        """Serve until SIGTERM or Ctrl-C, then drain."""

        async def serve() -> None:
            loop, stop = asyncio.get_running_loop(), asyncio.Event()
            for number in (signal.SIGTERM, signal.SIGINT):
                try:
                    loop.add_signal_handler(number, stop.set)
                except NotImplementedError:  # Windows
                    signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
            async with self.listening() as ports:
                ready(ports)
                await stop.wait()

        raise_file_limit()
        asyncio.run(serve())

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[Ports]:
        intake = Intake(self.store, self.config, self.max_request_bytes)
        async with AsyncExitStack() as stack:
            stack.callback(intake.traffic.stop)
            stack.callback(intake.writer.stop)
            intake.writer.start()
            ports = Ports(await self._start_http(intake, stack), await self._start_grpc(intake, stack))
            stack.push_async_callback(_drain, intake)
            _check_writable(self.store)
            stopped = threading.Event()
            stack.callback(stopped.set)
            threading.Thread(
                target=self._keep_up, args=[stopped], name="tollgraph-upkeep", daemon=True
            ).start()
            yield ports

    async def _start_http(self, intake: Intake, stack: AsyncExitStack) -> int:
        listener = stack.enter_context(self._bind(self.ports.http, "--port"))
        page = LivePage(self.store, self.config, needs_token=self.access.token is not None)
        stack.callback(page.close)
        connections = HttpConnections(intake.monitor)
        runner = HttpRoutes(intake, self.access, page, connections).runner(_CLOSE_S)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        tls = self.access.tls
        assert runner.server is not None
        await stack.enter_async_context(
            connections.accepting(listener, runner.server, tls.context if tls else None)
        )
        return int(listener.getsockname()[1])

    async def _start_grpc(self, intake: Intake, stack: AsyncExitStack) -> int:
        self._bind(self.ports.grpc, "--grpc-port").close()  # gRPC's own error does not name the cause
        server = GrpcServices(intake, self.access).server()
        address, tls = self.access.address(self.ports.grpc), self.access.tls
        try:
            if tls:
                credentials = grpc.ssl_server_credentials([(tls.key_pem, tls.certificate_pem)])
                port = server.add_secure_port(address, credentials)
            else:
                port = server.add_insecure_port(address)
        except RuntimeError:
            raise TollgraphError(f"gRPC cannot listen on {address}. Check --grpc-port and --host.") from None
        await server.start()
        stack.push_async_callback(server.stop, _CLOSE_S)
        return int(port)

    def _bind(self, port: int, option: str) -> socket.socket:
        host = self.access.host
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            return socket.create_server((host, port), family=family, dualstack_ipv6=host == "::")
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise TollgraphError(
                    f"Port {port} on {host} is in use, perhaps by a Collector or another tollgraph serve.\n"
                    f"Choose another with {option}; {option} 0 takes a free one."
                ) from None
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        except (ValueError, TypeError):
            cause = "no such address"
        raise TollgraphError(
            f"Cannot listen on {self.access.address(port)}: {cause}. Check --host and {option}."
        )

    def _keep_up(self, stopped: threading.Event) -> None:
        while self.upkeep and not stopped.wait(self.upkeep_interval_s):
            try:
                self.upkeep(self.store)
            except Exception as error:
                logger.warning("The store's upkeep failed, and will run again: %s", error)


async def _drain(intake: Intake) -> None:
    """The ports stay open meanwhile, because closing aiohttp's would cut off the uploads under way."""
    with suppress(TimeoutError):
        await asyncio.wait_for(intake.drain(), DRAIN_S)


def _check_writable(store: Store) -> None:
    probe = f"{SPANS_FOLDER}/.{uuid.uuid4().hex}.tmp"
    try:
        store.folder.write(probe, b"")
        store.folder.delete(probe)
    except OSError as error:
        raise TollgraphError(
            f"Cannot write to the store {store.location}: {error.strerror or error}.\n"
            "Make it writable, or name another with --store."
        ) from None
