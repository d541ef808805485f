"""Each emitter's own habits."""

import json

import pytest

from tests.ingest.dialects.spans import CHAT, tokens, translate, under, usage, who

KIND = "openinference.span.kind"
ANTHROPIC_USAGE = {"input_tokens": 90, "output_tokens": 5, "cache_read_input_tokens": 40}


def langfuse(kind, **more):
    return under("langfuse.observation.", type=kind, **more)


def test_openinference_call():
    body = {"id": "resp_1", "service_tier": "flex", "choices": []}
    span = translate(
        {KIND: "LLM", "output.value": json.dumps(body)}
        | under("llm.", system="openai", provider="azure", model_name="small-1")
        | under("llm.", invocation_parameters='{"model": "small"}')
        | under("llm.token_count.", prompt=90, completion=5, prompt_details__cache_read=40)
    )
    assert (span.provider, span.request_model, span.response_model) == ("azure", "small", "small-1")
    assert (tokens(span), span.service_tier) == ((90, 5, 40, None, None), "flex")
    assert span.response_key == translate(CHAT | {"gen_ai.response.id": "resp_1"}).response_key


def test_openinference_takes_the_cache_from_the_response():
    counts = under("llm.token_count.", prompt=90, completion=5)
    span = translate({KIND: "LLM", "output.value": json.dumps({"usage": ANTHROPIC_USAGE})} | counts)
    assert tokens(span) == (130, 5, 40, None, None)


def test_local_cache_hits_are_not_calls():
    answer = {"generations": [[{"message": {"kwargs": {"usage_metadata": {"total_cost": 0}}}}]]}
    langchain = translate({KIND: "LLM", "llm.token_count.prompt": 9, "output.value": json.dumps(answer)})
    litellm = translate(CHAT | usage(input_tokens=9) | {"litellm.cache_hit": True})
    assert [(span.role, span.input_tokens) for span in (langchain, litellm)] == [(None, None)] * 2


@pytest.mark.parametrize(
    ("attributes", "name", "expected"),
    [
        ({KIND: "AGENT"}, "billing", ("agent", "billing")),
        ({KIND: "AGENT"}, "agent_run [billing]", ("agent", "billing")),
        ({KIND: "AGENT"}, "Agent workflow", (None, None)),
        ({KIND: "AGENT"}, "RunnableAssign<agent_scratchpad>", (None, None)),
        ({KIND: "AGENT", "graph.node.id": "Writer"}, "Writer.a task._execute_core", ("agent", "Writer")),
        ({KIND: "TOOL"}, "handoff to Tech Support", ("transfer", "Tech Support")),
        (
            {KIND: "TOOL", "input.value": '{"coworker": "Editor"}'},
            "Delegate work to coworker",
            ("agent", "Editor"),
        ),
        ({KIND: "UNKNOWN"} | CHAT, "x", ("call", None)),
        (under("traceloop.", span__kind="agent", entity__name="a"), "x", ("agent", "a")),
        ({"traceloop.span.kind": "workflow"}, "x", (None, None)),
        ({"llm.request.type": "embedding"}, "x", ("call", None)),
        (
            under("gen_ai.", sdk__version="1", operation__name="invoke_agent"),
            "invoke_agent model",
            ("step", "model"),
        ),
        ({"agent_name": "a", "pydantic_ai.all_messages": "[]"}, "a run", ("agent", "a")),
        (under("gen_ai.", event__start_time="", agent__name="a", request__model="m"), "a", ("agent", "a")),
        (under("executor.", id="merge", type="FunctionExecutor"), "executor.process", ("agent", "merge")),
        (under("ai.", operationId="ai.streamText", telemetry__functionId="a"), "x", ("agent", "a")),
        (under("ai.", operationId="ai.streamText"), "x", (None, None)),
        (under("ai.", operationId="ai.embed", telemetry__functionId="a"), "x", (None, None)),
        ({"mlflow.spanType": '"AGENT"'}, "a", ("agent", "a")),
        (langfuse("agent"), "a", ("agent", "a")),
        (langfuse("generation", usage_details={}), "wrapper", (None, None)),
        (langfuse("generation") | under("ai.", operationId="ai.streamText"), "x", (None, None)),
        ({"logfire.msg_template": "Agent run: {name!r}", "name": "a"}, "x", ("agent", "a")),
        (
            {"logfire.msg_template": "Handoff: {from_agent} → {to_agent}", "to_agent": "b"},
            "x",
            ("transfer", "b"),
        ),
        (CHAT | {"logfire.span_type": "pending_span"}, "x", (None, None)),
        ({}, "agent_run [a]", ("agent", "a")),
        ({}, "claude_code.interaction", ("agent", "claude-code")),
        ({"tool_name": "Task", "subagent_type": "Explore"}, "claude_code.tool", ("agent", "Explore")),
        ({"tool_name": "Bash"}, "claude_code.tool", ("tool", "Bash")),
        ({}, "claude_code.tool.blocked_on_user", ("wait", None)),
    ],
)
def test_roles_are_told_without_a_scope(attributes, name, expected):
    assert who(translate(attributes, name)) == expected


