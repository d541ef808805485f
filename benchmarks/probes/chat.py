"""The real OpenAI client over a transport that answers from memory."""

import importlib
import itertools
import json
import uuid
from collections.abc import Iterator
from typing import Any

import openai

http: Any = importlib.import_module("httpx" if openai.__version__.startswith("2.") else "httpx2")

MODEL = "gpt-4o-mini"
INPUT_TOKENS, OUTPUT_TOKENS = 1_200, 100
ANSWER = "word " * OUTPUT_TOKENS
_USAGE = {
    "prompt_tokens": INPUT_TOKENS,
    "completion_tokens": OUTPUT_TOKENS,
    "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    "prompt_tokens_details": {"cached_tokens": 1_024},
    "completion_tokens_details": {"reasoning_tokens": 0},
}


def _body(kind: str, choice: dict[str, Any] | None, usage: object = None) -> bytes:
    choices = [{"index": 0, "finish_reason": None} | choice] if choice else []
    head = {"id": "chatcmpl-1", "object": kind, "created": 1_780_272_000, "model": f"{MODEL}-2024-07-18"}
    return json.dumps(head | {"choices": choices, "usage": usage}).encode()


def _event(choice: dict[str, Any] | None, usage: object = None) -> bytes:
    return b"data: %s\n\n" % _body("chat.completion.chunk", choice, usage)


_MESSAGE = {"message": {"role": "assistant", "content": ANSWER}, "finish_reason": "stop"}
_WHOLE = [_body("chat.completion", _MESSAGE, _USAGE)]
_EVENTS = [
    _event({"delta": {"role": "assistant", "content": ""}}),
    *[_event({"delta": {"content": "word "}})] * OUTPUT_TOKENS,
    _event({"delta": {}, "finish_reason": "stop"}),
    _event(None, _USAGE),
    b"data: [DONE]\n\n",
]


def _conversation(messages: int) -> list[dict[str, Any]]:
    roles = ["system", *(("user", "assistant")[turn % 2] for turn in range(messages - 1))]
    return [{"role": role, "content": "Where is my order? " * 20} for role in roles]


def _tool_loop(messages: int) -> list[dict[str, Any]]:
    """A question, and then tool calls and their results. 200 messages are about 42 KB of JSON."""
    history = _conversation(2)
    for turn in range(messages // 2 - 1):
        call_id = f"call_{turn:024}"
        function = {"name": f"look_up_{turn % 4}", "arguments": json.dumps({"order": turn})}
        call = {"id": call_id, "type": "function", "function": function}
        history += [
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": f"Order {turn:03} is on its way. " * 7},
        ]
    return history


def _tool_loops(messages: int) -> Iterator[list[dict[str, Any]]]:
    """As in an agent, each prompt has one turn more than the last. Every 21st is of a conversation not seen before."""
    system, _, *turns = _tool_loop(messages + 20)
    while True:
        question = {"role": "user", "content": f"Where is my order? My name is {uuid.uuid4()}. " * 6}
        for length in range(messages - 20, messages + 21, 2):
            yield [system, question, *turns[: length - 2]]


class _Pieces(http.SyncByteStream):
    def __init__(self, pieces: list[bytes]) -> None:
        self._pieces = pieces

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._pieces)


class Chat:
    """Calling it makes one call and checks the answer. Tracers that start later do not see it."""

    def __init__(self, messages: int, streamed: bool, uses_tools: bool = False) -> None:
        self._streamed = streamed
        self._prompts: Iterator[Any] = (
            _tool_loops(messages) if uses_tools else itertools.repeat(_conversation(messages))
        )
        transport = http.Client(transport=http.MockTransport(self._respond))
        self._client = openai.OpenAI(api_key="none", base_url="http://127.0.0.1/v1", http_client=transport)
        self._create = self._client.chat.completions.create
        for name in ("request", "_process_response"):
            setattr(self._client, name, getattr(self._client, name))

    def _respond(self, _request: object) -> object:
        kind, pieces = ("text/event-stream", _EVENTS) if self._streamed else ("application/json", _WHOLE)
        return http.Response(200, headers={"content-type": kind}, stream=_Pieces(pieces))

    def __call__(self) -> None:
        create, messages = self._create, next(self._prompts)
        if self._streamed:
            chunks = create(
                model=MODEL, messages=messages, stream=True, stream_options={"include_usage": True}
            )
            answer = "".join([chunk.choices[0].delta.content or "" for chunk in chunks if chunk.choices])
        else:
            answer = create(model=MODEL, messages=messages).choices[0].message.content or ""
        if answer != ANSWER:
            raise SystemExit(f"The app got a changed answer: {answer!r}")
