"""The `rounds` and `repeats` caps on an agent whose model asks for tools without end."""

import asyncio
import os
from functools import partial
from itertools import cycle

import pytest

import tollgraph
from examples.model_server import Reply, ToolCall
from tests.support.driving import CHAT_TOOLS, chat_messages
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


def graph_by_hand():
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    model = ChatOpenAI(model=MODEL).bind_tools([look])
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([look]))
    graph.add_node("searcher", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_edge(START, "searcher").add_edge("searcher", "tools").add_edge("tools", "searcher")
    graph.compile().invoke({"messages": ["Find it"]})


def claude():
    from langchain_anthropic import ChatAnthropic

    return ChatAnthropic(model="claude-haiku-4-5", base_url=server_url(), api_key="none")


def deep_agent():
    from deepagents import create_deep_agent

    create_deep_agent(claude(), [look], name="searcher").invoke({"messages": ["Find it"]})


def gemini():
    from google import genai

    with genai.Client() as client, tollgraph.agent("searcher"):
        client.models.generate_content(model="gemini-2.5-flash", contents="Find it", config={"tools": [look]})


@tollgraph.agent("searcher")
def litellm():
    import litellm

    litellm.telemetry, litellm.disable_hf_tokenizer_download = False, True
    completion = partial(litellm.completion, api_base=server_url(), api_key="none")
    messages = chat_messages("Find it")
    while True:
        answer = completion("anthropic/claude-haiku-4-5", messages, tools=CHAT_TOOLS).choices[0].message
        messages += [answer, {"role": "tool", "tool_call_id": answer.tool_calls[0].id, "content": look()}]


@tollgraph.agent("searcher")
def ollama():
    from ollama import Client

    client, messages = Client(server_url()), chat_messages("Find it")
    while True:
        answer = client.chat("qwen3:0.6b", messages, tools=[look]).message
        messages += [answer, {"role": "tool", "tool_name": "look", "content": look()}]


@tollgraph.agent("searcher")
def bedrock():
    from boto3 import Session

    client = Session("none", "none", region_name="us-east-1").client(
        "bedrock-runtime", endpoint_url=server_url()
    )
    messages = [{"role": "user", "content": [{"text": "Find it"}]}]
    while True:
        answer = client.converse(modelId="amazon.nova-lite-v1:0", messages=messages)["output"]["message"]
        result = {"toolUseId": answer["content"][-1]["toolUse"]["toolUseId"], "content": [{"text": look()}]}
        messages += [answer, {"role": "user", "content": [{"toolResult": result}]}]


def server_url():
    return os.environ["OPENAI_BASE_URL"].removesuffix("/v1")


PREBUILT = [
    ("langgraph", langchain),
    ("agents", agents),
    ("pydantic_ai", pydantic_ai),
    ("google.adk", google_adk),
]
OTHERS = [
    ("langgraph", graph_by_hand), ("deepagents", deep_agent), ("google.genai", gemini), ("litellm", litellm),
    ("ollama", ollama), ("boto3", bedrock),
]  # fmt: skip


@pytest.mark.parametrize(("library", "search"), PREBUILT + OTHERS)
def test_the_same_tool_call_is_stopped_after_its_third_result(request, library, search):
    pytest.importorskip(library)
    app = request.getfixturevalue("governed")()
    tollgraph.cap(repeats=2, calls=9, enforce=True)
    with (
        serving(lambda _: Reply(tool_calls=[ToolCall("look", {})])) as server,
        pytest.raises(tollgraph.CapExceeded, match="same tool call 3 times"),
    ):
        search()
    assert len(server.ledger) == 3
    assert codes(app, "searcher")[-1] == ["cap:repeats"]


def test_calls_with_no_ids_keep_their_own_arguments(request):
    genai = pytest.importorskip("google.genai")
    app = request.getfixturevalue("governed")()
    tollgraph.cap(repeats=1, enforce=True)
    calls = [{"function_call": {"name": "delete", "args": {"row": row}}} for row in range(5)]
    results = [{"function_response": {"name": "delete", "response": {"result": "Done."}}}] * 5
    contents = [{"role": role, "parts": parts} for role, parts in (("model", calls), ("user", results))]
    with serving(lambda _: Reply("Deleted.")), genai.Client() as client, tollgraph.agent("cleaner"):
        client.models.generate_content(model="gemini-2.5-flash", contents=contents)
    assert codes(app, "cleaner") == [None]


def test_each_turn_of_a_chat_may_make_the_same_call(request):
    deepagents = pytest.importorskip("deepagents")
    app = request.getfixturevalue("governed")()
    tollgraph.cap(repeats=1, enforce=True)
    replies = cycle([Reply(tool_calls=[ToolCall("look", {})]), Reply("Not yet.")])
    with serving(lambda _: next(replies)) as server, tollgraph.request():
        agent, messages = deepagents.create_deep_agent(claude(), [look], name="chat"), []
        for _ in range(3):
            messages = agent.invoke({"messages": [*messages, "Is it there?"]})["messages"]
    assert (len(server.ledger), codes(app, "chat")) == (6, [None] * 3)


@pytest.mark.parametrize(("library", "search"), PREBUILT)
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
@pytest.mark.parametrize(("cap", "calls"), [("rounds", 1 + 3), ("repeats", 2)])
def test_the_tool_loop_of_a_deepagents_subagent_is_stopped(request, is_async, cap, calls):
    deepagents = pytest.importorskip("deepagents")
    from langchain_openai import ChatOpenAI

    app = request.getfixturevalue("governed")()
    tollgraph.cap(**{cap: 3}, calls=9, enforce=True)
    first = iter(
        [Reply(tool_calls=[ToolCall("task", {"description": "Find it", "subagent_type": "searcher"})])]
    )
    searcher = {"name": "searcher", "description": "Searches.", "system_prompt": "Search.", "tools": [look]}
    with serving(lambda _: next(first, TWO_AT_ONCE)) as server:
        lead = deepagents.create_deep_agent(ChatOpenAI(model=MODEL), subagents=[searcher], name="lead")
        given = {"messages": ["Find it"]}
        with pytest.raises(tollgraph.CapExceeded, match="its cap is 3"):
            asyncio.run(lead.ainvoke(given)) if is_async else lead.invoke(given)
    assert len(server.ledger) == 1 + calls
    assert codes(app, "searcher") == [[f"cap:{cap}"]]
