"""One conversation in each wire format, and what every client must send when a change is applied to it.

What is expected is the same client's request with the change made by hand.
"""

import copy
import json
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest

import tollgraph
from examples.model_server import Reply
from tests.support.driving import SCHEMA, Reader, billed, calls_in, in_loop, settled
from tollgraph.model import conventions as names
from tollgraph.model.changes import Changes
from tollgraph.rewrites.plan import Plan

SYSTEM = "You are logs."
MASK = "[Older result removed. Call the tool again if you need it.]"
LONG = "a" * 500 + "b" * 500
# 50 tokens are 200 characters, of which the mark may take 31.
LONG_CUT = "a" * 85 + "\n[... 831 characters cut ...]\n" + "b" * 84
MARK = {"type": "ephemeral"}
POINT = {"cachePoint": {"type": "default"}}


@dataclass(frozen=True)
class Talk:
    model: str
    question: str = "Why is it down?"
    tools: tuple = ("fetch", "grep", "research")
    results: tuple = (("fetch", LONG), ("grep", "c" * 300), ("grep", "c" * 300))

    @property
    def turns(self):
        return [(f"call_{index}", tool, text) for index, (tool, text) in enumerate(self.results)]


def chat(talk):
    messages = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": talk.question}]
    for key, tool, text in talk.turns:
        call = {"id": key, "type": "function", "function": {"name": tool, "arguments": "{}"}}
        messages += [
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": key, "content": text},
        ]
    tools = [{"type": "function", "function": {"name": name, "parameters": SCHEMA}} for name in talk.tools]
    return {"model": talk.model, "messages": messages, "tools": copy.deepcopy(tools)}


def responses(talk):
    items = [{"role": "user", "content": talk.question}]
    for key, tool, text in talk.turns:
        items += [
            {"type": "reasoning", "id": f"rs_{key}", "summary": [], "encrypted_content": "e" * 900},
            {"type": "function_call", "call_id": key, "name": tool, "arguments": "{}"},
            {"type": "function_call_output", "call_id": key, "output": text},
        ]
    tools = [{"type": "function", "name": name, "parameters": SCHEMA} for name in talk.tools]
    return {"model": talk.model, "instructions": SYSTEM, "input": items, "tools": tools}


def messages(talk):
    said = [{"role": "user", "content": talk.question}]
    for key, tool, text in talk.turns:
        thinking = {"type": "thinking", "thinking": "t" * 900, "signature": "signed"}
        result = {"type": "tool_result", "tool_use_id": key, "content": [{"type": "text", "text": text}]}
        said += [
            {
                "role": "assistant",
                "content": [thinking, {"type": "tool_use", "id": key, "name": tool, "input": {}}],
            },
            {"role": "user", "content": [result]},
        ]
    tools = [{"name": name, "input_schema": SCHEMA} for name in talk.tools]
    return {"model": talk.model, "max_tokens": 4_000, "system": SYSTEM, "messages": said, "tools": tools}


def gemini(talk):
    contents = [{"role": "user", "parts": [{"text": talk.question}]}]
    for _, tool, text in talk.turns:
        contents += [
            {
                "role": "model",
                "parts": [{"function_call": {"name": tool, "args": {}}, "thought_signature": b"s"}],
            },
            {"role": "user", "parts": [{"function_response": {"name": tool, "response": {"result": text}}}]},
        ]
    declared = [{"name": name, "parameters_json_schema": SCHEMA} for name in talk.tools]
    config = {"system_instruction": SYSTEM, "tools": [{"function_declarations": declared}]}
    return {"model": talk.model, "contents": contents, "config": config}


def converse(talk):
    said = [{"role": "user", "content": [{"text": talk.question}]}]
    for key, tool, text in talk.turns:
        said += [
            {"role": "assistant", "content": [{"toolUse": {"toolUseId": key, "name": tool, "input": {}}}]},
            {"role": "user", "content": [{"toolResult": {"toolUseId": key, "content": [{"text": text}]}}]},
        ]
    tools = [{"toolSpec": {"name": name, "inputSchema": {"json": SCHEMA}}} for name in talk.tools]
    return {
        "modelId": talk.model,
        "system": [{"text": SYSTEM}],
        "messages": said,
        "toolConfig": {"tools": tools},
    }


@dataclass
class Sender:
    wire: str  # the format that arrives
    models: tuple  # the app's, and a cheaper one
    build: object  # Talk → the arguments
    call: object  # (arguments, streamed) → the answer or the stream
    is_async: bool = False

    async def send(self, arguments, streamed):
        answer = await settled(self.call(arguments, streamed))
        if streamed:
            await Reader(answer, self.is_async).rest()


@contextmanager
def under(plan, agent="logs"):
    with tollgraph.request() as request:
        plan.apply_to(request)
        with tollgraph.agent(agent):
            yield


def _cached(wire, body, *, prefix=False, history=False, ttl=None):
    """The providers that need no marks get none."""
    body, lifetime = copy.deepcopy(body), {"ttl": ttl} if ttl else {}
    system, last = body.get("system"), body.get("messages", [{}])[-1].get("content")
    if wire == "messages":
        body["system"] = system = [{"type": "text", "text": system}] if isinstance(system, str) else system
        for blocks in [system] * prefix + [last] * history:
            blocks[-1]["cache_control"] = MARK | lifetime
    elif wire == "converse":
        for blocks in [system] * prefix + [last] * history:
            blocks.append({"cachePoint": POINT["cachePoint"] | lifetime})
    return body


