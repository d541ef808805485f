import io

import pytest
from pytest import approx

from tollgraph.analysis.breakeven.verdict import breakeven, breakeven_from_numbers
from tollgraph.reports.screens.breakeven import breakeven_screen
from tollgraph.reports.terminal import print_document


def text(result):
    print_document(breakeven_screen(result), screen := io.StringIO())
    return " ".join(screen.getvalue().split())


def test_dearer_models_pay_no_dividend():
    # 0.8 × (0.5 + 0.5 × 2) = 1.2, and with f = 0 it would be 0.8.
    screen = text(breakeven_from_numbers(0.8, 0.5, 2))
    assert "or move output off the dearer models" in screen
    assert "1 − 0.20 tax + 0.40 for dearer models = 1.20×" in screen


def test_slower_models_have_no_share_that_makes_the_graph_faster():
    # 2 × (0.5 + 0.5 × 1.4) − 1.1 = 1.3
    screen = text(breakeven_from_numbers(2, 0.5, 0.1, w=1.4, theta=-1.1))
    assert "1.30× (w = 1.40, θ = −1.10); the other models are no faster." in screen


def test_another_yardstick_is_named_and_pooling_is_said_first(cases):
    found = breakeven(cases.of("timing", variant="baseline"), "graph")
    assert "× graph (95%" in str(breakeven_screen(found, "graph")[0])
    assert "This pools 2 variants" in str(breakeven_screen(breakeven(cases.of("escalating")))[0])


def test_latency_is_measured(cases):
    found = breakeven(cases.of("timing", variant="graph"))
    # Writing explains 3 × (1/3 + 2/3 × 0.3) = 1.6 of the observed 1.65.
    assert (found.latency.w, found.latency.theta, found.latency.ratio) == approx((0.3, 0.05, 1.65))
    assert found.latency.f_star == approx((3 - 1 + 0.05) / (3 * 0.7))
    assert text(found).startswith(
        "The graph is dearer: 1.20× a single call (95% interval 1.20 to 1.20; 12 tasks)"
    )
    assert "the baseline lacks sleep" in text(found)


@pytest.mark.parametrize("variant", ["graph", "declared"])
def test_escalated_calls_count_once(cases, variant):
    found = breakeven(cases.of("escalating", variant=variant))
    assert (found.alpha, found.f, found.output_cost_ratio) == (2.5, 0.8, 0.7)
    wrong = found.misrouting
    assert (wrong.observed, wrong.q, wrong.kappa, wrong.alpha, wrong.f) == (True, 0.25, 1.1, 2, 1)
    assert wrong.output_cost_ratio == 0.7
    assert found.verdict == "too close to call"  # three dear tasks of twelve


def test_a_given_q_replaces_the_observed(cases):
    found = breakeven(cases.of("escalating"), q=0)
    assert (found.misrouting.observed, found.misrouting.output_cost_ratio) == (False, 0.2)
    assert "This pools 2 variants" in text(found)


def test_an_interval_around_one_is_too_close_to_call(cases):
    found = breakeven(cases.of("noisy"))
    assert (found.verdict, found.tasks, found.cost_ratio) == ("too close to call", 12, approx(7_980 / 7_800))
    assert found.f_star == approx((1 - 7_800 / 79_800) / 0.9)
    assert 0.9 < found.f_star_low < 1 < found.f_star_high < 1.1


def test_a_graph_on_one_model_can_borrow_a_price(cases):
    profile = cases.of("timing", variant="slow")
    found = breakeven(profile)
    assert (found.verdict, found.f, found.r, found.f_star, found.dividend) == ("dearer", 0, None, None, 0)
    assert "Give --r" in text(found)
    assert breakeven(profile, r=0.5).f_star == approx(2 / 3)


def test_an_estimate_gives_a_range_and_a_verdict_only_if_both_ends_agree(cases):
    found = breakeven(cases.of("estimated"))
    assert (found.verdict, found.cost_ratio, found.low, found.high, found.alpha) == (
        "dearer",
        None,
        1.5,
        2,
        1.5,
    )
    assert text(found).startswith("The graph is dearer: ~1.50 to 2.00× a single call (estimated baseline).")


def test_a_free_baseline_cannot_be_beaten(cases):
    found = breakeven(cases.of("free"))
    assert (found.verdict, found.cost_ratio) == ("dearer", None)
    assert "a single call is free" in text(found)


def test_classes_on_different_baseline_models_have_their_own_figures(cases):
    found = breakeven(cases.whole)
    assert (found.alpha, found.baseline_model) == (None, None)
    assert next(row.alpha for row in found.classes if row.name == "unpaired") == 3
    assert "given only by class" in text(found)
