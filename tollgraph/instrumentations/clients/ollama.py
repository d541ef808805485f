"""The ollama client. It sends a streamed request only when the app starts to read."""

from collections.abc import AsyncIterator
from typing import Any

from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.streams import WatchedAsyncStream, WatchedStream, opened_here
from tollgraph.instrumentations.clients.wrapper import traced, traced_async
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.ollama import APIS
from tollgraph.tracer.guard import contained


def _begin(_client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    if (api := APIS.get(args[-1])) is None:
        return None
    body = kwargs["json"]
    return Exchange.begin(api, body.get("model"), "ollama", body, {}, streamed=bool(kwargs.get("stream")))


def _deliver(exchange: Exchange, answer: Any) -> Any:
    exchange.see(vars(answer))
    return answer


def _watched_later(stream: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def watch() -> Any:
        with contained("starting a call"):
            if exchange := _begin(None, args, kwargs):
                watched = WatchedAsyncStream if isinstance(stream, AsyncIterator) else WatchedStream
                return watched(stream, exchange, lambda part: _deliver(exchange, part))
        return stream

    return opened_here(stream, watch)


_whole, _whole_async = traced(_begin, _deliver), traced_async(_begin, _deliver)


def _request(send: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("stream"):
        return _watched_later(send(*args, **kwargs), args, kwargs)
    return _whole(send, client, args, kwargs)


async def _async_request(send: Any, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if kwargs.get("stream"):
        return _watched_later(await send(*args, **kwargs), args, kwargs)
    return await _whole_async(send, client, args, kwargs)


def install(patches: Patches) -> None:
    patches.wrap("ollama._client", "Client._request", _request)
    patches.wrap("ollama._client", "AsyncClient._request", _async_request)
