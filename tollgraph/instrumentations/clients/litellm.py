"""LiteLLM, read at the point where it sends HTTP.

Its results will not do: it estimates missing usage without saying so, and repeats usage on a cache hit.
The routes that use the openai SDK do not pass here, so that SDK's instrumentation counts them, once.
"""

import functools
import json
import re
import weakref
from contextvars import ContextVar
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import SplitResult, quote, unquote, urlsplit

from opentelemetry.context import Context

from tollgraph.instrumentations.clients import aws_signatures
from tollgraph.instrumentations.clients.bodies import parsed, watch_response
from tollgraph.instrumentations.clients.exchange import Exchange
from tollgraph.instrumentations.clients.wrapper import (
    Arguments,
    Unpacked,
    traced,
    traced_async,
    with_argument,
)
from tollgraph.instrumentations.patching import Patches
from tollgraph.model import conventions as names
from tollgraph.providers import anthropic as anthropic_api
from tollgraph.providers import bedrock as bedrock_api
from tollgraph.providers import endpoints
from tollgraph.providers import gemini as gemini_api
from tollgraph.providers import ollama as ollama_api
from tollgraph.providers import openai as openai_api
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import mapping
from tollgraph.providers.hosts import maker_of, provider_at
from tollgraph.rewrites.draft import CannotApply, Draft, format_of
from tollgraph.tracer.context import current_context
from tollgraph.tracer.guard import Enforced, contained

_BY_PATH_END = {
    **ollama_api.APIS,
    "/v1/messages": anthropic_api.MESSAGES,
    ":rawPredict": anthropic_api.MESSAGES,
    ":streamRawPredict": anthropic_api.MESSAGES,
}
# A request in any other format is still a call, with usage only if that has OpenAI's shape.
_BY_CALL_TYPE = {
    "completion": openai_api.CHAT,
    "text_completion": openai_api.COMPLETIONS,
    "responses": openai_api.RESPONSES,
    "embedding": openai_api.EMBEDDINGS,
    "rerank": replace(openai_api.EMBEDDINGS, operation="rerank"),
    **dict.fromkeys(("image_generation", "image_edit"), endpoints.IMAGES),
    "transcription": endpoints.TRANSCRIPTION,
    "speech": endpoints.SPEECH,
    **dict.fromkeys(
        ("create_video", "video_generation", "video_remix", "video_edit", "video_extension"), endpoints.VIDEO
    ),
    "create_batch": endpoints.BATCH,
}
_PROVIDERS = {
    "azure": "azure.ai.openai",
    "azure_ai": "azure",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "vertex_ai_beta": "gcp.vertex_ai",
    "ollama_chat": "ollama",
    "xai": "x_ai",
}
# These name a format or a gateway, and not who bills.
_NOT_PROVIDERS = ("", "openai", "anthropic", "custom_openai", "openai_like", "litellm_proxy")
_ERROR_TRANSLATORS = {
    "litellm": "exception_type",
    "litellm.main": "exception_type",
    "litellm.litellm_core_utils.streaming_handler": "CustomStreamWrapper._handle_stream_fallback_error",
}
_MAX_CAUSES = 8
_POSITIONS = ("url", "data", "json")
_BEDROCK_PATH = re.compile(r"/model/(?:.*/)?([^/]+)/(converse|invoke)(-stream|-with-response-stream)?$")
_MODEL_IN_PATH = re.compile(r"(/models/)[^/:]+(?=:)|(/model/).+(?=/(?:converse|invoke))")

# LiteLLM announces each request to its log object. It may send a stream's later, from the reader's context.
_announced: ContextVar["weakref.ref[Any] | None"] = ContextVar("tollgraph-litellm", default=None)
_openers: "weakref.WeakKeyDictionary[Any, Context]" = weakref.WeakKeyDictionary()


def _announce(pre_call: Any, log: Any, args: Any, kwargs: Any) -> Any:
    with contained("noting a request"):
        _openers.setdefault(log, current_context())
        _announced.set(weakref.ref(log))
    return pre_call(*args, **kwargs)


def _route(path: str) -> tuple[Api | None, str | None]:
    """The wire format, and the model if the path names it."""
    if found := _BEDROCK_PATH.search(path):
        model = found[1]
        invoked = anthropic_api.MESSAGES if "anthropic" in model else bedrock_api.invoke_api(model)
        return bedrock_api.CONVERSE if found[2] == "converse" else invoked, model
    if (routed := gemini_api.route(path))[0]:
        return routed
    known = next((api for end, api in _BY_PATH_END.items() if path.endswith(end)), None)
    return known or endpoints.api_at(path, under_any_base=True), None


def _platform(url: SplitResult, route: Any) -> str | None:
    """Who bills, if the host or LiteLLM's route says."""
    route = str(route or "")
    named = None if route in _NOT_PROVIDERS else _PROVIDERS.get(route, route)
    return provider_at(url.hostname or "", url.port) or named


def _destination(url: SplitResult) -> Json:
    return {names.SERVER_ADDRESS: url.hostname, names.SERVER_PORT: url.port, names.SDK: "litellm"}


class _Post(NamedTuple):
    api: Api
    url: SplitResult
    model: Any
    platform: str | None
    body: Json
    body_argument: str
    streamed: bool
    opener: Context | None


