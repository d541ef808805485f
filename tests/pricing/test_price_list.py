"""Pricing calls one at a time, as forecasts do."""

from datetime import UTC, datetime

from pytest import approx

from tollgraph.config.schema import parse_config
from tollgraph.pricing.price_list import PriceList
from tollgraph.pricing.pricer import Pricer
from tollgraph.pricing.rates import PriceKey

JUNE, JULY = datetime(2026, 6, 1, tzinfo=UTC), datetime(2026, 7, 1, tzinfo=UTC)
JULY_NS = int(JULY.timestamp()) * 10**9
OWN = {
    "input": 2,
    "output": 10,
    "cache_read": 0.5,
    "prices": [{"since": JULY.date(), "input": 1, "output": 4}],
}
PRICES = PriceList(Pricer(parse_config({"models": {"own": OWN}}, "the test")), JUNE, JULY)


def usd(model, start_ns, **counts):
    return PRICES.usd(PriceKey(request_model=model), start_ns, counts)


def test_a_new_price_holds_from_its_first_moment():
    assert usd("own", JULY_NS - 1, input=1_000, cache_read=400, output=100) == approx(
        (1_200 + 200 + 1_000) / 1e6
    )
    assert usd("own", JULY_NS, input=1_000, output=100) == approx((1_000 + 400) / 1e6)


def test_a_long_prompt_has_the_higher_rate_only_above_the_limit():
    assert usd("gemini-2.5-pro", JULY_NS, input=200_000) == approx(0.2 * 1.25)
    assert usd("gemini-2.5-pro", JULY_NS, input=200_001) == approx(0.200001 * 2.5)


def test_a_model_with_no_price_costs_an_unknown_amount():
    assert usd("my-finetune", JULY_NS, input=1_000, output=100) is None
