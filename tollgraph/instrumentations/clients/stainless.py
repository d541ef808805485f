"""The hooks that the openai and anthropic SDKs share, since one generator wrote both."""

import copy
import functools
from collections.abc import Callable
from typing import Any

from tollgraph.instrumentations.clients.bodies import watch_response
from tollgraph.instrumentations.clients.exchange import Exchange, current_exchange
from tollgraph.instrumentations.clients.plain_json import ReadOnce, plain
from tollgraph.instrumentations.clients.wrapper import (
    Arguments,
    Deliver,
    Unpacked,
    count_retry,
    traced,
    traced_async,
    with_argument,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.providers.api import Json
from tollgraph.providers.hosts import maker_of, provider_at
from tollgraph.rewrites.draft import CannotApply, Draft, Format
from tollgraph.tracer.guard import contained

# Words in the names of client classes that are made for one cloud.
_CLOUDS = {
    "Azure": "azure.ai.openai",
    "Foundry": "azure",
    "Bedrock": "aws.bedrock",
    "Vertex": "gcp.vertex_ai",
}
_CHANGEABLE: dict[str, Format] = {
    "/chat/completions": "chat",
    "/responses": "responses",
    "/v1/messages": "messages",
}


class Outgoing:
    __slots__ = ("body", "client", "options", "path", "streamed")

    def __init__(self, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.client = client
        self.options = options = args[1] if len(args) > 1 else kwargs["options"]
        body = options.json_data if isinstance(options.json_data, dict) else {}
        self.body: Json = {**body, **options.extra_json} if options.extra_json else body
        self.path: str = options.url.partition("?")[0]
        self.streamed = bool(kwargs.get("stream"))

    def begin(self, kind: type[Exchange], api: Any) -> Exchange:
        url, model = self.client.base_url, self.body.get("model")
        provider = _platform_of(self.client, url) or maker_of(str(model))
        where = {names.SERVER_ADDRESS: url.host, names.SERVER_PORT: url.port}
        if provider == "gcp.vertex_ai":
            where[names.REGION] = getattr(self.client, "region", None)
        return kind.begin(api, model, provider, self.body, where, streamed=self.streamed)


def _platform_of(client: Any, url: Any) -> str | None:
    return _cloud_of(client.__class__) or provider_at(url.host, url.port)


@functools.lru_cache(maxsize=64)
def _cloud_of(client: type) -> str | None:
    lineage = " ".join(kind.__name__ for kind in client.__mro__)
    return next((provider for word, provider in _CLOUDS.items() if word in lineage), None)


def _unpack(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Unpacked | None:
    request = Outgoing(client, args, kwargs)
    if request.path not in _CHANGEABLE or request.options.method != "post":
        return None
    model = request.body.get("model") or ""
    model = str(getattr(model, "value", model))

    def repack(draft: Draft) -> Arguments:
        if draft.model != model and "/deployments/" in client.base_url.path:
            raise CannotApply("the client's URL names one Azure deployment, so it can reach no other")
        options = copy.copy(request.options)
        options.json_data = draft.body
        if options.extra_json:  # The SDK lays these over the body.
            options.extra_json = {key: draft.body[key] for key in options.extra_json if key in draft.body}
        return with_argument((args, kwargs), 1, "options", options)

    draft = Draft(_CHANGEABLE[request.path], model, request.body, _platform_of(client, client.base_url))
    return Unpacked(draft, repack, editable=_editable)


def _editable(draft: Draft) -> Draft | None:
    try:
        return draft._replace(body=plain(draft.body))
    except ReadOnce:
        return None


class _Hooks:
    def __init__(self, begin: Callable[[Outgoing], Exchange | None]) -> None:
        self._begin = begin

    def begin(self, client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
        return self._begin(Outgoing(client, args, kwargs))

    def process_response(self, is_async: bool, process: Any, client: Any, args: Any, kwargs: Any) -> Any:
        with contained("watching a response"):
            if (response := kwargs["response"]).status_code < 300:
                exchange = current_exchange()
                if exchange and not exchange.responded:
                    watch_response(exchange, response, is_async=is_async)
                # Middleware can send more requests for one call, for instance to a fallback model.
                elif getattr(client, "_middleware", None) and (extra := self.begin(client, (), kwargs)):
                    watch_response(extra, response, is_async=is_async)
                    extra.end_unless_handed_over()
        return process(*args, **kwargs)


def install_hooks(
    patches: Patches,
    package: str,
    begin: Callable[[Outgoing], Exchange | None],
    deliver: Deliver = lambda _exchange, result: result,
) -> None:
    module, hooks = f"{package}._base_client", _Hooks(begin)
    for client, trace in (("SyncAPIClient", traced), ("AsyncAPIClient", traced_async)):
        process = functools.partial(hooks.process_response, trace is traced_async)
        patches.wrap(module, f"{client}.request", trace(hooks.begin, deliver, _unpack))
        patches.wrap(module, f"{client}._process_response", process)
        patches.wrap(module, f"{client}._sleep_for_retry", count_retry)
