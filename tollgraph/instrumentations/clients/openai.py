"""The openai SDK, and so Azure and every compatible server."""

import re
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from tollgraph.config.environment import switch_setting
from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.stainless import Outgoing, install_hooks
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.model.units import UNITS, as_attributes
from tollgraph.providers import openai as openai_api
from tollgraph.providers.api import Api, Json
from tollgraph.providers.endpoints import api_at
from tollgraph.providers.hosts import provider_at
from tollgraph.tracer.call import ModelCall

STREAM_USAGE_VARIABLE = "TOLLGRAPH_STREAM_USAGE"

_POLL = re.compile(r"/responses/([^/]+)(/cancel)?")
# With any of these, the provider adds text that the request does not show.
_STORED_CONTEXT = ("previous_response_id", "conversation", "prompt")
_MAX_UNFINISHED = 1_024
_MAX_CONTAINERS = 4_096
_containers: dict[str | None, None] = {}  # those already billed, oldest first
_unfinished: dict[str, ModelCall] = {}


class ResponseExchange(Exchange):
    """A request to the Responses API, over HTTP or a WebSocket."""

    @classmethod
    def begin(
        cls, api: Api, model: Any, provider: str | None, body: Json, attributes: Json, **options: Any
    ) -> Exchange:
        if any(map(body.get, _STORED_CONTEXT)):
            attributes = {**attributes, names.MESSAGES_CHARS: None}
        exchange = super().begin(api, model, provider, body, attributes, **options)
        exchange.heard["tools"] = body.get("tools")  # these name the image tool's model
        return exchange

    def facts(self) -> Json:
        """Code is billed by the container, once, however many responses run code in it."""
        facts = super().facts()
        used = set(openai_api.code_containers(self.heard))
        if used and None not in used and self.call.provider in ("openai", "azure.ai.openai"):
            facts.pop(UNITS["code_executions"].attribute or "", None)
            facts |= as_attributes(containers=sum(container not in _containers for container in used))
            _containers.update(dict.fromkeys(used))
            for oldest in list(_containers)[:-_MAX_CONTAINERS]:
                _containers.pop(oldest, None)
        return facts


class _Background(ResponseExchange):
    """A response that may be finished only when a later poll finds it."""

    def record(self, error: BaseException | None) -> None:
        super().record(error)
        if (key := self.call.facts.get(names.RESPONSE_ID)) and names.INPUT_TOKENS not in self.call.facts:
            _unfinished[key] = self.call
            if len(_unfinished) > _MAX_UNFINISHED:
                _unfinished.pop(next(iter(_unfinished)), None)


class _Poll(Exchange):
    """No call of its own: the first to see usage adds it to the call that started the response."""

    def record(self, error: BaseException | None) -> None:
        facts = self.api.facts(self.heard)
        call = _unfinished.pop(facts[names.RESPONSE_ID], None) if names.INPUT_TOKENS in facts else None
        if call:
            call.add_span(facts)


class _UsageAdded(Exchange):
    """A chat stream for which we asked for usage, which the app must not see."""


def _should_ask_for_usage(request: Outgoing) -> bool:
    """Only where the option is known to be accepted, unless the user says otherwise."""
    if request.body.get("stream_options") or "X-Stainless-Raw-Response" in (request.options.headers or ()):
        return False
    if (choice := switch_setting(STREAM_USAGE_VARIABLE)) is not None:
        return choice
    return provider_at(request.client.base_url.host) == "openai"


def _begin(request: Outgoing) -> Exchange | None:
    api, body = api_at(request.path), request.body
    if api is None or request.options.method != "post":
        polled = _POLL.fullmatch(request.path) if _unfinished else None
        call = polled and _unfinished.get(polled[1])
        return _Poll(openai_api.RESPONSES, call, streamed=request.streamed) if call else None
    if api is openai_api.RESPONSES:
        return request.begin(_Background if body.get("background") else ResponseExchange, api)
    if request.streamed and api is openai_api.CHAT and _should_ask_for_usage(request):
        exchange = request.begin(_UsageAdded, api)
        request.options.json_data = {**request.options.json_data, "stream_options": {"include_usage": True}}
        return exchange
    return request.begin(Exchange, api)


def _was_asked_for(chunk: Any) -> bool:
    if getattr(chunk, "usage", None) is not None:
        return bool(chunk.choices)
    getattr(chunk, "__pydantic_fields_set__", set()).discard("usage")
    return True


async def _asked_for(chunks: Any) -> AsyncIterator[Any]:
    async with aclosing(chunks):
        async for chunk in chunks:
            if _was_asked_for(chunk):
                yield chunk


def _deliver(exchange: Exchange, stream: Any) -> Any:
    if type(exchange) is _UsageAdded:
        chunks = stream._iterator
        is_async = isinstance(chunks, AsyncIterator)
        stream._iterator = _asked_for(chunks) if is_async else (c for c in chunks if _was_asked_for(c))
    return stream


def install(patches: Patches) -> None:
    install_hooks(patches, "openai", _begin, _deliver)
    patches.on_undo(_unfinished.clear)
    patches.on_undo(_containers.clear)
