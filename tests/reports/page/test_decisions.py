"""What the page concludes from a comparison, a trial and a search."""

import pytest

import tollgraph
from tests.experiments.conftest import provider  # noqa: F401
from tests.reports.page.chromium import LAPTOP, PHONE, layout_faults
from tests.reports.page.reading import flags, opened, rows
from tests.support.graphs import agent, call, profile_of, request
from tests.support.trial_apps import rows as tasks
from tests.support.trial_apps import solver
from tollgraph.analysis.baseline.compare import Comparison, Ratio, Ratios, Variant, compare
from tollgraph.analysis.baseline.quality import Quality
from tollgraph.analysis.page.choice import choice_from
from tollgraph.analysis.statistics.intervals import Interval
from tollgraph.experiments.records import recorded
from tollgraph.reports.html.decisions import what_to_ship
from tollgraph.reports.screens.compare import compare_screen
from tollgraph.reports.screens.optimize import optimize_screen
from tollgraph.reports.screens.trial import trial_screen


def study():
    """A baseline task costs $0.002. The router's cost $0.0016 on average, but vary widely, and 8 in 20 fail."""
    for task in range(20):
        designs = {
            "baseline": (call(model="large"), True),
            "router": (call(100, 350, model="large") if task % 5 == 0 else call(0, 0), task >= 8),
        }
        for name, (made, passed) in designs.items():
            yield request("all", agent("solo", made), task=f"t{task}", variant=name, passed=passed)
        yield request(
            "all", agent("solo", call(200, model="large")), task=f"t{task}", variant="long", passed=True
        )


def test_a_comparison_leads_with_what_to_ship_in_the_words_of_compare(tab, tmp_path):
    profile = profile_of(tmp_path / "store", *study())
    opened(tab, profile, tmp_path)
    router, baseline, long = rows(tab.locator(".variants"))
    cost, quality = compare_screen(compare(profile, "baseline", ["router"]))[0].lines

    assert tab.inner_text("h1") == "Keep baseline: no other variant is shown to be cheaper and as good."
    assert cost.startswith("It is too close to call: router costs 0.80× baseline (95% interval 0.")
    assert quality.startswith("Its pass rate is lower: −40 points (95% interval −")
    assert f"{cost} {quality}" in router[0]
    # Wilson's interval for 12 of 20.
    assert router[1:] == ["$0.00160", "60%39% to 78%", "$0.00267"]
    assert (baseline[1], long[1]) == ("$0.00200", "$0.00300") and "beaten by baseline" in long[0]
    frontier = tab.locator(".card.frontier").bounding_box()
    assert frontier["y"] + frontier["height"] < LAPTOP["height"]
    assert "pools 2 variants" in tab.inner_text(".pooled") and flags(tab) == []


def variant(name, verdict, cost, low=None):
    quality = (
        None if low is None else Quality(variant=None, baseline=None, pass_rate_change=Interval(low=low))
    )
    return Variant(name=name, verdict=verdict, ratios=Ratios(cost=Ratio(value=cost)), quality=quality)


@pytest.mark.parametrize(
    ("variants", "said"),
    [
        (
            [("a", "cheaper", 0.8, 0), ("b", "cheaper", 0.5, -0.04), ("c", "cheaper", 0.1, -0.06)],
            "Ship b: it is cheaper than today, and at most 4 points worse.",
        ),
        ([("a", "too close to call", 0.7, -0.01), ("b", "cheaper", 0.5, -0.2)], "Keep today"),
        ([("a", "dearer", 2, 0.01)], "It is a trade-off: a passes more"),
        ([("a", "cheaper", 0.5)], "Check quality first: a is cheaper"),
        ([("a", "unknown", 0.5, 0.1)], "It is undecided"),
    ],
)
def test_only_a_variant_shown_to_be_cheaper_and_as_good_is_shipped(variants, said):
    found = [variant(*figures) for figures in variants]
    comparison = Comparison(baseline="today", variants=found, frontier=[], oracle=None, warnings=[])
    assert what_to_ship(choice_from(comparison)).startswith(said)


def test_try_and_optimize_are_shown_as_they_ended(provider, recording, tab, tmp_path):  # noqa: F811
    solve, settings = solver(), {"judge": tollgraph.exact_match, "margin": 0.3, "progress": False}

    def app(question):
        if (answer := solve(question)) == "dunno":
            raise ValueError(f"a customer's secret: {question}")
        return answer

    trial = tollgraph.try_change(tasks(18), app, move={"solver": "sloppy"}, concurrency=2, **settings)
    search = tollgraph.optimize(tasks(18), app, models=["small"], max_cost_usd=5, **settings)
    kept = recording.store / "experiments"
    assert "secret" in trial.errors[0] and not any("secret" in file.read_text() for file in kept.iterdir())
    (kept / "torn.json").write_text("{")
    profile = tollgraph.load(recording.store)._profile
    opened(tab, profile, tmp_path)

    assert tab.inner_text("h1").startswith("A design holds: 80% cheaper")
    assert tab.inner_text(".experiment h3").startswith("The change is worse: 80% cheaper")
    answers = tab.locator("h1, .experiment h3").all_inner_texts()
    screens = optimize_screen(search), trial_screen(trial)
    for answer, card, (lead, table, *_) in zip(
        answers, tab.locator(".experiment").all(), screens, strict=True
    ):
        assert ([answer], rows(card)) == (lead.lines, table.rows)
    assert tab.locator(".experiment li").all_inner_texts() == [
        "move: solver → small",
        "move: solver → sloppy",
    ]
    assert "9 runs ended in an error" in tab.inner_text("#summary")
    assert "1 file in the store's experiments folder cannot be read" in tab.inner_text("#trust")
    assert tab.locator(".card.frontier").count() == 0 and flags(tab) == []
    tab.set_viewport_size(PHONE)
    assert layout_faults(tab) == []
    assert not recorded(profile.narrowed(service="another")).latest