CARRIERS = {
    "openinference": lambda name, data: {KIND: "AGENT", "metadata": json.dumps(data)},
    "phoenix": lambda name, data: {KIND: "CHAIN"} | under("metadata.", **data),
    "langfuse export": lambda name, data: langfuse("chain", metadata=data),
    "langfuse sdk": lambda name, data: langfuse("agent") | under("langfuse.observation.metadata.", **data),
    "mlflow": lambda name, data: {"mlflow.spanType": "CHAIN", "metadata": data},
    "openllmetry": lambda name, data: (
        under("traceloop.", span__kind="task", entity__name=name)
        | under("traceloop.association.properties.", **data)
    ),
}


@pytest.mark.parametrize("carrier", CARRIERS)
@pytest.mark.parametrize(
    ("name", "node", "more", "expected"),
    [
        ("writer", "writer", {}, ("agent", "writer", 2)),
        ("agent", "agent", {}, ("agent", "agent", 2)),
        ("route_to_agents", "writer", {}, (None, None, None)),
        ("coder", "tools", {"lc_agent_name": "coder"}, ("agent", "coder", None)),
        ("model", "model", {"lc_agent_name": "coder"}, ("step", "coder", None)),
        ("tools", "tools", {"lc_agent_name": "coder"}, (None, None, None)),
        ("agent", "agent", {"langgraph_checkpoint_ns": "coder:1|agent:2"}, ("step", "agent", None)),
    ],
)
def test_langgraph(carrier, name, node, more, expected):
    span = translate(CARRIERS[carrier](name, {"langgraph_node": node, "langgraph_step": 2} | more), name)
    assert (span.role, span.name, span.step) == expected


@pytest.mark.parametrize(
    ("details", "expected"),
    [
        ({"input": 90, "input_cache_read": 40, "output": 5, "output_reasoning": 2, "total": 137}, (130, 7)),
        ({"input": 90, "input_cached_tokens": 40, "input_audio": 3, "output": 5, "total": 138}, (133, 5)),
        ({"input": 90, "prompt_details.cache_read": 40, "output": 5}, (130, 5)),
        ({"input": 90, "input_cache_read": 40, "output": 5, "total": 95}, (90, 5)),
        (
            {"prompt_tokens": 90, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 40}},
            (90, 5),
        ),
        (ANTHROPIC_USAGE, (130, 5)),
    ],
)
def test_langfuse_usage(details, expected):
    span = translate(langfuse("generation", usage_details=json.dumps(details)))
    assert tokens(span)[:3] == (*expected, 40)


def test_langfuse_figures_yield_to_the_spans_own():
    estimate = {"model__name": "small", "usage_details": {"input": 44, "output": 180}}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "a"}
    reported = usage(input_tokens=7, output_tokens=1)
    assert translate(agent | langfuse("agent", **estimate)).input_tokens is None
    assert translate(CHAT | reported | langfuse("generation", **estimate)).input_tokens == 7
    assert translate(CHAT | langfuse("generation", **estimate)).caveat == "langfuse-estimate"
    assert translate(CHAT | langfuse("generation", **estimate), failed=True).input_tokens is None


