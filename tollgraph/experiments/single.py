"""The variant that every graph has to beat: one call."""

import json
from collections.abc import Callable
from typing import Any

from tollgraph.model.errors import TollgraphError, import_extra
from tollgraph.tracer.public import agent

AGENT = "single call"
_MAX_TOKENS = 8_192  # Anthropic requires one


def _default_client(model: str) -> Any:
    module, name = ("anthropic", "Anthropic") if model.lower().startswith("claude") else ("openai", "OpenAI")
    make = getattr(import_extra(module, "examples"), name)
    try:
        return make()
    except Exception as error:
        raise TollgraphError(
            f"Cannot make a client for {model}: {error}\nOr pass your own, as client=."
        ) from None


def single_call(model: str, system: str = "", *, client: Any = None, **options: Any) -> Callable[[Any], str]:
    """A variant that sends the task's input to one model, once, and returns the answer's text.

    `client` is a synchronous OpenAI or Anthropic client. By default it is Anthropic's for a `claude` model,
    else OpenAI's, set up from the environment. `options` go to the request, as temperature=0 does.
    """
    client = client or _default_client(model)

    @agent(AGENT)
    def call(task: Any) -> str:
        text = task if isinstance(task, str) else json.dumps(task, ensure_ascii=False, default=str)
        messages = [{"role": "user", "content": text}]
        if hasattr(client, "chat"):
            if system:
                messages.insert(0, {"role": "system", "content": system})
            completion = client.chat.completions.create(model=model, messages=messages, **options)
            return completion.choices[0].message.content or ""
        settings = {"max_tokens": _MAX_TOKENS, **({"system": system} if system else {}), **options}
        message = client.messages.create(model=model, messages=messages, **settings)
        return "".join(block.text for block in message.content if block.type == "text")

    return call
