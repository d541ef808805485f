"""The app's only contact with the two SDKs. Nothing here knows about tollgraph."""

from dataclasses import dataclass
from typing import Any, Self

import anthropic
import openai

Messages = list[dict[str, Any]]


@dataclass(frozen=True)
class Models:
    gpt: openai.OpenAI
    claude: anthropic.Anthropic | None = None
    only_model: str | None = None  # Stands in for every model that an agent asks for.
    max_tokens: int = 2000

    @classmethod
    def scripted(cls, url: str) -> Self:
        """Clients for a loopback server, which gets no real key and needs no proxy."""
        return cls(
            openai.OpenAI(
                base_url=f"{url}/v1", api_key="none", http_client=openai.DefaultHttpxClient(trust_env=False)
            ),
            anthropic.Anthropic(
                base_url=url, api_key="none", http_client=anthropic.DefaultHttpxClient(trust_env=False)
            ),
        )

    def ask(
        self,
        model: str,
        system: str,
        messages: Messages,
        *,
        stream: bool,
        cache: bool,
        effort: str | None = None,
    ) -> str:
        model = self.only_model or model
        if self.claude and model.startswith("claude"):
            block = {"type": "text", "text": system}
            if cache:
                block["cache_control"] = {"type": "ephemeral"}
            request = {"model": model, "max_tokens": self.max_tokens, "system": [block], "messages": messages}
            return _ask_anthropic(self.claude, request, stream)
        messages = [{"role": "system", "content": system}, *messages]
        request = {"model": model, "max_completion_tokens": self.max_tokens, "messages": messages}
        if effort and not self.only_model:  # Another model may refuse it.
            request["reasoning_effort"] = effort
        return _ask_openai(self.gpt, request, stream)


def _ask_anthropic(client: anthropic.Anthropic, request: dict[str, Any], stream: bool) -> str:
    if stream:
        with client.messages.stream(**request) as events:
            return "".join(events.text_stream)
    return "".join(block.text for block in client.messages.create(**request).content if block.type == "text")


def _ask_openai(client: openai.OpenAI, request: dict[str, Any], stream: bool) -> str:
    if stream:
        chunks = client.chat.completions.create(
            **request, stream=True, stream_options={"include_usage": True}
        )
        return "".join(choice.delta.content or "" for chunk in chunks for choice in chunk.choices)
    return "".join(
        choice.message.content or "" for choice in client.chat.completions.create(**request).choices
    )
