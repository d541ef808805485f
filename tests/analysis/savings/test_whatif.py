"""Forecasts against arithmetic by hand, and against really making the change in the example."""

import pytest

import tollgraph
from examples.support.design import DESIGNS, Design
from examples.support.run import run_scripted
from examples.support.tickets import make_tickets
from tests.support.graphs import PRICES, agent, call, micro, profile_of, request, worked_example
from tollgraph.analysis.history.diff_arguments import diff_named
from tollgraph.analysis.savings.advice import advise
from tollgraph.analysis.savings.whatif import what_if
from tollgraph.config.schema import Config
from tollgraph.model.errors import TollgraphError
from tollgraph.profiles.filters import Filters
from tollgraph.profiles.loading import open_profile


@pytest.fixture(scope="module")
def by_hand(tmp_path_factory):
    halved = {"since": "2027-01-01", "input": 5, "output": 10}
    return profile_of(
        tmp_path_factory.mktemp("store"),
        worked_example(),
        models=PRICES | {"large": PRICES["large"] | {"prices": [halved]}},
    )


@pytest.mark.parametrize(
    ("changes", "cost"),
    [
        ({"move": {"drafter": "large"}}, 10_500 + 9 * 2_200),
        ({"drop": ["drafter"]}, 10_500 - 2_200 - 600),  # the call that asked again goes too
        ({"cap_payload": {"supervisor:drafter": 500}}, 10_500 - 100 - 300),
        ({"remove_loops": {"supervisor -> drafter": 1}}, 10_500 - 1_800),
        ({"remove_escalations": {"supervisor:research": 0.5}}, 10_500 - 3_000),
        ({"prices_on": "2027-01-01"}, 10_500 - 3_000),
        # The looping run is gone, so only the first is capped.
        ({"remove_loops": {"supervisor:drafter": 1}, "cap_payload": {"supervisor:drafter": 500}}, 8_600),
    ],
)
def test_the_worked_example(by_hand, changes, cost):
    assert (
        micro(what_if(by_hand.narrowed(request_class="worked"), **changes).new_cost_per_request_usd) == cost
    )


def test_a_swap_gives_the_volume_at_which_it_saves_nothing(tmp_path):
    (swap,) = what_if(
        profile_of(tmp_path, request("x", agent("a", call(model="large")))), move={"a": "small"}
    ).swaps
    # 2,000 now; 100 for input and 100 for each multiple of the output after.
    assert (swap.volume_factor, swap.break_even_factor) == (None, 19)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({}, "Name at least one change"),
        ({"drop": ["draftr"]}, "Did you mean drafter"),
        ({"remove_loops": {"drafter": 1}}, "no edge drafter"),
        ({"remove_loops": {"supervisor:drafter": 2}}, "a share from 0 to 1"),
        ({"remove_loops": {"drafter:supervisor": 1}}, "caller comes first: supervisor:drafter"),
        ({"cap_payload": {"supervisor:drafter": "1k"}}, "plain digits"),
        ({"drop": ["drafter"], "move": {"drafter": "large"}}, "both moved and dropped"),
        ({"move": {"drafter": "mine"}}, "mine has no price"),
        ({"cache_prefix": {"drafter": None}}, "do not give the size"),
    ],
)
def test_bad_changes(by_hand, changes, message):
    with pytest.raises(TollgraphError, match=message):
        what_if(by_hand, **changes)


def test_advice_needs_enough_requests(by_hand):
    advice = advise(by_hand)
    assert advice.fixes == []
    assert "Too few requests" in advice.withheld


# Variant → the change as it is made, and as a what-if.
RERUNS = {
    "drop": (Design(dropped=frozenset({"shipping"})), {"drop": ["shipping"]}),
    "payload": (Design(drafter_background=0), {"cap_payload": {"supervisor:drafter": 1_000}}),
    "fan-out": (Design(specialists=2), {"cap_fan_out": {"supervisor": 4}}),
    "loops": (Design(policy_gets_facts=True), {"remove_loops": {"billing:policy": 1}}),
    "escalations": (Design(escalate_below=0), {"remove_escalations": {"supervisor:billing": 1}}),
    "cache": (Design(policy_has_clock=False), {"cache_prefix": {"policy": None}}),
}


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    store, tickets = tmp_path_factory.mktemp("example"), make_tickets(36)
    tollgraph.instrument(store=store)
    for variant, design in {**DESIGNS, **{name: design for name, (design, _) in RERUNS.items()}}.items():
        run_scripted(tickets, design, variant)
    tollgraph.uninstrument()
    return open_profile([], store, Config(), Filters())


def mean(profile, variant):
    return profile.value("SELECT avg(cost_usd) FROM requests WHERE variant = $name", name=variant)


@pytest.mark.parametrize("variant", RERUNS)
def test_a_forecast_is_within_a_tenth_of_the_rerun(example, variant):
    forecast = what_if(example.narrowed(variant="flawed"), **RERUNS[variant][1]).new_cost_per_request_usd
    before, measured = mean(example, "flawed"), mean(example, variant)
    print(f"{variant}: {before:.5f} before, {forecast:.5f} forecast, {measured:.5f} measured")

    assert forecast == pytest.approx(measured, rel=0.1)
    assert abs(forecast - measured) < abs(before - measured) / 2  # so "no change" could not pass


def test_another_dates_prices_are_those_of_a_rerun_on_that_date(tmp_path):
    def on(day):
        return request(
            f"day {day}", agent("a", call(1_000, 100, model="gpt-5", service_tier="flex")), day=day
        )

    profile = profile_of(tmp_path, on(0), on(141))
    forecast = what_if(profile.narrowed(request_class="day 0"), prices_on="2026-10-20")

    assert forecast.cost_ratio == 0.5
    assert micro(forecast.new_cost_per_request_usd) == micro(
        profile.value("SELECT min(cost_usd) FROM requests")
    )


def test_following_the_advice_saves_what_it_said(example):
    flawed = example.narrowed(variant="flawed")
    advice = advise(flawed)
    saving = advice.saving_usd / advice.requests
    measured = mean(example, "flawed") - mean(example, "lean")
    print(f"saving: {saving:.5f} forecast, {measured:.5f} measured")

    # Most of what the drafter is handed is a customer's orders, which it might be there to read.
    assert {(fix.kind, fix.caller if fix.kind == "fan_out" else fix.callee) for fix in advice.fixes} == {
        *(("fan_out", "supervisor"), ("escalation", "billing"), ("loops", "policy")),
        *(("cache", "policy"), ("effort", "supervisor")),
    }
    assert measured == pytest.approx(saving, rel=0.15)
    assert advice.saving_usd < sum(fix.saving_alone_usd for fix in advice.fixes)
    assert {answers.fan_out.verdict for answers in advice.classes} == {"inherited"}


def test_the_lean_design_has_none_of_the_flaws(example):
    advice = advise(example.narrowed(variant="lean"))
    assert {fix.kind for fix in advice.fixes} <= {"cache"}
    assert {answers.fan_out.verdict for answers in advice.classes} == {"chosen"}


def test_diff_explains_the_drop(example):
    result = diff_named(example, "flawed", "lean")

    assert result.cost_per_request_ratio.high < 1
    assert min(result.change_usd, key=lambda pair: pair[1])[0] == "calls"
    assert (result.change_usd.traffic, result.change_usd.list_prices) == (0, 0)
    assert {"billing", "policy", "drafter"} <= {
        edge.callee for edge in result.edges if edge.change == "shrunk"
    }
