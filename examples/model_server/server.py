"""The HTTP side: routes a request to its wire format, runs the script and keeps the books."""

import json
import socket
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import islice
from typing import Any, Self
from urllib.parse import parse_qsl, unquote, urlsplit

from examples.model_server.exchange import Prompt, Reply, Usage
from examples.model_server.ledger import Attempt, Ledger
from examples.model_server.prompt_cache import Clock, PromptCache
from examples.model_server.tokens import Meter
from examples.model_server.wire import Request, Response, Turn, Wire, find_wires

Script = Callable[[Prompt], Reply]


class ModelServer:
    def __init__(
        self,
        script: Script = lambda prompt: Reply("This is a scripted answer."),
        *,
        automatic_caching: bool = False,
        strict_caching: bool = False,  # The providers' own rules, with automatic caching on.
        min_cache_tokens: int = 1024,
        reject_stream_options: bool = False,  # As some OpenAI-compatible servers do, with a 400.
    ) -> None:
        self.script = script
        self.reject_stream_options = reject_stream_options
        self.ledger = Ledger()
        self.clock = Clock()
        cache = PromptCache(self.clock, strict=strict_caching, min_tokens=min_cache_tokens)
        self._meter = Meter(cache, automatic_caching=automatic_caching or strict_caching)
        self._wires = find_wires()
        self._queued: deque[Reply] = deque()
        self._script_errors: list[Exception] = []

    def __enter__(self) -> Self:
        self._listener = _Listener(self)
        self.url = f"http://127.0.0.1:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.stop()
        if self._script_errors:
            raise self._script_errors[0]

    def queue(self, *replies: Reply) -> None:
        """Give these replies to the next attempts, in order, before going back to the script."""
        self._queued.extend(replies)

    def respond(self, request: Request) -> tuple[Response, Reply]:
        """The response, and the reply that says how to pace it."""
        for wire in self._wires:
            if response := wire.serve_unbilled(request):
                return response, Reply()
            if prompt := wire.read(request):
                reply = wire.billable(self._choose_reply(prompt))
                return self._answer(wire, prompt, reply), reply
        return Response({"error": {"message": f"No wire format serves {request.path}."}}, 404), Reply()

    def _choose_reply(self, prompt: Prompt) -> Reply:
        if self.reject_stream_options and "stream_options" in prompt.body:
            return Reply("Unrecognized request argument supplied: stream_options", status=400)
        with suppress(IndexError):
            return self._queued.popleft()
        try:
            return self.script(prompt)
        except Exception as error:
            self._script_errors.append(error)
            return Reply(f"The script raised {error!r}.", status=400)

    def _answer(self, wire: Wire, prompt: Prompt, reply: Reply) -> Response:
        answered = reply.status == 200
        usage = (reply.tokens or self._meter.measure(prompt, reply)) if answered else Usage()
        turn = Turn(uuid.uuid4().hex[:24], prompt, reply, usage)
        self.ledger.append(
            Attempt(
                **vars(usage),
                status=reply.status,
                api=prompt.api,
                model=turn.model,
                agent=prompt.agent,
                response_id=turn.id if answered else None,  # Each wire puts its own prefix before it.
                headers=prompt.headers,
                prompt=prompt,
                reply=reply,
            )
        )
        if answered:
            response = wire.answer(turn)
            headers = {"content-type": wire.stream_type} if prompt.stream else {}
        else:
            response = wire.error(reply.status, reply.text or f"Scripted error {reply.status}.")
            headers = {"retry-after-ms": str(reply.retry_after_ms)}
        headers |= {"x-request-id": f"req_{turn.id}", "request-id": f"req_{turn.id}"}
        return replace(response, headers=headers | response.headers)


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256
    block_on_close = False

    def __init__(self, model_server: ModelServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.model_server = model_server
        self.connections: set[socket.socket] = set()

    def stop(self) -> None:
        with suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # Wakes the loop, which would otherwise wait out its poll.
        self.shutdown()
        self.server_close()
        # Clients keep connections alive, and each one holds a thread.
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # Clients may hang up.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def do_POST(self) -> None:
        response, reply = self.server.model_server.respond(self._read_request())
        time.sleep(reply.delay)
        self.close_connection |= reply.drop_after is not None
        if not isinstance(response.body, dict):
            self._start(response, {"transfer-encoding": "chunked"})
            for event in islice(response.body, reply.drop_after):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(event), event))
                if reply.chunk_delay:
                    time.sleep(reply.chunk_delay)
            if reply.drop_after is None:
                self.wfile.write(b"0\r\n\r\n")
        elif reply.drop_after is None:
            body = json.dumps(response.body).encode()
            self._start(response, {"content-type": "application/json", "content-length": str(len(body))})
            self.wfile.write(body)

    do_GET = do_POST

    def _read_request(self) -> Request:
        url = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = json.loads(self.rfile.read(int(headers.get("content-length", 0))) or "{}")
        return Request(self.command, unquote(url.path), dict(parse_qsl(url.query)), headers, body)

    def _start(self, response: Response, headers: dict[str, str]) -> None:
        self.send_response(response.status)
        for name, value in ({"content-type": "text/event-stream"} | response.headers | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        """The ledger is the log."""
