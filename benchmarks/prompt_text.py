"""What the agents of generated traffic say, and how two dialects write it on their spans."""

import itertools
import json
import random
import string
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

from tollgraph.model import conventions as names

Row = dict[str, Any]

_VOCABULARY = 3_000
# In words, of about 6 characters with their space.
_SYSTEM, _TASK, _ANSWER, _RESULT, _DESCRIPTION = 150, 40, 80, 200, 25
_TOOLS = ("search", "lookup_order", "read_policy")


class Message(NamedTuple):
    role: str
    text: str  # or the arguments of a tool call
    tool: str | None = None
    call_id: str | None = None


class Said(NamedTuple):
    """A call's prompt and answer, or a tool's arguments and result."""

    given: list[Message]
    returned: Message
    system: str = ""


class Talk:
    """Each run is a conversation: every call reads all that its run has said and been told."""

    def __init__(self) -> None:
        self._random = random.Random(0)
        self._words = [self._word() for _ in range(_VOCABULARY)]
        self._frequencies = list(
            itertools.accumulate(1 / (rank + 1) for rank in range(_VOCABULARY))
        )  # Zipf's
        self._systems: dict[str, str] = {}
        self.tools = [self._definition(name) for name in _TOOLS]

    def of_trace(self, rows: list[Row]) -> dict[int, Said]:
        """By span id. The rows are in the order in which they start."""
        said: dict[int, Said] = {}
        self._run(rows[0], rows, self._text(_TASK), said)
        return said

    def _run(self, run: Row, rows: list[Row], task: str, said: dict[int, Said]) -> str:
        history = [Message("user", task)]
        steps = [row for row in rows if row["parent_id"] == run["span_id"]]
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            if step["role"] == "call":
                answer = Message("assistant", self._text(_ANSWER))
                if following and following["role"] == "tool":
                    arguments = json.dumps({"query": self._text(8)})
                    answer = Message("assistant", arguments, following["name"], f"call_{step['span_id']:x}")
                system = self._systems.setdefault(run["name"], self._text(_SYSTEM))
                said[step["span_id"]] = Said(list(history), answer, system)
                history.append(answer)
            elif step["role"] == "tool":
                asked = history[-1]
                result = self._run(step, rows, asked.text, said) if _has_steps(step, rows) else None
                history.append(asked._replace(role="tool", text=result or self._text(_RESULT)))
                said[step["span_id"]] = Said([asked], history[-1])
            else:
                history.append(Message("user", self._run(step, rows, history[-1].text, said)))
        return history[-1].text

    def _word(self) -> str:
        return "".join(self._random.choices(string.ascii_lowercase, k=self._random.randrange(2, 9)))

    def _text(self, words: int) -> str:
        chosen = self._random.choices(self._words, cum_weights=self._frequencies, k=words)
        return "\n".join(" ".join(chosen[at : at + 20]) + "." for at in range(0, words, 20))

    def _definition(self, name: str) -> Row:
        parameters = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
        return {"name": name, "description": self._text(_DESCRIPTION), "parameters": parameters}


def _has_steps(span: Row, rows: list[Row]) -> bool:
    return any(row["parent_id"] == span["span_id"] for row in rows)


def _genai_message(message: Message) -> Row:
    part: Row = {"type": "text", "content": message.text}
    if message.role == "tool":
        part = {"type": "tool_call_response", "id": message.call_id, "response": message.text}
    elif message.tool:
        arguments = json.loads(message.text)
        part = {"type": "tool_call", "id": message.call_id, "name": message.tool, "arguments": arguments}
    return {"role": message.role, "parts": [part]}


def as_genai(row: Row, attributes: Row, said: Said | None, tools: list[Row]) -> Row:
    if said is None:
        return attributes
    if row["role"] == "tool":
        return attributes | {
            "gen_ai.tool.call.arguments": said.given[0].text,
            "gen_ai.tool.call.result": said.returned.text,
        }
    return attributes | {
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": said.system}]),
        "gen_ai.tool.definitions": json.dumps([{"type": "function", **tool} for tool in tools]),
        "gen_ai.input.messages": json.dumps([_genai_message(message) for message in said.given]),
        "gen_ai.output.messages": json.dumps([_genai_message(said.returned)]),
    }


def _openai_message(message: Message) -> Row:
    if message.role == "tool":
        return {"role": "tool", "content": message.text, "tool_call_id": message.call_id}
    if message.tool:
        call = {"id": message.call_id, "function": {"name": message.tool, "arguments": message.text}}
        return {"role": message.role, "tool_calls": [call]}
    return {"role": message.role, "content": message.text}


def _flattened(prefix: str, messages: Iterable[Row]) -> Iterator[tuple[str, str]]:
    for number, message in enumerate(messages):
        for key, value in message.items():
            if key != "tool_calls":
                yield f"{prefix}.{number}.message.{key}", value
                continue
            start = f"{prefix}.{number}.message.tool_calls.0.tool_call"
            yield f"{start}.id", value[0]["id"]
            yield from ((f"{start}.function.{name}", part) for name, part in value[0]["function"].items())


def as_openinference(row: Row, attributes: Row, said: Said | None, tools: list[Row]) -> Row:
    """As its OpenAI instrumentation writes a call: the whole request and response, and each message again."""
    kept = {name: value for name, value in attributes.items() if name.startswith("tollgraph.")}
    kind = {"call": "LLM", "tool": "TOOL", "agent": "AGENT", None: "CHAIN"}[row["role"]]
    kept |= {"openinference.span.kind": kind, "session.id": attributes[names.CONVERSATION_ID]}
    if said is None:
        return kept | ({names.AGENT_NAME: row["name"]} if row["name"] else {})
    if kind == "TOOL":
        values = {"input.value": said.given[0].text, "output.value": said.returned.text}
        return kept | {"tool.name": row["name"]} | values
    messages = [_openai_message(message) for message in (Message("system", said.system), *said.given)]
    answer = _openai_message(said.returned)
    offered = [{"type": "function", "function": tool} for tool in tools]
    parameters = {"model": row["request_model"], "max_tokens": 1024, "temperature": 0.2}
    counts = {"prompt": row["input_tokens"], "completion": row["output_tokens"]}
    counts["total"] = sum(counts.values())
    usage = {f"{side}_tokens": count for side, count in counts.items()}
    response = {
        "id": attributes[names.RESPONSE_ID],
        "object": "chat.completion",
        "model": row["response_model"],
        "choices": [
            {"index": 0, "message": answer, "finish_reason": "tool_calls" if said.returned.tool else "stop"}
        ],
        "usage": usage | {"prompt_tokens_details": {"cached_tokens": row["cache_read_tokens"]}},
    }
    return {
        **kept,
        "llm.system": row["provider"],
        "llm.model_name": row["response_model"],
        "llm.invocation_parameters": json.dumps(parameters),
        "input.value": json.dumps(parameters | {"messages": messages, "tools": offered}),
        "input.mime_type": "application/json",
        "output.value": json.dumps(response),
        "output.mime_type": "application/json",
        **dict(_flattened("llm.input_messages", messages)),
        **dict(_flattened("llm.output_messages", [answer])),
        **{f"llm.tools.{number}.tool.json_schema": json.dumps(tool) for number, tool in enumerate(offered)},
        **{f"llm.token_count.{side}": count for side, count in counts.items()},
        "llm.token_count.prompt_details.cache_read": row["cache_read_tokens"],
    }


Dialect = Callable[[Row, Row, Said | None, list[Row]], Row]
