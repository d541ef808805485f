"""Each framework's agents and tools are placed in the app's code, so that advice can name the line."""

import asyncio

import pytest

from examples.frameworks.design import MODEL
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import places, serving

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


def find() -> str:
    """Finds it."""
    return "Here."


@pytest.fixture(autouse=True)
def nothing_remembered(monkeypatch):
    """A call's place is looked up once in a process, so an earlier test's would stand."""
    monkeypatch.setattr("tollgraph.tracer.places._remembered", {})


@pytest.fixture
def server():
    def use_find_once(prompt):
        asks = "find" in prompt.tools and not prompt.tool_results
        return Reply(tool_calls=[ToolCall("find")]) if asks else Reply("Done.")

    with serving(use_find_once) as server:
        yield server


def test_langchain_langgraph_and_deepagents(recording, server):
    deepagents = pytest.importorskip("deepagents")
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph

    model = ChatOpenAI(model=MODEL)
    finder = create_agent(model, [find], name="finder")
    helper = {"name": "helper", "description": "Helps.", "system_prompt": "Help."}
    deep = deepagents.create_deep_agent(model, subagents=[helper], name="deep")

    async def plan(state):
        await model.ainvoke("Plan.")

    graph = StateGraph(MessagesState).add_sequence([("deep", deep), plan, ("finder", finder)])
    server.queue(Reply(tool_calls=[ToolCall("task", {"description": "Go.", "subagent_type": "helper"})]))
    asyncio.run(graph.add_edge(START, "deep").compile().ainvoke({"messages": ["Hi"]}))

    found = places(recording)
    made_deep = 'deep = deepagents.create_deep_agent(model, subagents=[helper], name="deep")'
    assert found["deep"] == found["helper"] == (made_deep, "openai-chat", "deepagents")
    assert found["plan"] == ("async def plan(state):", "openai-chat", "langgraph")
    assert found["finder"] == (
        'finder = create_agent(model, [find], name="finder")',
        "openai-chat",
        "langchain",
    )
    assert found["task"][0] == ""


def test_openai_agents(recording, server):
    agents = pytest.importorskip("agents")
    agents.set_trace_processors([])  # The default one uploads to OpenAI.
    tool = agents.function_tool(find)
    finder = agents.Agent("placed", model=MODEL, tools=[tool])
    asyncio.run(agents.Runner.run(finder.clone(), "Hi"))

    assert places(recording) == {
        "placed": (
            'finder = agents.Agent("placed", model=MODEL, tools=[tool])',
            "openai-responses",
            "openai-agents",
        ),
        "find": ("tool = agents.function_tool(find)", None, None),
    }


def test_pydantic_ai(recording, server):
    pydantic_ai = pytest.importorskip("pydantic_ai")
    finder = pydantic_ai.Agent(f"openai:{MODEL}", tools=[find])
    asyncio.run(finder.run("Hi", infer_name=True))

    found = places(recording)
    assert found.pop("find")[0] == "def find() -> str:"
    ((line, _, framework),) = found.values()
    assert (line, framework) == ('finder = pydantic_ai.Agent(f"openai:{MODEL}", tools=[find])', "pydantic-ai")


def test_google_adk(recording, server):
    adk = pytest.importorskip("google.adk.agents")
    from google.genai.types import UserContent

    from examples.frameworks import google_adk_app as app

    finder = adk.LlmAgent(name="placed", model=app.MODEL, tools=[find])
    list(app.runner_for(finder).run(user_id="customer", session_id="1", new_message=UserContent("Hi")))

    assert places(recording) == {
        "placed": (
            'finder = adk.LlmAgent(name="placed", model=app.MODEL, tools=[find])',
            "google-genai",
            "adk",
        ),
        "find": ("def find() -> str:", None, None),
    }


def test_litellm_is_the_sdk_even_where_it_uses_openais(recording, server):
    litellm = pytest.importorskip("litellm")
    litellm.completion(f"openai/{MODEL}", [{"role": "user", "content": "Hi"}])

    ((line, sdk, _),) = places(recording).values()
    assert (line.partition("(")[0], sdk) == ("litellm.completion", "litellm")
