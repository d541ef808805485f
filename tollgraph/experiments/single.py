"""The variants that every graph has to beat: one call, and one agent with the same tools."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from tollgraph.experiments.toolbox import Toolbox
from tollgraph.model.errors import TollgraphError, import_extra
from tollgraph.tracer.public import agent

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


class Baseline:
    """One agent on one model. `try` records its runs as the baseline."""

    def __init__(
        self,
        name: str,
        model: str,
        system: str,
        client: Any,
        options: dict[str, Any],
        tools: Sequence[Any] = (),
        max_turns: int = 1,
    ) -> None:
        self.settings = model, system, repr(sorted(options.items())), tuple(tools), max_turns
        self._as_agent = agent(name)(self._answer)
        self._model, self._system, self._options = model, system, options
        self._client, self._tools, self._max_turns = (
            client or _default_client(model),
            Toolbox(tools),
            max_turns,
        )

    def __call__(self, task: Any) -> str:
        return self._as_agent(task)

    def _answer(self, task: Any) -> str:
        text = task if isinstance(task, str) else json.dumps(task, ensure_ascii=False, default=str)
        messages: list[Any] = [{"role": "user", "content": text}]
        take_turn = self._openai_turn if hasattr(self._client, "chat") else self._anthropic_turn
        for _ in range(self._max_turns):
            if (answer := take_turn(messages)) is not None:
                return answer
        raise TollgraphError(
            f"The agent gave no answer in {self._max_turns} turn{'s' * (self._max_turns > 1)}. Raise max_turns."
        )

    def _openai_turn(self, messages: list[Any]) -> str | None:
        """The answer, or None after running the tools that the model called."""
        system = [{"role": "system", "content": self._system}] if self._system else []
        tools = [{"type": "function", "function": schema} for schema in self._tools.schemas("parameters")]
        settings = ({"tools": tools} if tools else {}) | self._options
        reply = self._client.chat.completions.create(
            model=self._model, messages=system + messages, **settings
        )
        message = reply.choices[0].message
        if not (tools and message.tool_calls):
            return message.content or ""
        messages.append(message.model_dump(exclude_none=True))
        for call in message.tool_calls:
            result = self._tools.use(call.function.name, call.function.arguments)
            messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return None

    def _anthropic_turn(self, messages: list[Any]) -> str | None:
        given = {
            "max_tokens": _MAX_TOKENS,
            "system": self._system,
            "tools": self._tools.schemas("input_schema"),
        }
        settings = {name: value for name, value in given.items() if value} | self._options
        blocks = self._client.messages.create(model=self._model, messages=messages, **settings).content
        calls = [block for block in blocks if block.type == "tool_use"]
        if not (given["tools"] and calls):
            return "".join(block.text for block in blocks if block.type == "text")
        results = [
            {"type": "tool_result", "tool_use_id": call.id, "content": self._tools.use(call.name, call.input)}
            for call in calls
        ]
        messages += [{"role": "assistant", "content": blocks}, {"role": "user", "content": results}]
        return None


def single_call(model: str, system: str = "", *, client: Any = None, **options: Any) -> Callable[[Any], str]:
    """A variant that sends the task's input to one model, once, and returns the answer's text.

    `client` is a synchronous OpenAI or Anthropic client. By default it is Anthropic's for a `claude` model,
    else OpenAI's, set up from the environment. `options` go to the request, as temperature=0 does.
    """
    return Baseline("single call", model, system, client, options)


def single_agent(
    model: str,
    tools: Sequence[Any],
    system: str = "",
    *,
    client: Any = None,
    max_turns: int = 20,
    **options: Any,
) -> Callable[[Any], str]:
    """A variant in which one model has all the tools, and calls them until it answers.

    `tools` are functions, described by their type hints and docstrings, or LangChain tools.
    The rest is as in `single_call`.
    """
    return Baseline("single agent", model, system, client, options, tools, max_turns)
