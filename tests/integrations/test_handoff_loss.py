import pytest

pytest.importorskip("langgraph")

import tollgraph
from examples.handoff_loss.graph import run_study
from tollgraph.analysis.content.origins import state_flow
from tollgraph.reports.markdown import to_markdown
from tollgraph.reports.screens.prompt_origins import flow_blocks


def study(recording, plan_limit):
    tollgraph.instrument(composition=1)
    assert run_study(plan_limit).total().calls == 36
    flow = state_flow(recording.traces()._profile)
    assert flow.measured_calls == 36
    return flow, {(loss.caller, loss.callee): loss for loss in flow.losses}


def test_the_published_study_is_reproduced(recording):
    flow, losses = study(recording, plan_limit=60)

    cut, intact = losses["planner", "executor"], losses["executor", "reviewer"]
    assert (cut.requests_truncated, cut.requests_seen) == (12, 12)
    assert cut.survival == pytest.approx(0.122, abs=0.01)
    assert cut.dropped_keys == ["constraints"]
    assert (intact.survival, intact.requests_truncated, intact.dropped_keys) == (1, 0, [])
    # The study's gain came from later steps reading the source again.
    assert {view.agent: view.whole for view in flow.request_views} == {
        "planner": 12,
        "executor": 12,
        "reviewer": 12,
    }
    screen = to_markdown(flow_blocks(flow, None))
    assert "cut short in 12 of 12 requests" in screen
    assert "drops the key constraints" in screen


def test_a_plan_that_is_passed_whole_is_not_called_cut(recording):
    _, losses = study(recording, plan_limit=None)

    assert (losses["planner", "executor"].survival, losses["planner", "executor"].requests_truncated) == (
        1,
        0,
    )
