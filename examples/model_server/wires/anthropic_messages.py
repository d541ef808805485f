"""Anthropic Messages, whose input count leaves out the cache and whose stream counts are cumulative."""

import json
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from examples.model_server.exchange import CacheMark, Json, Message, Prompt
from examples.model_server.wire import (
    Request,
    Response,
    Turn,
    Wire,
    definitions_of,
    server_sent_event,
    text_of,
)

STOP_REASONS = {"stop": "end_turn", "length": "max_tokens", "content_filter": "refusal"}


class AnthropicMessages(Wire):
    def read(self, request: Request) -> Prompt | None:
        if not request.path.endswith("/v1/messages"):
            return None
        body, tools = request.body, request.body.get("tools") or []
        system = _blocks(body.get("system"))
        # Each block is a message of its own, so that every tool result has the role "tool".
        blocks = [(m["role"], block) for m in body.get("messages", []) for block in _blocks(m["content"])]
        messages = [_message(role, block) for role, block in blocks]
        unmarked = [{key: value for key, value in tool.items() if key != "cache_control"} for tool in tools]
        ends = [
            *((0, len(definitions_of(unmarked[: i + 1])), tool) for i, tool in enumerate(tools)),
            *((1, len(text_of(system[: i + 1])), block) for i, block in enumerate(system)),
            *((2 + i, len(messages[i].text), block) for i, (_, block) in enumerate(blocks)),
            *((1 + len(messages), len(last.text), body) for last in messages[-1:]),
        ]
        return Prompt(
            api="messages",
            model=body.get("model", ""),
            system=text_of(system),
            messages=messages,
            tools=[tool["name"] for tool in tools],
            tool_definitions=definitions_of(unmarked),
            stream=bool(body.get("stream")),
            headers=request.headers,
            body=body,
            cache_marks=[
                CacheMark(section, characters, holder["cache_control"].get("ttl", "5m"))
                for section, characters, holder in ends
                if holder.get("cache_control")
            ],
            block_ends=[
                CacheMark(section, characters)
                for (section, characters, block), (_, _, following) in pairwise(ends)
                if not _are_one_run(block, following)
            ],
        )

    def answer(self, turn: Turn) -> Response:
        if turn.prompt.stream:
            return Response(server_sent_event(event, named=True) for event in _events(turn))
        return Response(_answer(turn))


def _blocks(content: Any) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _are_one_run(block: Json, following: Json) -> bool:
    """Tool calls side by side, or their results, are one position in the cache's look-back."""
    return block.get("type") in ("tool_use", "tool_result") and block["type"] == following.get("type")


def _message(role: str, block: Json) -> Message:
    if block.get("type") == "tool_result":
        return Message("tool", text_of(block.get("content")))
    if block.get("type") == "tool_use":
        return Message(role, f"{block['name']} {json.dumps(block['input'])}")
    return Message(role, text_of(block))


def _answer(turn: Turn) -> Json:
    reply = turn.reply
    content: list[Json] = [{"type": "text", "text": reply.text}] if reply.text else []
    content += [
        {"type": "tool_use", "id": f"toolu_{turn.id}_{index}", "name": call.name, "input": call.arguments}
        for index, call in enumerate(reply.tool_calls)
    ]
    uses_tools = reply.tool_calls and reply.finish_reason == "stop"
    return {
        "id": f"msg_{turn.id}",
        "type": "message",
        "role": "assistant",
        "model": turn.model,
        "content": content,
        "stop_reason": "tool_use" if uses_tools else STOP_REASONS[reply.finish_reason],
        "stop_sequence": None,
        "usage": turn.reported(_input_usage(turn) | _output_usage(turn)),
        **reply.extra,
    }


def _input_usage(turn: Turn) -> Json:
    usage = turn.usage
    return {
        "input_tokens": usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens,
        "cache_read_input_tokens": usage.cache_read_tokens,
        "cache_creation_input_tokens": usage.cache_write_tokens,
        "cache_creation": {
            "ephemeral_5m_input_tokens": usage.cache_write_tokens - usage.cache_write_1h_tokens,
            "ephemeral_1h_input_tokens": usage.cache_write_1h_tokens,
        },
    }


def _output_usage(turn: Turn) -> Json:
    usage: Json = {"output_tokens": turn.usage.output_tokens}
    if turn.usage.reasoning_tokens:
        usage["output_tokens_details"] = {"thinking_tokens": turn.usage.reasoning_tokens}
    return usage


def _events(turn: Turn) -> Iterator[Json]:
    answer = _answer(turn)
    usage = turn.reported(_input_usage(turn) | {"output_tokens": 1})
    yield {"type": "message_start", "message": answer | {"content": [], "stop_reason": None, "usage": usage}}
    for index, block in enumerate(answer["content"]):
        if block["type"] == "text":
            empty: Json = {"text": ""}
            deltas = ({"type": "text_delta", "text": piece} for piece in turn.pieces())
        else:
            empty = {"input": {}}
            deltas = ({"type": "input_json_delta", "partial_json": json.dumps(i)} for i in [block["input"]])
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        for delta in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    if turn.reply.running_usage:
        yield _message_delta(None, {"output_tokens": turn.usage.output_tokens // 2 + 1})
    yield _message_delta(answer["stop_reason"], turn.reported(_output_usage(turn)))
    yield {"type": "message_stop"}


def _message_delta(stop_reason: str | None, usage: Json) -> Json:
    delta = {"stop_reason": stop_reason, "stop_sequence": None}
    return {"type": "message_delta", "delta": delta, "usage": usage}