def _read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Post | None:
    given = dict(zip(_POSITIONS, args, strict=False)) | kwargs
    url = urlsplit(str(given["url"]))
    log: Any = given.get("logging_obj") or ((latest := _announced.get()) and latest())
    details = mapping(getattr(log, "model_call_details", None))
    api, model = _route(unquote(url.path))
    is_announced = url.path == urlsplit(str(mapping(details.get("additional_args")).get("api_base"))).path
    if is_announced and (meant := _BY_CALL_TYPE.get(str(log.call_type).removeprefix("a"))):
        api = api or meant
        if meant.operation in names.NOT_CHAT:  # Gemini, for one, draws and speaks through its chat endpoint
            api = replace(api, operation=meant.operation)
    if api is None:
        return None
    if not (is_announced or given.get("logging_obj")):
        log, details = None, {}
    body_argument = next(filter(given.get, ("json", "data")), "content")
    sent = given.get(body_argument)
    body = mapping(parsed(sent) if isinstance(sent, str | bytes) else sent)
    model = model or body.get("model") or details.get("model")
    platform = _platform(url, details.get("custom_llm_provider"))
    streamed = bool(body.get("stream")) or "stream" in url.path.rpartition("/")[2].lower()
    opener = _openers.get(log) if log and streamed else None
    return _Post(api, url, model, platform, body, body_argument, streamed, opener)


def _begin(_handler: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    if not (post := _read(args, kwargs)):
        return None
    provider = post.platform or maker_of(str(post.model))
    where = _destination(post.url)
    return Exchange.begin(
        post.api, post.model, provider, post.body, where, streamed=post.streamed, parent=post.opener
    )


def _unpack(_handler: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Unpacked | None:
    if not (post := _read(args, kwargs)) or not (kind := format_of(post.api)) or not post.body:
        return None
    model = str(post.model or "")

    def repack(draft: Draft) -> Arguments:
        path = post.url.path
        if draft.model != model:
            path = _MODEL_IN_PATH.sub(
                lambda found: (found[1] or found[2]) + quote(draft.model, safe="@"), path
            )
            if path == post.url.path and ("model" not in post.body or "/deployments/" in path):
                raise CannotApply("the request has no place that names its model")
        url, text = post.url._replace(path=path).geturl(), json.dumps(draft.body)
        changed = with_argument((args, kwargs), 0, "url", url)
        if headers := kwargs.get("headers"):
            unsized = {name: value for name, value in headers.items() if name.lower() != "content-length"}
            changed = changed[0], changed[1] | {"headers": aws_signatures.signed_again(unsized, url, text)}
        if post.body_argument == "content":
            return changed[0], changed[1] | {"content": text}
        body = draft.body if post.body_argument == "json" else text
        return with_argument(changed, _POSITIONS.index(post.body_argument), post.body_argument, body)

    return Unpacked(Draft(kind, model, post.body, post.platform), repack, post.opener)


def _deliver(is_async: bool, exchange: Exchange, response: Any) -> Any:
    exchange.see(bedrock_api.event_from_headers(response.headers))
    watch_response(exchange, response, is_async=is_async)
    return response


def _begin_ocr(_module: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    """LiteLLM sends OCR from native code, so its public function is the only place to see it."""
    if kwargs.get("aocr"):  # `ocr` then only returns a coroutine
        return None
    given = dict(zip(("model", "document", "api_key", "api_base"), args, strict=False)) | kwargs
    name = str(given.get("model"))
    route, model = name.split("/", 1) if "/" in name else (None, name)
    url = urlsplit(str(given.get("api_base") or ""))
    provider = _platform(url, given.get("custom_llm_provider") or route) or maker_of(model)
    return Exchange.begin(endpoints.OCR, model, provider, {}, _destination(url), streamed=False)


def _deliver_ocr(exchange: Exchange, result: Any) -> Any:
    exchange.see(result.model_dump(include={"usage_info"}))
    return result


def _let_limits_through(translate: Any, _instance: Any, args: Any, kwargs: Any) -> Any:
    """LiteLLM would turn a limit that the user enforces into a connection error."""
    error = kwargs.get("original_exception") or next(iter(args), None)
    for _ in range(_MAX_CAUSES):
        if isinstance(error, Enforced):
            raise error
        error = getattr(error, "__context__", None)
    return translate(*args, **kwargs)


def install(patches: Patches) -> None:
    module = "litellm.llms.custom_httpx.http_handler"
    patches.wrap(module, "HTTPHandler.post", traced(_begin, functools.partial(_deliver, False), _unpack))
    patches.wrap(
        module, "AsyncHTTPHandler.post", traced_async(_begin, functools.partial(_deliver, True), _unpack)
    )
    patches.wrap("litellm.litellm_core_utils.litellm_logging", "Logging.pre_call", _announce)
    aws_signatures.install(patches)
    patches.wrap("litellm", "ocr", traced(_begin_ocr, _deliver_ocr))
    patches.wrap("litellm", "aocr", traced_async(_begin_ocr, _deliver_ocr))
    for holder, name in _ERROR_TRANSLATORS.items():
        patches.wrap(holder, name, _let_limits_through)
