"""Caps and contracts inside a LangGraph loop."""

from typing import TypedDict

import pytest

pytest.importorskip("langgraph")

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

import tollgraph
from examples.model_server import Reply, ToolCall, Usage
from tests.support.frameworks import serving
from tests.support.governed_traffic import codes, governed  # noqa: F401
from tollgraph.analysis.budgets.violations import contract_results

TEN_TOKENS = Usage(input_tokens=8, output_tokens=2)


class State(TypedDict, total=False):
    draft: str
    verdict: str


@pytest.fixture
def app(request):
    return request.getfixturevalue("governed")()


@pytest.fixture
def server():
    with serving(lambda _: Reply("Again.", tokens=TEN_TOKENS)) as started:
        yield started


def endless(model):
    graph = StateGraph(State)
    graph.add_node("writer", lambda _: {"draft": model.invoke("Write").text}, retry_policy=RetryPolicy())
    graph.add_node("router", lambda _: {})
    graph.add_node("critic", lambda _: {"verdict": model.invoke("Judge").text}, retry_policy=RetryPolicy())
    for edge in [(START, "writer"), ("writer", "router"), ("router", "critic"), ("critic", "writer")]:
        graph.add_edge(*edge)
    return graph.compile().with_config(recursion_limit=30)


@pytest.mark.parametrize(("cap", "calls"), [({"calls": 5}, 5), ({"cost_usd": 0.04}, 4), ({"rounds": 3}, 7)])
def test_a_cap_stops_an_endless_graph(app, server, cap, calls):
    tollgraph.cap(**cap, enforce=True)
    with pytest.raises(tollgraph.CapExceeded):
        endless(ChatOpenAI(model="small")).invoke({})
    assert len(server.ledger) == len(app.spans("chat")) == calls
    assert sum(span.failed for span in app.spans("invoke_agent")) == 1  # not retried


@pytest.mark.parametrize("how", ["invoke", "stream"])
def test_a_cap_stops_a_prebuilt_agents_tool_loop(app, how):
    @tool
    def look() -> str:
        """Look again."""
        return "Nothing."

    tollgraph.cap(calls=3, enforce=True)
    with serving(lambda _: Reply(tool_calls=[ToolCall("look", {})])) as server:
        agent = create_agent(ChatOpenAI(model="small"), [look], name="searcher")
        with pytest.raises(tollgraph.CapExceeded):
            list(getattr(agent, how)({"messages": ["Find it"]}, {"recursion_limit": 30}))
    assert len(server.ledger) == 3


def test_a_model_with_no_traced_client_is_stopped_one_call_late_and_stays_in_the_bill(app):
    usage = {"input_tokens": 8, "output_tokens": 2, "total_tokens": 10}
    model = GenericFakeChatModel(
        messages=iter([AIMessage("Again.", usage_metadata=usage) for _ in range(30)])
    )
    tollgraph.cap(calls=3, enforce=True)
    with pytest.raises(tollgraph.CapExceeded):
        endless(model).invoke({})
    assert [span.attributes["gen_ai.usage.input_tokens"] for span in app.spans("chat")] == [8] * 4


def test_a_contract_holds_across_a_router(app, server):
    tollgraph.contract(
        "writer -> critic", required_keys=["draft", "brief"], returns={"required": ["verdict"]}
    )
    tollgraph.contract("critic -> writer", max_rounds=1, enforce=True)
    with pytest.raises(tollgraph.ContractViolation):
        endless(ChatOpenAI(model="small")).invoke({})
    assert len(server.ledger) == 4
    found = contract_results(app.traces()._profile)
    assert {(row.caller, row.callee): {v.code: v.handoffs for v in row.violations} for row in found} == {
        ("writer", "critic"): {"required_keys:brief": 2},
        ("critic", "writer"): {"max_rounds": 1},
    }


def test_a_node_around_an_agent_of_its_name_is_one_round(app, server):
    tollgraph.contract("(user) -> helper", max_rounds=1, required_keys=["brief"])
    graph = StateGraph(MessagesState)
    graph.add_node("helper", create_agent(ChatOpenAI(model="small"), name="helper")).add_edge(START, "helper")
    graph.compile().invoke({"messages": ["Help"]})
    assert codes(app, "helper")[-1] == ["required_keys:brief"]
