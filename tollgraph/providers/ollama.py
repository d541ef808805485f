"""Ollama's own wire format."""

from tollgraph.model import conventions as names
from tollgraph.providers.api import Api, Json
from tollgraph.providers.content import count, label, text_of
from tollgraph.providers.messages import prompt_of


def _facts(heard: Json) -> Json:
    read = count(heard.get("prompt_eval_count"))
    return {
        names.RESPONSE_MODEL: label(heard.get("model")),
        names.INPUT_TOKENS: read,
        names.OUTPUT_TOKENS: None if read is None else count(heard.get("eval_count", 0)),
    }


def _api(operation: str, messages: str) -> Api:
    return Api(
        operation,
        prompt=lambda body: prompt_of(body.get("system"), body.get("tools"), body.get(messages)),
        text=lambda event: text_of(event.get("message") or event.get("response")),
        kept=("model", "prompt_eval_count", "eval_count"),
        facts=_facts,
        sdk="ollama",
        usage_marker=b"eval_count",
    )


APIS = {
    "/api/chat": _api("chat", "messages"),
    "/api/generate": _api("text_completion", "prompt"),
    "/api/embed": _api("embeddings", "input"),
    "/api/embeddings": _api("embeddings", "prompt"),
}
