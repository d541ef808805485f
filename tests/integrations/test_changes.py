"""Changes reach an unedited app through each framework."""

import asyncio
import importlib
import operator
from pathlib import Path
from typing import Annotated, TypedDict

import pytest

import tollgraph
from examples.frameworks.design import QUESTION
from examples.model_server import Reply
from tests.support.changed_requests import under
from tests.support.frameworks import check_rollout, serving
from tollgraph.model.changes import Changes
from tollgraph.rewrites.plan import Plan

pytestmark = pytest.mark.usefixtures("recording")
APPS = {
    "plain": "openai",
    "langgraph": "langgraph",
    "openai_agents": "agents",
    "pydantic_ai": "pydantic_ai",
    "google_adk": "google.adk",
}


def answer_of(app):
    pytest.importorskip(APPS[app])
    return importlib.import_module(f"examples.frameworks.{app}_app").answer


@pytest.mark.parametrize("app", APPS)
def test_a_rollout_changes_one_agent(recording, app):
    check_rollout(
        recording, answer_of(app), "gemini-2.5-flash-lite" if app == "google_adk" else "gpt-4.1-nano"
    )


@pytest.mark.parametrize("app", APPS)
def test_a_dropped_agent_is_no_longer_offered_as_a_tool(app):
    plan = Plan(Changes(drop=["drafter"]))
    with serving(lambda _: Reply("Done.")) as server, tollgraph.request() as request:
        plan.apply_to(request)
        answer_of(app)(QUESTION)
    assert [list(attempt.prompt.tools) for attempt in server.ledger] == [["research"]]


class Steps(TypedDict):
    done: Annotated[list, operator.add]


def chain(last=lambda _: {"done": ["send"]}, **options):
    graph = pytest.importorskip("langgraph.graph").StateGraph(Steps)
    steps = [
        ("draft", lambda _: {"done": ["draft"]}),
        ("review", lambda _: {"done": ["review"]}),
        ("send", last),
    ]
    return graph.add_sequence(steps).add_edge("__start__", "draft").compile(**options)


@pytest.mark.parametrize(
    "run",
    [
        lambda graph: graph.invoke({"done": []}),
        lambda graph: asyncio.run(graph.ainvoke({"done": []})),
        lambda graph: list(graph.stream({"done": []}, stream_mode="values"))[-1],
    ],
    ids=["sync", "async", "streamed"],
)
def test_a_dropped_node_is_passed_over(run):
    graph, plan = chain(), Plan(Changes(drop=["review"]))
    with under(plan, "app"):
        assert run(graph) == {"done": ["draft", "send"]}
    assert (plan.unmatched(), plan.failures()) == ([], [])
    assert run(graph) == {"done": ["draft", "review", "send"]}


def test_a_node_that_the_graph_turns_out_to_need_comes_back():
    graph, plan = chain(lambda state: {"done": [state["done"][1]]}), Plan(Changes(drop=["review"]))
    with under(plan, "app"):
        with pytest.raises(IndexError):
            graph.invoke({"done": []})
        assert graph.invoke({"done": []}) == {"done": ["draft", "review", "review"]}
    assert plan.failures() == ["Cannot apply --drop review: the graph raised IndexError without that node."]


def test_a_graphs_thread_keeps_its_side_inside_the_apps_own_request(recording):
    Path("tollgraph.toml").write_text('[rollouts.lean]\nshare = 0.5\ndrop = ["review"]')
    tollgraph.instrument(store=recording.store)
    graph = chain()

    def sides():
        for thread in range(12):
            with tollgraph.request():
                yield len(graph.invoke({"done": []}, {"configurable": {"thread_id": thread}})["done"])

    first = list(sides())
    assert (first, set(first)) == (list(sides()), {2, 3})
