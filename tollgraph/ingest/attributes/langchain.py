"""LangChain's result of a model call, which several tracers keep whole."""

from typing import Any

from tollgraph.ingest.attributes.values import dig, items, mapping


def _message(result: dict[str, Any]) -> dict[str, Any]:
    message = mapping(dig(result, "generations", 0, 0, "message") or result)
    return mapping(message.get("kwargs")) or message


def is_result(body: dict[str, Any]) -> bool:
    """A whole result, or only its message."""
    return "generations" in body or "response_metadata" in _message(body)


def own_usage(result: dict[str, Any]) -> dict[str, Any]:
    return mapping(_message(result).get("usage_metadata"))


def is_replayed(body: dict[str, Any]) -> bool:
    """LangChain replays a cached answer with its first usage, and marks it with a cost of 0."""
    return is_result(body) and own_usage(body).get("total_cost") == 0


def provider_body(result: dict[str, Any]) -> dict[str, Any]:
    """What is left of the provider's response, put together again."""
    message = _message(result)
    places = (
        result.get("llm_output"),
        dig(result, "generations", 0, 0, "generation_info"),
        message.get("response_metadata"),
    )
    body = {key: value for place in places for key, value in mapping(place).items() if value}
    hosted_tools = items(dig(message, "additional_kwargs", "tool_outputs"))
    content = message.get("content")
    blocks = content if type(content) is list else []
    return body | {
        "id": body.get("id") or message.get("id"),
        "model_version": body.get("model_version") or body.get("model_name"),
        "usage": body.get("usage") or body.get("token_usage"),
        "content": blocks,
        "output": hosted_tools or blocks,
    }
