"""Amazon Bedrock, through boto3."""

import functools
from typing import Any

from tollgraph.instrumentations.clients.bodies import parsed
from tollgraph.instrumentations.clients.exchange import Exchange, current_exchange
from tollgraph.instrumentations.clients.streams import WatchedStream
from tollgraph.instrumentations.clients.wrapper import traced
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.api import Json
from tollgraph.providers.bedrock import CONVERSE, event_from_headers, invoke_api
from tollgraph.providers.content import mapping

_OPERATIONS = ("Converse", "ConverseStream", "InvokeModel", "InvokeModelWithResponseStream")


def _begin(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    given = dict(zip(("operation_name", "api_params"), args, strict=False)) | kwargs
    operation, body = given["operation_name"], given["api_params"]
    if operation not in _OPERATIONS or client.meta.service_model.service_name != "bedrock-runtime":
        return None
    api, model = CONVERSE, str(body.get("modelId", ""))
    if operation.startswith("Invoke"):
        sent = body.get("body")  # it may be a file, which reading would use up
        api, body = invoke_api(model), mapping(isinstance(sent, str | bytes | bytearray) and parsed(sent))
    # A model's or a system profile's ARN ends in the id that has a price.
    model = model.rpartition("/")[2]
    return Exchange.begin(api, model, "aws.bedrock", body, {}, streamed=operation.endswith("Stream"))


def _see(exchange: Exchange, event: Json) -> None:
    for kind, inner in event.items():
        exchange.see(parsed(inner.get("bytes", b"")) if kind == "chunk" else inner)


def _deliver(exchange: Exchange, response: Json) -> Json:
    headers = response.get("ResponseMetadata", {}).get("HTTPHeaders", {})
    exchange.see_headers(headers)
    if exchange.streamed:
        key = "stream" if exchange.api is CONVERSE else "body"
        response[key] = WatchedStream(response[key], exchange, functools.partial(_see, exchange))
    elif exchange.api is CONVERSE:
        exchange.see(response)
    else:
        exchange.see(event_from_headers(headers))
    return response


def _count_retry(needs_retry: Any, _endpoint: Any, args: Any, kwargs: Any) -> Any:
    if (again := needs_retry(*args, **kwargs)) and (exchange := current_exchange()):
        exchange.retries += 1
    return again


def install(patches: Patches) -> None:
    patches.wrap("botocore.client", "BaseClient._make_api_call", traced(_begin, _deliver))
    patches.wrap("botocore.endpoint", "Endpoint._needs_retry", _count_retry)