BY_HAND = {
    "hide_tools": ({"hide_tools": {"logs": "grep"}}, {"tools": ("fetch", "research")}),
    "unused": ({"hide_tools": {"logs": "unused"}}, {"tools": ("fetch",)}),
    "drop": ({"drop": ["research"]}, {"tools": ("fetch", "grep")}),
    "cap_repeats": ({"cap_repeats": {"logs": 2}}, {"tools": ("fetch", "research")}),
    "cap_tool_result": (
        {"cap_tool_result": {"fetch": 50}},
        {"results": (("fetch", LONG_CUT), *Talk.results[1:])},
    ),
    "mask_tool_results": (
        {"mask_tool_results": {"logs": 1}},
        {"results": (("fetch", MASK), ("grep", MASK), Talk.results[2])},
    ),
    # No text is cut below 400 characters.
    "cap_payload": (
        {"cap_payload": {"(user):logs": 10}},
        {
            "results": (
                ("fetch", "a" * 185 + "\n[... 631 characters cut ...]\n" + "b" * 184),
                *Talk.results[1:],
            )
        },
    ),
}
# Wire → the value given, and the fields that it adds.
SETTINGS = {
    "effort": {
        "chat": ("low", {"reasoning_effort": "low"}),
        "responses": ("low", {"reasoning": {"effort": "low"}}),
        "messages": ("2000", {"thinking": {"type": "enabled", "budget_tokens": 2_000}}),
        "gemini": ("low", {"generationConfig": {"thinkingConfig": {"thinkingBudget": 1_024}}}),
        "converse": ("low", {"additionalModelRequestFields": {"output_config": {"effort": "low"}}}),
    },
    "service_tier": {
        "chat": ("flex", {"service_tier": "flex"}),
        "responses": ("flex", {"service_tier": "flex"}),
        "messages": ("standard", {"service_tier": "standard_only"}),
        "gemini": ("flex", {"serviceTier": "flex"}),
        "converse": ("flex", {"serviceTier": {"type": "flex"}}),
    },
}


@pytest.mark.usefixtures("recording")
class ChangeContract:
    """Needs the fixture `sender`. Each test goes through every kind, whole and streamed, since setting up is slow."""

    async def _check(self, sender, server, changes, by_hand, expect=lambda body: body, talk=None):
        plan = Plan(Changes(**changes), called_tools={"logs": ["fetch"]})
        talk = talk or Talk(sender.models[0])
        for streamed in (False, True):
            await sender.send(sender.build(replace(talk, **by_hand)), streamed)
            arguments = sender.build(talk)
            before = copy.deepcopy(arguments)
            with under(plan):
                await sender.send(arguments, streamed)
            wanted, sent = (attempt.prompt for attempt in server.ledger[-2:])
            assert (sent.model, sent.body) == (wanted.model, expect(wanted.body)), changes
            assert arguments == before
        assert (plan.unmatched(), plan.failures()) == ([], [])

    @in_loop
    async def test_the_server_gets_exactly_the_changed_content(self, sender, server):
        for changes, by_hand in BY_HAND.values():
            await self._check(sender, server, changes, by_hand)

    @in_loop
    async def test_the_server_gets_exactly_the_changed_setting(self, sender, server):
        for kind, by_wire in SETTINGS.items():
            value, added = by_wire[sender.wire]
            if (kind, sender.wire) == ("service_tier", "messages") and "anthropic." in sender.models[0]:
                continue  # InvokeModel's body has no tier
            await self._check(
                sender, server, {kind: {"logs": value}}, {}, lambda body, added=added: body | added
            )

    @in_loop
    async def test_the_server_gets_the_tools_in_one_order_and_the_cache_marks(self, sender, server):
        wire, talk = sender.wire, Talk(sender.models[0], tools=("grep", "research", "fetch"))
        in_order, changes = {"tools": Talk.tools}, {"cache_prefix": {"logs": None}}
        await self._check(
            sender, server, changes, in_order, lambda body: _cached(wire, body, prefix=True), talk
        )
        if wire in ("messages", "converse"):
            changes |= {"cache_history": ["logs"], "cache_ttl": {"logs": "1h"}}
            marks = {"prefix": True, "history": True, "ttl": "1h"}
            await self._check(sender, server, changes, {}, lambda body: _cached(wire, body, **marks))
        elif wire != "gemini":
            kept = {"prompt_cache_retention": "24h"}
            await self._check(sender, server, {"cache_ttl": {"logs": "24h"}}, {}, lambda body: body | kept)

    @in_loop
    async def test_a_moved_call_is_recorded_once_as_it_was_sent(self, sender, server, recording):
        cheap = sender.models[1]
        await self._check(sender, server, {"move": {"logs": cheap}}, {"model": cheap})
        assert billed(recording) == server.ledger.total()
        told = [
            (c.attributes[names.REQUEST_MODEL], c.attributes.get(names.CHANGES)) for c in calls_in(recording)
        ]
        assert told == [(cheap, None), (cheap, [f"--move logs={cheap}"])] * 2

    @in_loop
    async def test_after_a_rejection_the_apps_own_request_is_sent(self, sender, server, recording):
        own, cheap = sender.models
        server.script = lambda prompt: Reply("Yes.", status=400 if prompt.model == cheap else 200)
        for streamed in (False, True):
            await sender.send(sender.build(Talk(own)), streamed)
            plan = Plan(Changes(move={"logs": cheap}, cap_tool_result={"fetch": 50}))
            for _ in range(2):
                with under(plan):
                    await sender.send(sender.build(Talk(own)), streamed)
            plain, rejected, *later = server.ledger[-4:]
            assert (rejected.model, rejected.status) == (cheap, 400)
            assert [json.dumps(a.prompt.body) for a in later] == [json.dumps(plain.prompt.body)] * 2
            assert [("HTTP 400" in failure) for failure in plan.failures()] == [True, True]
        assert billed(recording) == server.ledger.total()
