from pytest import approx

from tests.support.paired_traces import Call, Run, Traces
from tollgraph.analysis.budgets.check import check_budgets
from tollgraph.config.budgets import Budget


def check(profile, scope):
    result = check_budgets(profile, {scope: Budget(amplification={"mean": 1, "p50": 1, "max": 1})})
    assert [(verdict.high, verdict.gaps) for verdict in result.verdicts] == [(None, [])] * 3
    return result, {verdict.statistic: verdict.value for verdict in result.verdicts}


def test_percentiles_use_the_measured_baseline_although_no_class_is_declared(tmp_path):
    traces = Traces()
    for task in map(str, range(12)):
        traces.request(None, "baseline", task, Run("solo", Call("large", 500, 250)))
        traces.request(None, "graph", task, Run("lead", Call("large", 50, 25), Call("large", 50, 25)))
    result, seen = check(traces.profile(tmp_path), "*")
    assert seen == approx({"mean": 0.2, "p50": 0.2, "max": 0.2})
    assert (result.passed, result.warnings) == (True, [])


def test_each_request_is_set_against_its_own_task_and_one_without_is_mentioned(cases):
    result, seen = check(cases.of("paired"), "paired")
    # Task a is 8 against 2, and task b is 3, 4 and 5 against 4. Task c has no baseline.
    assert seen == approx({"mean": 12 / 6, "p50": (1 + 1.25) / 2, "max": 4})
    assert result.warnings[0].startswith("paired: Amplification leaves out 1 request whose task has no")


def test_without_tasks_each_request_is_set_against_the_mean_baseline(cases):
    assert check(cases.of("unpaired"), "unpaired")[1] == approx({"mean": 3, "p50": 3, "max": 3.5})
