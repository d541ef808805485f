import json
from pathlib import Path

import pytest
from genai_prices.data_units import unit_data

import tollgraph
from tests.support.billing import check, record, shared_cases
from tests.support.graphs import agent, call, request, traces_of
from tollgraph.model.units import UNITS

SONNET = "claude-sonnet-4-6"  # $3 in, $15 out, $6 for a one-hour write, and $0.01 a search
USED = {"input_tokens": 1_000, "output_tokens": 100}
CHAT = {"prompt_tokens": 1_000, "completion_tokens": 100}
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
    attempts = [
        USED | {"type": "message", "model": "claude-opus-4-6"},
        USED | {"type": "fallback_message", "model": SONNET},
    ]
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
        claude("fallback", 0.0045 + 0.005 + 0.0025, {"iterations": attempts}),
        gpt("unknown tier", 0.00225, {"usage": CHAT, "service_tier": "scale"}, uncertain=1),
        gpt("new container", 0.00225 + 0.03, code, "responses"),
        gpt("same container", 0.00225, code, "responses"),
        gpt("biller", 0.5, routed),
        gpt("config over biller", 0.0011, routed, config='[models."gpt-5"]\ninput = 1\noutput = 1'),
        gpt("proxy's estimate", 0.00225, {"usage": CHAT, "_headers": {"x-litellm-response-cost": "9"}}),
    ]
    check(recording, cases)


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
