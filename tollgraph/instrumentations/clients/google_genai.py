"""The google-genai SDK, for the Gemini API and Vertex AI.

Each HTTP attempt is a span, since one public method may retry, or make several calls to run functions.
"""

import copy
import functools
from typing import Any
from urllib.parse import urlsplit

from tollgraph.instrumentations.clients.bodies import parsed
from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.streams import WatchedAsyncStream, WatchedStream, opened_here
from tollgraph.instrumentations.clients.wrapper import (
    Arguments,
    Unpacked,
    traced,
    traced_async,
    with_argument,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.providers.content import mapping
from tollgraph.providers.gemini import GENERATE, route
from tollgraph.rewrites.draft import Draft


def _begin(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    given = dict(zip(("http_request", "stream"), args, strict=False)) | kwargs
    url = urlsplit(given["http_request"].url)
    api, model = route(url.path)
    if api is None or given["http_request"].method.lower() != "post":
        return None
    body = mapping(given["http_request"].data)
    model = model or str(body.get("model", "")).rpartition("/")[2]
    attributes = {names.SERVER_ADDRESS: url.hostname, names.SERVER_PORT: url.port}
    if body.get("cachedContent"):  # text that the request does not show
        attributes[names.MESSAGES_CHARS] = None
    if client.vertexai:
        attributes[names.REGION] = client.location
    return Exchange.begin(
        api, model, _provider_of(client), body, attributes, streamed=bool(given.get("stream"))
    )


def _unpack(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Unpacked | None:
    request = args[0] if args else kwargs["http_request"]
    api, model = route(urlsplit(request.url).path)
    if api is not GENERATE or not isinstance(request.data, dict):
        return None

    def repack(draft: Draft) -> Arguments:
        changed = copy.copy(request)
        changed.url, changed.data = request.url.replace(f"/{model}:", f"/{draft.model}:"), draft.body
        return with_argument((args, kwargs), 0, "http_request", changed)

    return Unpacked(Draft("gemini", model, request.data, _provider_of(client)), repack)


def _provider_of(client: Any) -> str:
    return "gcp.vertex_ai" if client.vertexai else "gcp.gemini"


def _deliver(method: str, watched: Any, exchange: Exchange, response: Any) -> Any:
    exchange.see_headers(response.headers)
    if exchange.streamed:
        # Reading from a copy avoids a reference cycle, which would keep a dropped stream's call open.
        events = watched(getattr(copy.copy(response), method)(), exchange, exchange.see)
        setattr(response, method, lambda: events)
    else:
        exchange.see(parsed(response.response_stream[0]))
    return response


def _open_stream(generate: Any, _models: Any, args: Any, kwargs: Any) -> Any:
    return opened_here(generate(*args, **kwargs))


async def _open_async_stream(generate: Any, _models: Any, args: Any, kwargs: Any) -> Any:
    return opened_here(await generate(*args, **kwargs))


def install(patches: Patches) -> None:
    deliver = functools.partial(_deliver, "segments", WatchedStream)
    deliver_async = functools.partial(_deliver, "async_segments", WatchedAsyncStream)
    module = "google.genai._api_client"
    patches.wrap(module, "BaseApiClient._request_once", traced(_begin, deliver, _unpack))
    patches.wrap(module, "BaseApiClient._async_request_once", traced_async(_begin, deliver_async, _unpack))
    patches.wrap("google.genai.models", "Models.generate_content_stream", _open_stream)
    patches.wrap("google.genai.models", "AsyncModels.generate_content_stream", _open_async_stream)
