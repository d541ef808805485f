"""Reads a response that another tracer kept, and so whose wire format only its shape tells."""

import re
from typing import Any

from tollgraph.providers import anthropic, bedrock, gemini, ollama, openai
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import mapping

_ONLY_ANTHROPIC = {
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
    "server_tool_use",
    "iterations",
    "inference_geo",
}


def _camel_case(value: Any, levels: int = 3) -> Any:
    """Gemini's SDK renames the keys that were on the wire."""
    if not levels or not isinstance(value, dict | list):
        return value
    if isinstance(value, list):
        return [_camel_case(item, levels - 1) for item in value]
    return {
        re.sub("_(.)", lambda m: m[1].upper(), key): _camel_case(v, levels - 1) for key, v in value.items()
    }


def _reading(usage: Json, body: Json) -> tuple[Api, Json] | None:
    if "prompt_tokens" in usage:
        return openai.CHAT, body | {"usage": usage}
    if "input_tokens_details" in usage or body.get("object") == "response":
        return openai.RESPONSES, body | {"usage": usage}
    is_anthropic = body.get("type") == "message" or not _ONLY_ANTHROPIC.isdisjoint(usage)
    if "input_tokens" in usage and "total_tokens" not in usage and is_anthropic:
        return anthropic.MESSAGES, body | {"usage": usage}
    # Frameworks keep the grounding of the first candidate, and no candidates.
    is_grounded = body.get("groundingMetadata") or body.get("grounding_metadata")
    if "promptTokenCount" in usage or "prompt_token_count" in usage or is_grounded:
        return gemini.GENERATE, {"candidates": [body]} | body | {"usageMetadata": _camel_case(usage)}
    if "inputTokens" in usage:
        return bedrock.CONVERSE, body | {"usage": usage}
    if "prompt_eval_count" in (counts := usage or body):
        return ollama.APIS["/api/chat"], counts
    return None


def response_facts(usage: Json, body: Json) -> Json:
    """The span attributes that a live call would get, or none if the usage is in no provider's shape."""
    if reading := _reading(usage, body):
        api, answer = reading
        return api.facts(api.with_notes(answer))
    return {}


def helper_facts(body: Json) -> list[Json]:
    """Those of each call to another model that the provider made for this one."""
    if reading := _reading(mapping(body.get("usage")), body):
        api, answer = reading
        return api.helper_facts(api.with_notes(answer))
    return []
