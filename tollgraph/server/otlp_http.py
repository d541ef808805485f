"""The HTTP side: OTLP in protobuf and JSON, health, metrics and the page."""

import asyncio
import logging

from aiohttp import hdrs, web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from google.protobuf import json_format
from google.protobuf.empty_pb2 import Empty
from google.protobuf.message import Message
from prometheus_client import generate_latest

from tollgraph.ingest.formats import otlp_json, otlp_protobuf
from tollgraph.server.access import Access
from tollgraph.server.connections import HttpConnections
from tollgraph.server.export import Export
from tollgraph.server.intake import UPLOAD_TIMEOUT_S, Intake, Reserve
from tollgraph.server.live_page import LivePage
from tollgraph.server.monitor import logger
from tollgraph.server.refusals import RETRY_AFTER_S, Reason, Refusal, too_large

_JSON = "application/json"
_PROTOBUF = "application/x-protobuf"
_DECODERS = {
    _JSON: otlp_json.decode,
    _PROTOBUF: otlp_protobuf.decode,
    "application/protobuf": otlp_protobuf.decode,
}
_HEALTH = "/healthz"
_PAGE = "/"


class HttpRoutes:
    def __init__(self, intake: Intake, access: Access, page: LivePage, connections: HttpConnections) -> None:
        self._connections = connections
        self._intake = intake
        self._access = access
        self._live_page = page

    def runner(self, close_s: float) -> web.AppRunner:
        errors = logging.Logger(logger.name)  # unregistered, so that the filter is this receiver's alone
        errors.parent = logger
        errors.addFilter(self._worth_a_traceback)
        return web.AppRunner(
            self._application(),
            logger=errors,
            access_log=None,
            auto_decompress=False,  # the writer does it, within the limit and one request at a time
            shutdown_timeout=close_s,
        )

    def _worth_a_traceback(self, record: logging.LogRecord) -> bool:
        if not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)):
            return True
        self._intake.monitor.warn(
            "protocol",
            "The HTTP port got something other than HTTP/1. If that sender uses gRPC, point it at the gRPC "
            "port or set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf. If not, check http:// against https://.",
        )
        return False

    def _application(self) -> web.Application:
        """Every route is behind the token, except the health check."""

        @web.middleware
        async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
            with self._connections.busy(request.protocol):
                return await self._guard(request, handler)

        app = web.Application(middlewares=[guard])
        app.add_routes(
            [
                web.post("/v1/traces", self._traces),
                web.post("/v1/{signal:logs|metrics}", self._ignore),
                web.get(_HEALTH, self._health),
                web.get("/metrics", self._metrics),
                web.get(_PAGE, self._page),
            ]
        )
        return app

    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.path != _HEALTH:
                self._access.check(request.headers.get(hdrs.AUTHORIZATION, ""))
            return await handler(request)
        except web.HTTPNotFound:
            return self._refuse(request, Refusal(Reason.NOT_FOUND, "Traces go to POST /v1/traces."))
        except web.HTTPMethodNotAllowed as error:
            response = self._refuse(request, Refusal(Reason.WRONG_METHOD, "Traces go to POST /v1/traces."))
            response.headers[hdrs.ALLOW] = error.headers[hdrs.ALLOW]
            return response
        except Refusal as refusal:
            return self._refuse(request, refusal)

    def _refuse(self, request: web.Request, refusal: Refusal) -> web.Response:
        self._intake.monitor.count_refusal(refusal)
        response = _answer(request, refusal.status(), refusal.reason.http_status)
        if refusal.reason.retryable:
            response.headers[hdrs.RETRY_AFTER] = str(RETRY_AFTER_S)
        if refusal.reason is Reason.UNAUTHORIZED:
            response.headers[hdrs.WWW_AUTHENTICATE] = (
                'Basic realm="tollgraph"' if request.path == _PAGE else "Bearer"
            )
        return response

    async def _traces(self, request: web.Request) -> web.Response:
        decode = _DECODERS.get(request.content_type)
        if decode is None:
            raise Refusal(Reason.UNSUPPORTED, f"Content-Type must be {_PROTOBUF} or {_JSON}.")
        encoding = request.headers.get(hdrs.CONTENT_ENCODING, "").lower()
        if encoding not in ("", "identity", "gzip"):
            raise Refusal(Reason.UNSUPPORTED, "Set the exporter's compression to gzip or none.")
        async with self._intake.admit() as reserve:
            export = Export(await self._body(request, reserve), decode, gzipped=encoding == "gzip")
            return _answer(request, await self._intake.store(export))

    async def _body(self, request: web.Request, reserve: Reserve) -> bytes:
        limit = self._intake.max_request_bytes
        if (request.content_length or 0) > limit:
            raise too_large(limit)
        body = bytearray()
        try:
            async with asyncio.timeout(UPLOAD_TIMEOUT_S):
                async for piece in request.content.iter_any():
                    if len(body) + len(piece) > limit:
                        raise too_large(limit)
                    reserve(len(piece))
                    body += piece
        except (ConnectionError, web.RequestPayloadError):
            raise Refusal(Reason.MALFORMED, "The request's body was cut off.") from None
        return bytes(body)

    async def _ignore(self, request: web.Request) -> web.Response:
        """An error would fill the logs of every app that sends all its signals to one endpoint."""
        async with self._intake.admit() as reserve:
            await self._body(request, reserve)
        self._intake.monitor.count_ignored(request.match_info["signal"])
        return _answer(request, Empty())

    async def _health(self, request: web.Request) -> web.Response:
        trouble = self._intake.trouble()
        return web.Response(status=503 if trouble else 200, text=f"{trouble or 'ok'}\n")

    async def _metrics(self, request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        self._intake.traffic.start()
        traffic = await asyncio.to_thread(generate_latest, self._intake.traffic)  # it can be megabytes
        return web.Response(body=generate_latest(self._intake.monitor) + traffic, headers=headers)

    async def _page(self, request: web.Request) -> web.Response:
        self._access.check_host(request.headers.get(hdrs.HOST, ""))
        return await self._live_page.respond(request)


def _answer(request: web.Request, message: Message, status: int = 200) -> web.Response:
    """In protobuf if the request was, and otherwise in JSON, which a person can read too."""
    if _DECODERS.get(request.content_type) is otlp_protobuf.decode:
        return web.Response(
            status=status, body=message.SerializeToString(), content_type=request.content_type
        )
    body = json_format.MessageToJson(message, indent=None).encode()
    return web.Response(status=status, body=body, content_type=_JSON)
