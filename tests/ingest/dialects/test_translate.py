"""What holds in every dialect."""

import json
import re
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.ingest.dialects.spans import CHAT, raw_span, tokens, translate, under, usage, who
from tollgraph.ingest import detect_dialect
from tollgraph.ingest.content import content_of
from tollgraph.model import conventions
from tollgraph.store.schema import to_table

AGENT = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "billing"}


def tool(name, **more):
    return {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name} | under("gen_ai.", **more)


@pytest.mark.parametrize(
    ("attributes", "name", "expected"),
    [
        (AGENT, "x", ("agent", "billing")),
        ({"gen_ai.operation.name": "invoke_agent"}, "invoke_agent billing", ("agent", "billing")),
        ({"gen_ai.operation.name": "invoke_agent"}, "Agent workflow", (None, None)),
        (CHAT | {"gen_ai.operation.name": "invoke_agent"}, "invoke_agent small", (None, None)),
        (AGENT | CHAT | {"gen_ai.operation.name": "create_agent"}, "x", (None, None)),
        (AGENT | CHAT, "x", ("call", None)),
        ({"gen_ai.system": "openai", "gen_ai.request.model": "small"}, "x", ("call", None)),
        (
            {"gen_ai.provider.name": "anthropic", "gen_ai.request.model": "small"},
            "count_tokens",
            (None, None),
        ),
        ({"http.request.method": "GET"}, "GET /secret", (None, None)),
        (tool("search"), "x", ("tool", "search")),
        (tool("transfer_to_billing"), "x", ("transfer", "billing")),
        (tool("transfer_back_to_boss"), "x", ("transfer", "boss")),
        (tool("transfer_to_agent"), "x", ("transfer", None)),
        (tool("handoff_to_agent", tool__call__arguments='{"agent_name": "b"}'), "x", ("transfer", "b")),
        (tool("go", transfer__mode="pass_control", transfer__target__name="b"), "x", ("transfer", "b")),
        (tool("transfer_to_b", transfer__mode="return_to_caller"), "x", ("tool", "transfer_to_b")),
        (under("gen_ai.", operation__name="agent_handoff", handoff__to_agent="b"), "x", ("transfer", "b")),
        ({conventions.RECIPIENT: "b"}, "x", ("send", "b")),
        ({conventions.HUMAN_WAIT: True}, "x", ("wait", None)),
    ],
)
def test_roles(attributes, name, expected):
    assert who(translate(attributes, name)) == expected


def test_our_own_attributes():
    declared = under(
        "tollgraph.",
        caller="triage",
        handoff__kind="transfer",
        handoff__purpose="Escalation",
        handoff__payload__keys=["a", "b"],
        request__passed="false",
        graph__step="3",
    )
    span = translate(AGENT | declared, scope="tollgraph", links=[7])
    assert (span.dialect, span.caller, span.purpose, span.links) == ("tollgraph", "triage", "escalation", [7])
    assert (span.payload_keys, span.passed, span.step) == (["a", "b"], False, 3)
    assert translate(AGENT | declared, scope="app").dialect == "genai"
    assert translate(AGENT, links=[7]).links is None


def test_only_a_providers_id_on_a_call_is_a_response_key():
    def key(identifier, base=CHAT):
        return translate(base | {"gen_ai.response.id": identifier}).response_key

    # printf resp_1 | b2sum -l 64
    assert key("resp_1") == 0x2960FA6E2CDB5D28
    assert [key("lc_run--1"), key("__fake_id__"), key(""), key("resp_1", AGENT)] == [None] * 4


@pytest.mark.parametrize(
    ("attributes", "events", "failed"),
    [
        ({}, [], True),
        ({"otel.status_description": "ValueError: no GraphInterrupt here"}, [], True),
        ({"otel.status_description": "ParentCommand(Command(goto='b'))"}, [], False),
        ({"otel.status_description": "(Interrupt(value='ok?'),)"}, [], False),
        ({"error.type": "GeneratorExit"}, [], False),
        ({}, [("exception", {"exception.type": "langgraph.errors.GraphInterrupt"})], False),
    ],
)
def test_control_flow_is_no_failure(attributes, events, failed):
    assert translate(AGENT | attributes, events=events, failed=True).failed is failed


@pytest.mark.parametrize(
    ("state", "weight"),
    [("ot=th:0", 1), ("ot=th:8", 2), ("a=b, ot=rv:ff;th:c,c=d", 4), ("ot=rv:ff", None), ("not=th:8", None)],
)
def test_sample_weight(state, weight):
    assert translate(CHAT, trace_state=state).sample_weight == weight


