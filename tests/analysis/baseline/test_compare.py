import io
import math

import pytest
from pytest import approx

from tollgraph.analysis.baseline.compare import compare
from tollgraph.model.errors import TollgraphError
from tollgraph.reports.screens.compare import compare_screen
from tollgraph.reports.terminal import print_document


def text(comparison):
    print_document(compare_screen(comparison), screen := io.StringIO())
    assert max(map(len, screen.getvalue().splitlines())) <= 80
    return " ".join(screen.getvalue().split())


def test_few_tasks_give_figures_but_no_verdict(cases):
    found = compare(cases.of("paired"), "baseline")
    (graph,) = found.variants
    assert (graph.tasks, graph.too_few, graph.verdict, graph.ratios.cost.value) == (2, True, "unknown", 2)
    assert (graph.ratios.cost.mean, graph.ratios.cost.baseline_mean) == (0.006, 0.003)
    assert graph.typical_task_ratio == approx(math.sqrt(4 * 1))
    assert text(found).startswith("Too few tasks to conclude: graph cost 2.00× baseline")
    assert "2 requests of 2 tasks left out" in text(found)


def test_unfair_pairs_and_requests_without_usage_are_left_out(cases):
    found = compare(cases.of("fairness"), "baseline")
    (graph,) = found.variants
    assert (graph.tasks, graph.ratios.calls.value) == (2, 1.5)
    assert {row.reason: row.requests for row in graph.left_out} == {
        "different_tools": 4,
        "tools_without_usage": 1,
        "unpriced": 1,
        "unmatched": 2,
    }
    assert "In 2 pairs, baseline lacks shell; graph lacks sql." in text(found)
    (kept,) = compare(cases.of("fairness"), "baseline", keep_unfair=True).variants
    assert (kept.tasks, kept.tool_gap.pairs) == (4, 2)


def test_choosing_different_tools_is_not_having_different_ones(cases):
    (graph,) = compare(cases.of("unseen offers"), "baseline").variants
    assert (graph.tasks, graph.tool_gap) == (2, None)


def test_with_no_fair_pair_there_is_no_ratio(cases):
    found = compare(cases.of("timing"), "baseline", ["graph"])
    assert (found.variants[0].tasks, found.variants[0].ratios.cost.value) == (0, None)
    assert "no fair pair remains" in text(found) and "--keep-unfair" in text(found)


def test_unknown_prices_leave_the_other_ratios(cases):
    found = compare(cases.of("no prices"), "baseline")
    ratios = found.variants[0].ratios
    assert (ratios.cost.value, ratios.cost.mean, ratios.tokens.value) == (None, None, 2)
    assert text(found).startswith("The cost is not known")


def test_a_free_baseline_has_no_ratio(cases):
    assert text(compare(cases.of("free"), "baseline")).startswith(
        "graph costs $0.00100 a task, and baseline is free"
    )


def test_quality_frontier_oracle_and_router(cases):
    found = compare(cases.of("quality"), "baseline")
    cheap, routed = found.variants
    assert (cheap.verdict, routed.verdict) == ("cheaper", "dearer")
    assert (cheap.quality.variant.pass_rate.value, cheap.quality.baseline.pass_rate.value) == (0.45, 0.8)
    # One task won and eight lost, of 20; then one more each way.
    centre, change = -7 / 22, cheap.quality.pass_rate_change
    half = 1.96 * math.sqrt((11 / 22 - centre**2) / 22)
    assert (change.value, change.low, change.high) == approx((-0.35, centre - half, centre + half), abs=1e-4)
    assert [(point.name, point.cost_per_solved_usd, point.dominated_by) for point in found.frontier] == [
        ("cheap", approx(0.020 / 9), []),
        ("baseline", approx(0.200 / 16), []),
        ("routed", approx(0.240 / 12), ["baseline"]),
    ]
    # The oracle pays for the strong call only on the eight tasks that need it.
    assert (found.oracle.pass_rate.value, found.oracle.picks) == (0.85, {"cheap": 12, "baseline": 8})
    assert found.oracle.cost_per_solved_usd == approx(0.092 / 17)
    assert (cheap.router, routed.router.agents, routed.router.cost_share) == (None, ["router"], 0.25)
    assert text(found).startswith("Of 2 variants against baseline, 1 is cheaper, 1 is dearer.")


def test_protocol_tax_counts_overlapping_calls_once(cases):
    (graph,) = compare(cases.of("timing"), "baseline", ["graph"], keep_unfair=True, routers=["lead"]).variants
    # The worker takes 6.5 s: 4 s in two calls of 3 s, and 2 s in a tool.
    edge = graph.protocol_tax[0]
    assert (edge.caller, edge.callee, edge.handoffs, edge.median_ms) == ("lead", "worker", 12, 500)
    assert (edge.wall_time_share, graph.router.cost_share) == approx((0.5 / 16.5, 2_100 / 2_520))


def test_late_results_outrank_the_spans(cases, tmp_path):
    rows = ["task,variant,trace_id,passed", "x,graph,,yes", "x,graph,,no", "y,graph,,", "gone,graph,,no"]
    (path := tmp_path / "results.csv").write_text("\n".join([*rows, f",,{cases.late[0].upper()},FALSE"]))
    found = compare(cases.of("late"), "baseline", results=path)
    assert [point.pass_rate.value for point in found.frontier] == [0.5, 0.5]
    assert found.oracle.pass_rate.value == 0.5  # both failed x
    assert found.warnings == [f"{path}: 1 result matches none of these requests."]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("task,passed\nx,true", "Add a `variant` column"),
        ("task,variant,passed\nx,graph,0.7", "line 2: cannot read 0.7 as an outcome"),
        ("task,variant\nx,graph", "has no outcomes"),
        ('{"passed": true}', "line 1: this result has no task and no trace_id"),
    ],
)
def test_unclear_results_are_refused(cases, tmp_path, content, words):
    (path := tmp_path / "results").write_text(content)
    with pytest.raises(TollgraphError, match=words):
        compare(cases.whole, "baseline", results=path)


def test_a_misspelt_name_gets_the_nearest(cases):
    with pytest.raises(TollgraphError, match="Did you mean graph"):
        compare(cases.whole, "baseline", ["grph"])
    with pytest.raises(TollgraphError, match="Did you mean router"):
        compare(cases.whole, "baseline", routers="ruoter")
    with pytest.raises(TollgraphError, match="No request has a variant"):
        compare(cases.of("estimated"), "baseline")