@pytest.mark.parametrize("encode", [json.dumps, lambda value: value])
def test_mlflow_from_otlp_and_from_a_file(encode):
    counts = {"input_tokens": 90, "output_tokens": 5, "total_tokens": 95, "cache_read_input_tokens": 40}
    values = under("mlflow.", spanType="CHAT_MODEL", chat__tokenUsage=counts, llm__model="small")
    span = translate({name: encode(value) for name, value in values.items()})
    assert (span.role, span.request_model, tokens(span)) == ("call", "small", (90, 5, 40, None, None))


def test_mlflow_with_openai_agents():
    counts = {"input_tokens": 90, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 40}}
    call = translate({"mlflow.spanType": '"CHAT_MODEL"', "model": '"small"', "usage": json.dumps(counts)})
    handoff = translate(under("mlflow.", spanType='"CHAIN"', spanOutputs='{"to_agent": "b"}'), "Handoff")
    assert (tokens(call), who(handoff)) == ((90, 5, 40, None, None), ("transfer", "b"))


def test_litellm_gives_the_cache_only_as_python_text():
    printed = str({"prompt_tokens": 90, "completion_tokens": 5, "cache_read_input_tokens": 40, "speed": None})
    attributes = CHAT | usage(input_tokens=90, output_tokens=5) | {"metadata.usage_object": printed}
    assert tokens(translate(attributes, "litellm_request")) == (90, 5, 40, None, None)


def test_vercel_before_version_6_leaves_anthropics_cache_out():
    span = translate(
        under("ai.", operationId="ai.generateText.doGenerate", model__provider="anthropic.messages")
        | under("ai.usage.", promptTokens=90, completionTokens=5)
        | {"ai.response.providerMetadata": '{"anthropic": {"cacheCreationInputTokens": 30}}'}
    )
    assert (span.provider, tokens(span)) == ("anthropic", (120, 5, None, 30, None))


def test_adk_reasoning_counted_twice():
    doubled = usage(input_tokens=10, output_tokens=196, reasoning__output_tokens=71)
    call = doubled | {"gen_ai.system": "gcp.vertex.agent", "gen_ai.request.model": "openai/o3"}
    assert translate(call, scope="gcp.vertex.agent").caveat == "adk-litellm-reasoning"

    counts = {"prompt": 10, "candidates": 125, "thoughts": 71, "total": 135}
    response = {"usage_metadata": {f"{kind}_token_count": number for kind, number in counts.items()}}
    span = translate(call | {"gcp.vertex.agent.llm_response": json.dumps(response)}, scope="gcp.vertex.agent")
    assert (span.provider, span.output_tokens, span.caveat) == (None, 125, None)


def test_pydantic_ai_details_are_not_added():
    counts = usage(input_tokens=130, output_tokens=5, details__input_tokens=90, details__cache_read_tokens=40)
    assert tokens(translate(CHAT | counts, scope="pydantic-ai")) == (130, 5, 40, None, None)


def test_anthropic_compaction_and_retries():
    extra = under("anthropic.usage.compaction.", input_tokens=500, output_tokens=80)
    span = translate(
        CHAT | usage(input_tokens=20, output_tokens=8) | extra | {"http.request.resend_count": 2}
    )
    assert (span.input_tokens, span.output_tokens, span.retries) == (520, 88, 2)


def test_a_logfire_stream_is_one_call():
    request = {"request_data": '{"model": "small"}', "async": False, "gen_ai.response.model": "small"}
    opening = request | {"logfire.msg_template": "Chat Completion with {request_data[model]!r}"}
    ending = request | {
        "logfire.msg_template": "streaming response from {request_data[model]!r} took {duration:.2f}s",
        "duration": 2.0,
        "response_data": '{"usage": {"prompt_tokens": 9, "completion_tokens": 2}}',
    }
    assert translate(opening).role is None
    assert translate(opening, failed=True).role == "call"
    call = translate(ending)
    assert (call.role, call.request_model, call.input_tokens, call.start_ns) == (
        "call",
        "small",
        9,
        3 * 10**9,
    )


def test_claude_code_call():
    counts = {"input_tokens": 90, "output_tokens": 5, "cache_read_tokens": 40, "cache_creation_tokens": 10}
    span = translate(counts | {"model": "m", "attempt": 3, "ttft_ms": 250}, "claude_code.llm_request")
    assert (tokens(span), span.retries, span.first_chunk_s) == ((140, 5, 40, 10, None), 2, 0.25)
    assert translate({"success": "false"}, "claude_code.llm_request").failed
