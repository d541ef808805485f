import json

import pytest

from tests.ingest.dialects.spans import CHAT, raw_span, translate, under
from tollgraph.ingest.content import content_of

TURNS = [("user", "Why tides?"), ("assistant", "Moon."), ("tool", "42")]
WITH_SYSTEM = [("system", "Be brief."), *TURNS]
PLAIN = [{"role": role, "content": text} for role, text in WITH_SYSTEM]
PARTS = [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in WITH_SYSTEM]
TOOL = {"type": "function", "function": {"name": "search"}}


def series(pattern):
    return {pattern.format(n, key): value for n, turn in enumerate(PLAIN) for key, value in turn.items()}


SOURCES = {
    "genai": CHAT | {"gen_ai.input.messages": json.dumps(PARTS), "gen_ai.tool.definitions": [TOOL]},
    "system given twice": CHAT
    | under("gen_ai.", input__messages=PARTS, system_instructions="Be brief.", tool__definitions=[TOOL]),
    "openinference": series("llm.input_messages.{}.message.{}")
    | {"openinference.span.kind": "LLM", "llm.tools.0.tool.json_schema": json.dumps(TOOL)},
    "openllmetry": series("gen_ai.prompt.{}.{}")
    | {"llm.request.type": "chat", "llm.request.functions.0.name": "search"},
    "langfuse": under(
        "langfuse.observation.",
        type="generation",
        model__name="m",
        input={"messages": PLAIN, "tools": [TOOL]},
    ),
    "vercel": under("ai.", operationId="ai.streamText.doStream", prompt__messages=json.dumps(PLAIN))
    | {"ai.prompt.tools": ['{"name": "search"}']},
    "adk": CHAT
    | {
        "gcp.vertex.agent.llm_request": {
            "config": {
                "system_instruction": "Be brief.",
                "tools": [{"function_declarations": [{"name": "search"}]}],
            },
            "contents": [
                {"role": "user", "parts": [{"text": "Why tides?"}]},
                {"role": "model", "parts": [{"text": "Moon."}]},
                {"role": "user", "parts": [{"function_response": {"name": "search", "response": 42}}]},
            ],
        }
    },
}


@pytest.mark.parametrize("source", SOURCES)
def test_a_prompt_is_measured_and_dropped(source):
    content = content_of(raw_span(SOURCES[source]), "call")
    assert (content.system, content.messages) == ("Be brief.", TURNS)

    span = translate(SOURCES[source])
    assert (span.system_chars, span.messages_chars, span.tool_names) == (9, 10 + 5 + 2, ["search"])
    assert span.tools_chars > len("search")
    assert not any(text in repr(span) for text in ("brief", "tides", "Moon"))


def test_messages_in_events():
    events = [
        (f"gen_ai.{role}.message", {"content": json.dumps([{"text": text}])}) for role, text in WITH_SYSTEM
    ]
    events.append(("gen_ai.choice", {"message": '[{"text": "Done."}]'}))
    content = content_of(raw_span(CHAT, events=events), "call")
    assert (content.system, content.messages, content.output) == ("Be brief.", TURNS, "Done.")
    assert translate(CHAT, events=events, scope="strands.telemetry.tracer").tools_chars is None


def test_the_checksum_follows_the_system_prompt_only():
    def checksum(system, question):
        return translate(CHAT | under("gen_ai.", system_instructions=system, prompt=question)).prefix_checksum

    assert checksum("a", "x") == checksum("a", "y") != checksum("b", "x")


def test_pictures_and_hidden_text_have_no_size():
    picture = [{"role": "user", "parts": [{"type": "blob", "content": "AAAA"}, {"content": "Hi"}]}]
    assert translate(CHAT | {"gen_ai.input.messages": picture}).messages_chars == 2
    assert translate({"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}).messages_chars is None


def test_a_tools_arguments_and_result():
    attributes = under("gen_ai.", operation__name="execute_tool", tool__call__arguments={"q": 1})
    content = content_of(raw_span(attributes | {"gen_ai.tool.call.result": "42"}), "tool")
    assert (content.tool_arguments, content.tool_result, content.messages) == ('{"q":1}', "42", [])
