"""Calls through a LangChain chat model whose client has no instrumentation of its own."""

import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from typing import Any

from tollgraph.instrumentations.frameworks.hooks import SpanlessScope, argument, enclosing, safely
from tollgraph.instrumentations.frameworks.langchain.tools import run_of_tool
from tollgraph.model import conventions as names
from tollgraph.providers.messages import prompt_of
from tollgraph.providers.settings import effort_of, forced_tools
from tollgraph.providers.tool_calls import ToolCalls
from tollgraph.tracer.call import ModelCall
from tollgraph.tracer.guard import contained
from tollgraph.tracer.scope import Scope

_PROVIDERS = {
    "amazon_bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "google_genai": "gcp.gemini",
    "google_vertexai": "gcp.vertex_ai",
    "xai": "x_ai",
}
_MAX_TEXT_CHARS = 200_000


class _PastCall(ModelCall):
    is_past = True

    def __init__(self, start_ns: int, *args: Any, **kwargs: Any) -> None:
        self._start_ns = start_ns
        super().__init__(*args, **kwargs)

    def start(self, name: str, attributes: dict[str, Any], **options: Any) -> None:
        super().start(name, attributes, start_time=self._start_ns, **options)


class Generation(SpanlessScope):
    """Records a call when it ends, unless anything was recorded inside it."""

    def __init__(self, model: Any, given: Any, options: dict[str, Any]) -> None:
        self._seen = False
        super().__init__(*filter(None, [run_of_tool()]))
        self.owned.clear()  # That run ends with its tool.
        self._asked: Any = model, given, options
        self._start_ns = time.time_ns()
        self._counts: dict[str, int] = {}
        self._metadata: dict[str, Any] = {}
        self._text = ""
        self._tool_calls = ToolCalls()

    # Each scope asks the one around it for its agent as it opens, which is how we learn of it.
    @property
    def agent(self) -> str | None:
        self._seen = True
        return self._agent

    @agent.setter
    def agent(self, name: str | None) -> None:
        self._agent = name

    def hear(self, message: Any) -> None:
        """A whole answer, or one chunk. The counts on chunks are increments."""
        if self._seen:
            return
        self._tool_calls.read(getattr(message, "tool_calls", None), is_call=True)
        usage = message.usage_metadata or {}
        if usage.get("total_cost") == 0:  # LangChain's mark on an answer from its cache
            self._seen = True
        inputs, outputs = usage.get("input_token_details") or {}, usage.get("output_token_details") or {}
        for name, count in {
            names.INPUT_TOKENS: usage.get("input_tokens"),
            names.OUTPUT_TOKENS: usage.get("output_tokens"),
            names.CACHE_READ_TOKENS: inputs.get("cache_read"),
            names.CACHE_WRITE_TOKENS: inputs.get("cache_creation"),
            names.REASONING_TOKENS: outputs.get("reasoning"),
        }.items():
            if count is not None:
                self._counts[name] = self._counts.get(name, 0) + count
        for name, key in ((names.RESPONSE_MODEL, "model_name"), (names.RESPONSE_ID, "id")):
            if isinstance(value := message.response_metadata.get(key), str):
                self._metadata[name] = value
        if self.request and self.request.wants_text and len(self._text) < _MAX_TEXT_CHARS:
            self._text += message.text

    def finish(self, error: BaseException | None, result: Any) -> None:
        (model, given, options), self._asked = self._asked, None
        # Each of several candidates repeats the usage of the whole call.
        for generation in getattr(result, "generations", [])[:1]:
            self.hear(generation.message)
        if self._seen:
            return
        described = model._get_ls_params(**options)
        provider = _PROVIDERS.get(described.get("ls_provider"), described.get("ls_provider"))
        tools = [tool for tool in options.get("tools") or () if isinstance(tool, dict)]
        prompt = None if error else prompt_of(None, tools, model._convert_input(given).to_messages())
        name = described.get("ls_model_name")
        call = _PastCall(self._start_ns, name, provider, prompt=prompt, parent=self.parent)
        call.facts |= self._counts | self._metadata
        call.facts[names.EFFORT] = effort_of(vars(model))
        if prompt:
            call.facts[names.CALLED_TOOLS] = self._tool_calls.names
            call.facts[names.FORCED_TOOLS] = forced_tools(options, prompt.tool_names)
        call.end(error, self._text or None)


def open_generation(model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Scope:
    options: dict[str, Any] = {key: kwargs[key] for key in ("model", "tools", "tool_choice") if key in kwargs}
    return Generation(
        model, argument(args, kwargs, 0, "messages" if "messages" in kwargs else "input"), options
    )


def _hear(chunk: Any) -> Any:
    with contained("reading a chat model's chunk"):
        if generation := enclosing(Generation):
            generation.hear(chunk)
    return chunk


def stream(method: Any, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    def heard() -> Iterator[Any]:
        with closing(method(*args, **kwargs)) as chunks:
            yield from map(_hear, chunks)

    return safely(lambda: open_generation(model, args, kwargs))(heard)()


def astream(method: Any, model: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    async def heard() -> AsyncIterator[Any]:
        async with aclosing(method(*args, **kwargs)) as chunks:
            async for chunk in chunks:
                yield _hear(chunk)

    return safely(lambda: open_generation(model, args, kwargs))(heard)()
