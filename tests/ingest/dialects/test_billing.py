"""What bears on a price is found wherever a tracer keeps it."""

import json

import pytest

from tests.ingest.dialects.spans import CHAT, raw_span, tokens, translate, under, usage, who
from tollgraph.config.schema import Config
from tollgraph.ingest.translate import Translator

KIND = "openinference.span.kind"
# 100 fresh tokens, 300 written for five minutes and 600 for an hour.
LIFETIMES = {"ephemeral_5m_input_tokens": 300, "ephemeral_1h_input_tokens": 600}
ANTHROPIC = {
    "input_tokens": 100,
    "output_tokens": 20,
    "cache_creation_input_tokens": 900,
    "cache_creation": LIFETIMES,
    "server_tool_use": {"web_search_requests": 3},
    "inference_geo": "us",
}
COPY = {"input_tokens": 1000, "output_tokens": 20, "total_tokens": 1020}
SEARCH = {"type": "web_search_call", "action": {"type": "search"}}
GROUNDING = {"grounding_metadata": {"web_search_queries": ["a", "b"]}}


def langfuse(buckets, **more):
    fields = {"type": "generation", "model.name": "m", "usage_details": json.dumps(buckets)} | more
    return translate(under("langfuse.observation.", **fields))


def result(llm_output=None, **message):
    return {"generations": [[{"message": {"kwargs": message}}]], "llm_output": llm_output}


def openinference(body):
    counts = under("llm.token_count.", prompt=1000, completion=20)
    return translate({KIND: "LLM", "output.value": json.dumps(body)} | counts)


def mlflow(body):
    counts = {"mlflow.chat.tokenUsage": json.dumps(COPY)}
    return translate({"mlflow.spanType": '"CHAT_MODEL"', "mlflow.spanOutputs": json.dumps(body)} | counts)


def langfuse_output(body):
    return langfuse({"input": 1000, "output": 20}, output=json.dumps(body))


each_keeper = pytest.mark.parametrize("read", [openinference, mlflow, langfuse_output])


@pytest.mark.parametrize(
    "buckets",
    [
        {"input": 100, "cache_creation_input_tokens": 900} | under("cache_creation_", **LIFETIMES),
        {"input": 100, "total": 1020, "input_cache_creation": 0} | under("input_", **LIFETIMES),
        # Each write is listed twice, and was taken from the input twice.
        {"input": 0, "total": 1020, "input_cache_creation": 900} | under("input_", **LIFETIMES),
        {"input": 100, "total": 1020, "input_cache_creation_5m": 300, "input_cache_creation_1h": 600},
        {"input": 100, "input_cache_creation_5m": 300, "input_cache_creation_1h": 600},
    ],
)
def test_cache_lifetimes_in_langfuses_buckets(buckets):
    span = langfuse(buckets | {"output": 20})
    assert (tokens(span), span.cache_write_1h_tokens, span.caveat) == ((1000, 20, None, 900, None), 600, None)


@pytest.mark.parametrize("tier", ["priority", "flex"])
@pytest.mark.parametrize("rest", [(1000, 20), (0, 0)], ids=["overlapping", "apart"])
@pytest.mark.parametrize("audio", [0, 50])
def test_a_tier_in_the_names_of_buckets(tier, rest, audio):
    buckets = {"input": max(rest[0] - audio, 0), "output": rest[1], "total": 1020, "input_audio": audio}
    buckets |= {f"input_{tier}": 600, f"input_{tier}_cache_read": 400}
    span = langfuse(buckets | {f"output_{tier}": 15, f"output_{tier}_reasoning": 5})
    assert (tokens(span), span.service_tier, span.caveat) == ((1000, 20, 400, None, 5), tier, None)


@each_keeper
@pytest.mark.parametrize(
    "body",
    [
        result(response_metadata={"usage": ANTHROPIC}, usage_metadata=COPY),
        result({"usage": ANTHROPIC}),
        {"type": "ai", "response_metadata": {"usage": ANTHROPIC}},
        {"type": "message", "usage": ANTHROPIC},
    ],
)
def test_the_providers_usage_within_a_result(read, body):
    span = read(body)
    assert tokens(span) == (1000, 20, None, 900, None)
    assert (span.cache_write_1h_tokens, span.web_searches, span.region) == (600, 3, "us")


@each_keeper
def test_a_streamed_result_has_only_langchains_copy(read):
    span = read(result(usage_metadata=COPY | {"input_token_details": {"cache_creation": 0} | LIFETIMES}))
    assert (span.input_tokens, span.cache_write_tokens, span.cache_write_1h_tokens) == (1000, 900, 600)
    span = read(result(usage_metadata=COPY | {"input_token_details": {"flex": 600, "flex_cache_read": 400}}))
    assert (span.service_tier, span.cache_read_tokens) == ("flex", 400)


