from datetime import timedelta

import genai_prices
import pytest

from tests.support.graphs import START, call, micro, profile_of, request
from tollgraph.analysis.bill.prices import resolved_prices

OCTOBER_20 = 141
CACHED = {"cache_read_tokens": 4_000, "cache_write_tokens": 3_000}

# Case → the call, its day, and how the catalogue's own calculator is asked for it.
LISTED = {
    "plain": (call(1_000, 100, model="gpt-5"), 0, {}),
    "cache": (call(9_000, 100, model="claude-opus-5-5", **CACHED), 0, {}),
    "hour cache": (call(9_000, 100, model="claude-opus-5-5", cache_write_1h_tokens=1_000, **CACHED), 0, {}),
    "searches": (call(900, 100, model="claude-opus-5-5", web_searches=3), 0, {}),
    "audio": (call(1_000, 100, model="gemini-2.5-flash", input_audio_tokens=400), 0, {}),
    "at a size tier": (call(100_000, 1_000, model="claude-haiku-5-5"), 0, {}),
    "over a size tier": (call(100_001, 1_000, model="claude-haiku-5-5"), 0, {}),
    "flex": (call(1_000, 100, model="gpt-5", service_tier="flex"), OCTOBER_20, {"service_tier": "flex"}),
    "flex before it began": (
        call(1_000, 100, model="gpt-5", service_tier="flex"),
        0,
        {"service_tier": "flex"},
    ),
    "batch": (call(1_000, 100, model="gpt-5", service_tier="batch"), OCTOBER_20, {"processing": "batch"}),
    "fast": (call(1_000, 100, model="claude-opus-5-5", speed="fast"), 0, {"speed": "fast"}),
    "off peak": (call(1_000, 100, model="deepseek-chat"), 0, {}),
    "peak": (call(1_000, 100, model="deepseek-chat"), 2.5, {}),
    "embeddings": (call(1_000, 0, model="text-embedding-3-small", operation="embeddings"), 0, {}),
}
# Case → the call, its day, and its cost. gpt-5 lists at $1.25 and $10, and the discount is 20%.
CONFIGURED = {
    "discount": (call(1_000, 100, model="gpt-5"), 0, 1_800),
    "response model first": (call(1_000, 100, model="gpt-4o", response_model="gpt-5-2025-08-07"), 0, 1_800),
    "alias": (call(1_000, 100, model="Prod-Deployment"), 0, 1_800),
    "prefix": (call(1_000, 100, model="openai/gpt-5", provider="litellm"), 0, 1_800),
    "override of a dated name": (call(1_000, 100, model="gpt-4.1-2025-04-14"), 0, 1_100),
    "before a change": (call(1_000, 100, model="mine"), 9, 1_200),
    "after a change": (call(1_000, 100, model="mine"), 10, 3_400),
    "cache defaults to input": (call(1_000, 100, model="mine", cache_read_tokens=500), 0, 1_200),
    "free": (call(1_000, 100, model="local"), 0, 0),
    # Bedrock lists it at $3 and $15.
    "a Bedrock id": (call(1_000, 100, model="global.anthropic.claude-sonnet-4-20250514-v1:0"), 0, 3_600),
    "a local tag": (call(1_000, 100, model="deepseek-r1:8b"), 0, None),
    "a local provider": (call(1_000, 100, model="gpt-5", provider="ollama"), 0, None),
}


def costs(profile):
    return {row["class"]: micro(row["cost_usd"]) for row in profile.rows("FROM requests")}


def test_costs_equal_the_catalogues_own(tmp_path):
    profile = profile_of(tmp_path, *(request(name, one, day=day) for name, (one, day, _) in LISTED.items()))

    expected = {}
    for name, (one, day, context) in LISTED.items():
        fields = one["fields"]
        usage = genai_prices.Usage(
            **{k: v for k, v in fields.items() if k.endswith(("_tokens", "_searches"))}
        )
        moment = START + timedelta(day)
        price = genai_prices.calc_price(
            usage,
            fields["request_model"],
            provider_id="openai" if name == "embeddings" else None,
            genai_request_timestamp=moment,
            price_context=context,
        )
        expected[name] = micro(price.total_price)
    assert costs(profile) == expected
    assert expected["flex"] == expected["flex before it began"] / 2
    assert expected["peak"] > expected["off peak"]


@pytest.fixture(scope="module")
def configured(tmp_path_factory):
    return profile_of(
        tmp_path_factory.mktemp("store"),
        *(request(name, one, day=day) for name, (one, day, _) in CONFIGURED.items()),
        discount=0.2,
        aliases={"models": {"prod-deployment": "gpt-5"}},
        models={
            "gpt-4.1": {"input": 1, "output": 1, "tier": "frontier"},
            "mine": {"input": 1, "output": 2, "prices": [{"since": "2026-06-11", "input": 3, "output": 4}]},
            "local": {"input": 0, "output": 0},
        },
    )


def test_the_config_changes_prices(configured):
    assert costs(configured) == {name: cost for name, (*_, cost) in CONFIGURED.items()}


def test_prices_says_what_each_model_resolved_to_and_why(configured):
    models = {model.seen_as: model for model in resolved_prices(configured).models}

    alias = models["Prod-Deployment"]
    assert (alias.input, alias.output, alias.tier) == (1, 8, "mid")
    assert alias.why == "alias; catalogue entry openai/gpt-5, 20% off"
    assert (models["gpt-4.1-2025-04-14"].source, models["gpt-4.1-2025-04-14"].tier) == ("config", "frontier")
    assert (models["mine"].input, "other rates applied" in models["mine"].why) == (3, True)
    assert (models["deepseek-r1:8b"].input, models["deepseek-r1:8b"].tier) == (None, None)
