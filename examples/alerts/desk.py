"""An app of one agent and one tool, and the faults that can be planted in a request."""

import openai

import tollgraph
from examples.model_server import Prompt, Reply, ToolCall, Usage

FAULTS = ("dearer", "uncached", "runaway", "no_usage", "flood")
QUEUE_SPANS = 400  # for OTEL_BSP_MAX_QUEUE_SIZE, so that a small flood fills it
_TOOLS = [{"type": "function", "function": {"name": "order_status", "parameters": {"type": "object"}}}]


def script(prompt: Prompt) -> Reply:
    fault = prompt.messages[0].text
    tokens = Usage(
        input_tokens=2_000 + 20 * len(prompt.tool_results),
        cache_read_tokens=0 if fault == "uncached" else 1_536,
        output_tokens=2_000 if fault == "dearer" else 500,
    )
    if fault == "runaway" and len(prompt.tool_results) < 5:
        return Reply(tool_calls=[ToolCall("order_status", {"order": 7})], tokens=tokens)
    return Reply("It is on its way.", usage=None) if fault == "no_usage" else Reply("Soon.", tokens=tokens)


def answer(client: openai.OpenAI, topic: str, fault: str | None = None) -> None:
    """One request. Its class and its agent are both named after the topic."""
    messages: list = [{"role": "user", "content": fault or "Where is my order?"}]
    with tollgraph.request(topic), tollgraph.agent(topic):
        while True:
            said = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=_TOOLS)
            if not (asked := said.choices[0].message.tool_calls):
                break
            messages.append(said.choices[0].message.model_dump(exclude_none=True))
            messages.append({"role": "tool", "tool_call_id": asked[0].id, "content": "pending"})
        for _ in range(3 * QUEUE_SPANS if fault == "flood" else 0):
            with tollgraph.tool("order_status"):
                pass
