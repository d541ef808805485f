"""Amazon Bedrock, through boto3."""

import functools
import json
from typing import Any

from tollgraph.instrumentations.clients.bodies import parsed
from tollgraph.instrumentations.clients.exchange import Exchange, current_exchange
from tollgraph.instrumentations.clients.streams import WatchedStream
from tollgraph.instrumentations.clients.wrapper import Arguments, Unpacked, traced, with_argument
from tollgraph.instrumentations.patching import Patches
from tollgraph.providers.api import Api, Json
from tollgraph.providers.bedrock import CONVERSE, INVOKE, event_from_headers, invoke_api
from tollgraph.providers.content import mapping
from tollgraph.rewrites.draft import Draft, Format

_OPERATIONS = ("Converse", "ConverseStream", "InvokeModel", "InvokeModelWithResponseStream")


def _read(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> tuple[str, Api, Json, Json] | None:
    """The operation, its format, its parameters and the body among them."""
    given = dict(zip(("operation_name", "api_params"), args, strict=False)) | kwargs
    operation, parameters = given["operation_name"], given["api_params"]
    if operation not in _OPERATIONS or client.meta.service_model.service_name != "bedrock-runtime":
        return None
    if not operation.startswith("Invoke"):
        return operation, CONVERSE, parameters, parameters
    sent = parameters.get("body")  # it may be a file, which reading would use up
    body = mapping(isinstance(sent, str | bytes | bytearray) and parsed(sent))
    return operation, invoke_api(str(parameters.get("modelId", ""))), parameters, body


def _begin(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Exchange | None:
    if not (request := _read(client, args, kwargs)):
        return None
    operation, api, parameters, body = request
    # A model's or a system profile's ARN ends in the id that has a price.
    model = str(parameters.get("modelId", "")).rpartition("/")[2]
    return Exchange.begin(api, model, "aws.bedrock", body, {}, streamed=operation.endswith("Stream"))


def _unpack(client: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Unpacked | None:
    if not (request := _read(client, args, kwargs)) or request[1] not in (CONVERSE, INVOKE):
        return None
    _, api, parameters, body = request
    kind: Format = "converse" if api is CONVERSE else "messages" if "anthropic_version" in body else "other"

    def repack(draft: Draft) -> Arguments:
        changed = draft.body if api is CONVERSE else parameters
        if api is INVOKE and draft.body is not body:
            changed = parameters | {"body": json.dumps(draft.body)}
        return with_argument((args, kwargs), 1, "api_params", changed | {"modelId": draft.model})

    return Unpacked(Draft(kind, str(parameters.get("modelId", "")), body, "aws.bedrock"), repack)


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
    patches.wrap("botocore.client", "BaseClient._make_api_call", traced(_begin, _deliver, _unpack))
    patches.wrap("botocore.endpoint", "Endpoint._needs_retry", _count_retry)