@pytest.mark.parametrize(
    ("scores", "judged"),
    [
        ([{"label": "Pass"}], True),
        ([{"value": 1.0}, {"label": "incorrect"}], False),
        ([{"value": 0}], False),
        ([{"value": 4}, {"label": "toxic", "value": 1}], None),
    ],
)
def test_evaluations(scores, judged):
    events = [("gen_ai.evaluation.result", under("gen_ai.evaluation.score.", **score)) for score in scores]
    assert translate(AGENT, events=events).judged is judged


def test_context_and_kept_attributes():
    resource = {
        "service.name": "desk",
        "service.version": "2",
        "deployment.environment": "prod",
        "zone": "eu",
    }
    attributes = CHAT | {"session.id": "s", "enduser.id": 17, "plan": 3, "other": "x"}
    span = translate(
        attributes, resource=resource | {"plan": 1}, config={"keep_attributes": ["plan", "zone", "absent"]}
    )
    assert (span.service, span.release, span.environment) == ("desk", "2", "prod")
    assert (span.conversation_id, span.user_id) == ("s", "17")
    assert json.loads(span.kept) == {"plan": "3", "zone": "eu"}


@pytest.mark.parametrize(
    ("cost", "expected"),
    [
        (usage(cost__amount=0.5), 0.5),
        (usage(cost=0), None),
        (usage(cost__amount=1, cost__currency="EUR"), None),
    ],
)
def test_a_reported_cost_is_in_dollars_and_above_zero(cost, expected):
    assert translate(CHAT | cost).reported_cost_usd == expected


def test_an_in_house_dialect():
    names = {"agent": "my agent", "tool": "t", "model": "m", "input_tokens": "in", "output_tokens": "out"}
    config = {"dialect": names | {"cache_read_tokens": "hit", "input_excludes_cache": True}}
    call = translate({"my agent": "a", "m": "small", "in": "90", "out": 5, "hit": 10}, config=config)
    assert (call.role, call.dialect, call.request_model) == ("call", "in-house", "small")
    assert tokens(call) == (100, 5, 10, None, None)
    assert who(translate({"my agent": "a"}, config=config)) == ("agent", "a")
    assert who(translate({"my agent": "a", "t": "search"}, config=config)) == ("tool", "search")
    assert who(translate({"m": "small"})) == (None, None)


# Every string in the dialects' source, so that the names and keys that they look for really occur.
WORDS = sorted(
    {
        *(name for name in vars(conventions).values() if isinstance(name, str)),
        *(
            word
            for file in Path(detect_dialect.__file__).parent.glob("*.py")
            for word in re.findall(r'"([\w.: -]{1,60})"', file.read_text())
        ),
    }
)
SCALARS = [None, True, -1, 0, 7, 2**70, 0.5, float("nan"), "", "\ud800", "x" * 5000, "[" * 5000, b"\xff"]
words = st.sampled_from(WORDS)
values = st.recursive(
    st.sampled_from(SCALARS) | words,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(words, inner, max_size=3),
    max_leaves=4,
)
CALLS = [
    CHAT,
    {"openinference.span.kind": "LLM"},
    {"openinference.span.kind": "TOOL", "tool.name": "transfer_to_agent"},
    {"openinference.span.kind": "AGENT"},
    {"langfuse.observation.type": "generation", "langfuse.observation.model.name": "m"},
    {"mlflow.spanType": "LLM"},
    {"ai.operationId": "ai.generateText.doGenerate", "ai.usage.inputTokens": 1},
    *(CHAT | dict.fromkeys(dialect.markers[:1], "x") for dialect in detect_dialect.DIALECTS),
]


@settings(max_examples=150)
@given(st.sampled_from(CALLS), values, st.booleans(), st.randoms(use_true_random=True))
def test_any_attributes_give_a_storable_span(base, value, as_json, random):
    value = json.dumps(value, default=repr) if as_json else value
    others = [word for word in WORDS if word not in detect_dialect._MARKERS and word != "logfire.span_type"]
    attributes = (
        dict.fromkeys(random.sample(others, len(others) // 2) + random.sample(WORDS, 5), value) | base
    )
    events = [(name, attributes) for name in ("exception", "gen_ai.user.message", "gen_ai.evaluation.result")]
    fields = {"events": events[: random.randrange(4)], "resource": attributes, "failed": as_json}
    name = random.choice(["x", "claude_code.llm_request", "claude_code.tool", "\ud800" * 999])

    span = translate(attributes, name, config={"keep_attributes": ["id"]}, **fields)
    content_of(raw_span(attributes, name, **fields), span.role)

    assert to_table([span]).num_rows == 1
    assert (span.input_tokens is None) == (span.output_tokens is None)
    assert (span.cache_read_tokens or 0) + (span.cache_write_tokens or 0) <= (span.input_tokens or 0) <= 10**9
    assert (span.reasoning_tokens or 0) <= (span.output_tokens or 0) <= 10**9
    stored = msgspec.structs.asdict(span) | {"composition": None, "kept": None}
    assert all(len(text) <= 256 for text in stored.values() if isinstance(text, str))
