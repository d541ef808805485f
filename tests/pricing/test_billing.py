# ruff: noqa: F811
import json
from pathlib import Path

import pytest
from genai_prices.data_units import unit_data
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import tollgraph
from tests.support.billing import check, record, server_for, serving, shared_cases, through_stainless
from tests.support.governed_traffic import governed  # noqa: F401
from tests.support.graphs import agent, call, request, traces_of
from tollgraph.model.units import UNITS

SONNET = "claude-sonnet-4-6"  # $3 in, $15 out, $6 for a one-hour write, and $0.01 a search
USED = {"input_tokens": 1_000, "output_tokens": 100}
CHAT = {"prompt_tokens": 1_000, "completion_tokens": 100}
ATTEMPTS = [
    USED | {"type": "message", "model": "claude-opus-4-6"},
    USED | {"type": "fallback_message", "model": SONNET},
]
IMAGE = {"input_tokens": 100, "output_tokens": 1_000}  # $5 in and $40 out on gpt-image-1
DRAWN = {"usage": USED, "tool_usage": {"image_gen": IMAGE}, "output": [{"type": "image_generation_call"}]}
HALF = f'[models."{SONNET}"]\ninput = 1.5\noutput = 7.5\n'


def claude(name, usd, usage, response=None, **more):
    body = {"usage": USED | usage, **(response or {})}
    return {
        "name": name,
        "sdk": "anthropic",
        "api": "beta",
        "model": SONNET,
        "response": body,
        "right_usd": usd,
        **more,
    }


def gpt(name, usd, response, api="chat", **more):
    """$1.25 in and $10 out."""
    return {
        "name": name,
        "sdk": "openai",
        "api": api,
        "model": "gpt-5",
        "response": response,
        "right_usd": usd,
        **more,
    }


def refused(category):
    return {"stop_reason": "refusal", "stop_details": {"category": category}}


def test_the_units_cover_the_catalogue():
    ours = {unit.catalogue_key: unit.per for unit in UNITS.values() if unit.catalogue_key}
    assert ours == {unit["price_key"]: unit["per"] for unit in unit_data.values()}


def test_each_kind_of_charge_by_hand(recording):
    hour = {"cache_creation_input_tokens": 1_000, "cache_creation": {"ephemeral_1h_input_tokens": 1_000}}
    search = {"server_tool_use": {"web_search_requests": 2}}
    code = {"usage": USED, "output": [{"type": "code_interpreter_call", "container_id": "one"}]}
    routed = {"usage": CHAT | {"cost": 0.5, "is_byok": False}}
    cases = [
        claude("region", 0.0045 * 1.1 + 0.02, {"inference_geo": "us", **search}),
        claude("unknown region", 0.0045, {"inference_geo": "moon"}, uncertain=1),
        claude("own region", 0.0045, {"inference_geo": "moon"}, config=HALF + "multipliers.moon = 2"),
        claude(
            "in proportion", (0.0045 + 0.006) / 2 + 0.02, hour | search, config=HALF + "multipliers.moon = 2"
        ),
        claude("unknown fee", 0.0045, {"server_tool_use": {"code_execution_requests": 1}}, uncertain=1),
        claude("free refusal", 0, {"output_tokens": 0}, refused("cyber")),
        claude("billed refusal", 0.003, {"output_tokens": 0}, refused("bio")),
        claude("fallback", 0.0045 + 0.005 + 0.0025, {"iterations": ATTEMPTS}),
        gpt("unknown tier", 0.00225, {"usage": CHAT, "service_tier": "scale"}, uncertain=1),
        gpt("new container", 0.00225 + 0.03, code, "responses"),
        gpt("same container", 0.00225, code, "responses"),
        gpt("biller", 0.5, routed),
        gpt("config over biller", 0.0011, routed, config='[models."gpt-5"]\ninput = 1\noutput = 1'),
        gpt("proxy's estimate", 0.00225, {"usage": CHAT, "_headers": {"x-litellm-response-cost": "9"}}),
    ]
    check(recording, cases)


def streamed(*events):
    start = {"type": "message_start", "message": {"model": SONNET, "usage": USED | {"output_tokens": 0}}}
    return {"_events": [start, *events, {"type": "message_stop"}]}


