"""The `rounds` cap on a prebuilt agent whose model asks for tools without end."""

import asyncio

import pytest

import tollgraph
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import serving
from tests.support.governed_traffic import codes, governed  # noqa: F401

MODEL = "gpt-4.1-mini"
TWO_AT_ONCE = Reply(tool_calls=[ToolCall("look", {}), ToolCall("look", {})])


def look() -> str:
    """Look again."""
    return "Nothing."


def langchain():
    from langchain.agents import create_agent

    agent = create_agent(f"openai:{MODEL}", [look], name="searcher")
    agent.invoke({"messages": ["Find it"]}, {"recursion_limit": 30})


def agents():
    from agents import Agent, RunConfig, Runner, function_tool

    agent = Agent("searcher", model=MODEL, tools=[function_tool(look)])
    asyncio.run(Runner.run(agent, "Find it", run_config=RunConfig(tracing_disabled=True)))


def pydantic_ai():
    from pydantic_ai import Agent

    asyncio.run(Agent(f"openai:{MODEL}", name="searcher", tools=[look]).run("Find it"))


def google_adk():
    from google.adk.agents import LlmAgent
    from google.adk.runners import InMemoryRunner

    agent = LlmAgent(name="searcher", model="gemini-2.5-flash", tools=[look])
    asyncio.run(InMemoryRunner(agent).run_debug("Find it", quiet=True))


@pytest.mark.parametrize(
    ("library", "search"),
    [("langgraph", langchain), ("agents", agents), ("pydantic_ai", pydantic_ai), ("google.adk", google_adk)],
)
def test_an_agents_own_tool_loop_is_stopped(request, library, search):
    pytest.importorskip(library)
    app = request.getfixturevalue("governed")()
    tollgraph.cap(rounds=3, calls=9, enforce=True)
    with (
        serving(lambda _: TWO_AT_ONCE) as server,
        pytest.raises(tollgraph.CapExceeded, match="used 3 rounds"),
    ):
        search()
    assert len(server.ledger) == 1 + 3
    assert codes(app, "searcher") == [["cap:rounds"]]


@pytest.mark.parametrize("is_async", [False, True])
def test_the_tool_loop_of_a_deepagents_subagent_is_stopped(request, is_async):
    deepagents = pytest.importorskip("deepagents")
    from langchain_openai import ChatOpenAI

    app = request.getfixturevalue("governed")()
    tollgraph.cap(rounds=3, calls=9, enforce=True)
    first = iter(
        [Reply(tool_calls=[ToolCall("task", {"description": "Find it", "subagent_type": "searcher"})])]
    )
    searcher = {"name": "searcher", "description": "Searches.", "system_prompt": "Search.", "tools": [look]}
    with serving(lambda _: next(first, TWO_AT_ONCE)) as server:
        lead = deepagents.create_deep_agent(ChatOpenAI(model=MODEL), subagents=[searcher], name="lead")
        given = {"messages": ["Find it"]}
        with pytest.raises(tollgraph.CapExceeded, match="used 3 rounds"):
            asyncio.run(lead.ainvoke(given)) if is_async else lead.invoke(given)
    assert len(server.ledger) == 1 + 1 + 3
    assert codes(app, "searcher") == [["cap:rounds"]]