def test_usage_that_a_client_rewrote_without_the_cache_does_not_win():
    rewritten = {"prompt_tokens": 700, "completion_tokens": 20, "total_tokens": 720}
    copy = COPY | {"input_token_details": {"cache_read": 300}}
    assert tokens(openinference(result({"usage": rewritten}, usage_metadata=copy)))[:3] == (1000, 20, 300)


@each_keeper
@pytest.mark.parametrize(
    ("message", "searches"),
    [
        ({"response_metadata": {"object": "response"}, "content": [SEARCH, SEARCH]}, 2),
        ({"response_metadata": {"object": "response"}, "additional_kwargs": {"tool_outputs": [SEARCH]}}, 1),
        ({"response_metadata": GROUNDING | {"model_name": "gemini-3-pro"}}, 2),
        ({"response_metadata": GROUNDING | {"model_name": "gemini-2.5-pro"}}, 1),
    ],
)
def test_searches_that_no_usage_counts(read, message, searches):
    span = read(result(usage_metadata=COPY, **message))
    assert (span.input_tokens, span.web_searches) == (1000, searches)


def test_searches_among_the_items_that_langfuse_keeps():
    assert langfuse_output([SEARCH, {"type": "message"}]).web_searches == 1


def test_an_answer_in_json_is_not_taken_for_a_response():
    span = langfuse_output({"id": "q1", "choices": ["a"], "usage": "daily"})
    assert (span.response_key, span.input_tokens) == (None, 1000)


def test_an_advisor_within_langchains_result_is_a_call():
    advice = {"type": "advisor_message", "model": "large", "input_tokens": 70, "output_tokens": 7}
    body = result(response_metadata={"usage": ANTHROPIC | {"iterations": [advice]}})
    spans = Translator(Config()).spans_of(raw_span({KIND: "LLM", "output.value": json.dumps(body)}))
    assert [span.input_tokens for span in spans] == [1000, 70]


def test_vercels_provider_metadata():
    counts = under("ai.usage.", inputTokens=1000, outputTokens=20, inputTokenDetails__noCacheTokens=100)
    counts["ai.usage.inputTokenDetails.cacheWriteTokens"] = 900
    metadata = {"ai.response.providerMetadata": json.dumps({"anthropic": {"usage": ANTHROPIC}})}
    span = translate({"ai.operationId": "ai.generateText.doGenerate"} | counts | metadata)
    assert (span.input_tokens, span.cache_write_1h_tokens, span.web_searches, span.region) == (
        1000,
        600,
        3,
        "us",
    )


def test_adks_response():
    counts = {"prompt_token_count": 9, "candidates_token_count": 2, "traffic_type": "ON_DEMAND_PRIORITY"}
    response = {"gcp.vertex.agent.llm_response": json.dumps(GROUNDING | {"usage_metadata": counts})}
    span = translate(CHAT | response, scope="gcp.vertex.agent")
    assert (span.input_tokens, span.web_searches, span.service_tier) == (9, 2, "priority")


@pytest.mark.parametrize(("model", "searches"), [("claude-haiku-4-5", 3), ("gemini-2.5-flash", 1)])
def test_pydantic_ais_searches(model, searches):
    counts = usage(input_tokens=9, output_tokens=2, details__web_search_requests=3)
    span = translate(CHAT | counts | {"gen_ai.request.model": model}, scope="pydantic-ai")
    assert span.web_searches == searches


@pytest.mark.parametrize(
    ("where", "cache_read", "expected"),
    [
        ({"scope": "openinference.instrumentation.litellm"}, None, None),
        ({"scope": "openinference.instrumentation.litellm"}, 30, 30),
        ({"name": "acompletion"}, None, None),
        ({}, 0, 0),
        ({}, None, 80),
    ],
)
def test_cache_input_is_cached_only_where_nothing_says_otherwise(where, cache_read, expected):
    details = under("llm.token_count.prompt_details.", cache_input=80, cache_read=cache_read)
    span = translate({KIND: "LLM"} | under("llm.token_count.", prompt=90, completion=5) | details, **where)
    assert span.cache_read_tokens == expected


@pytest.mark.parametrize(
    ("name", "value", "role"),
    [
        ("output.value", "Sr. Analyst\n", "Sr. Analyst"),
        ("input.value", "id=UUID('1') role='Sr. Analyst\\n' goal='role=\"x\"'", "Sr. Analyst"),
        ("input.value", "id=UUID('1') role=\"Editor's Aide\" goal='g'", "Editor's Aide"),
        ("input.value", {"role": "Writer"}, "Writer"),
    ],
)
def test_a_crewai_role_that_is_only_in_the_values(name, value, role):
    span = translate({KIND: "AGENT", name: json.dumps({"agent": value})}, "Task._execute_core")
    assert who(span) == ("agent", role)