def test_streamed_refusals(recording):
    def ending(delta, **usage):
        return {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 0, **usage}}

    def fallback(category):
        opus = "claude-opus-4-6"  # $5 in
        block = {"type": "fallback", "from": {"model": opus}, "trigger": {"category": category}}
        attempts = [
            USED | {"type": "message", "model": opus, "output_tokens": 0},
            USED | {"type": "fallback_message", "model": SONNET},
        ]
        return streamed(
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": "So"}},
            {"type": "content_block_start", "index": 1, "content_block": block},
            ending({"stop_reason": "end_turn"}, output_tokens=100, iterations=attempts),
        )

    cases = [
        claude("free", 0, {}, streamed(ending(refused("cyber")))),
        claude("billed", 0.003, {}, streamed(ending(refused("bio")))),
        claude("midway", 0.0045, {}, streamed(ending(refused("cyber"), output_tokens=100))),
        claude("free, then a fallback", 0.0045, {}, fallback("cyber")),
        claude("billed, then a fallback", 0.0045 + 0.005, {}, fallback("bio")),
    ]
    check(recording, cases)


@pytest.mark.parametrize(
    "case",
    [
        claude("fee", 0.0245, {"server_tool_use": {"web_search_requests": 2}}),
        claude("fallback", 0.012, {"iterations": ATTEMPTS}),
        gpt("biller", 0.5, {"usage": CHAT | {"cost": 0.5, "is_byok": False}}),
        gpt("image tool", 0.04275, DRAWN, "responses"),
        gpt("image", 0.0405, {"usage": IMAGE}, "images", model="gpt-image-1"),
        gpt("socket", 0.00225, {"usage": USED}, "responses.connect"),
    ],
    ids=lambda case: case["name"],
)
def test_a_live_cap_counts_what_the_bill_does(governed, case):
    recording = governed(f'[caps."*"]\ncost_usd = {case["right_usd"] * 1.9}\nenforce = true\n')
    with pytest.raises(tollgraph.CapExceeded), tollgraph.request():
        for _ in range(3):
            with server_for(case) as url:
                through_stainless(case, url)
    assert recording.report().totals.cost_usd == pytest.approx(2 * case["right_usd"])


@pytest.mark.parametrize("is_imported", [False, True])
def test_moving_an_agent_leaves_its_image_tool(recording, is_imported):
    if is_imported:
        attributes = {
            "openinference.span.kind": "LLM",
            "llm.model_name": "gpt-5",
            "output.value": json.dumps({"object": "response", **DRAWN}),
        }
        provider = TracerProvider()
        provider.add_span_processor(SimpleSpanProcessor(exported := InMemorySpanExporter()))
        tracer = provider.get_tracer("other")
        with tracer.start_as_current_span("artist", attributes={"openinference.span.kind": "AGENT"}):
            tracer.start_span("Response", attributes=attributes).end()
        Path("spans.json").write_text("\n".join(span.to_json() for span in exported.get_finished_spans()))
        traces = tollgraph.load("spans.json")
    else:
        with serving(DRAWN) as url, tollgraph.agent("artist"):
            through_stainless(gpt("drawn", 0, DRAWN, "responses"), url)
        traces = recording.traces()
    moved = traces.whatif(move={"artist": "gpt-5-mini"})  # $0.25 in and $2 out
    assert moved.cost_per_request_usd == pytest.approx(0.00225 + 0.0405)
    assert moved.new_cost_per_request_usd == pytest.approx(0.00045 + 0.0405)


def test_fees_and_doubts_are_named(recording):
    record([claude("one", 0, {"server_tool_use": {"web_search_requests": 2}, "inference_geo": "moon"})])
    report = recording.report()
    assert [(fee.name, fee.quantity, fee.cost_usd) for fee in report.fees] == [("searches", 2, 0.02)]
    assert any(f"region moon on {SONNET}" in warning for warning in report.warnings)


def test_a_whatif_scales_the_billers_charge(tmp_path):
    run = request(
        "one",
        agent("a", call(model="gpt-5", billed_usd=0.5)),
        agent("b", call(model="gpt-5", billed_usd=0.25)),
    )
    assert traces_of(tmp_path / "s", run).whatif(drop=["b"]).new_cost_per_request_usd == 0.5


def test_shared_responses_through_the_sdks(recording, shared_traces):
    sdks = ("openai", "azure", "anthropic", "anthropic-bedrock", "anthropic-vertex")
    check(recording, shared_cases(shared_traces, sdks))


def test_shared_langfuse_observation(shared_traces):
    (case,) = shared_cases(shared_traces, ["langfuse-export"])
    times = {"startTime": "2026-12-01T00:00:00Z", "endTime": "2026-12-01T00:00:01Z"}
    row = {
        "id": "a",
        "traceId": "b",
        "type": "GENERATION",
        "model": case["model"],
        **times,
        **case["response"],
    }
    Path("export.json").write_text(json.dumps([row]))
    assert tollgraph.load("export.json").report().totals.cost_usd == pytest.approx(case["right_usd"])
