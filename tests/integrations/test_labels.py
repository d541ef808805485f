"""A request's user, conversation and kept attributes come from each framework, and no other metadata does."""

import asyncio
import json
from pathlib import Path
from typing import TypedDict

import pytest

import tollgraph
from examples.frameworks.design import MODEL
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import SECRET, USER, checked_report, edges, serving, stored_text

METADATA = {"tenant": "acme", "user_id": 4, "note": SECRET, "profile": {"bio": SECRET}}


def langgraph():
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    config = {"metadata": METADATA, "configurable": {"thread_id": "c7"}}
    create_agent(ChatOpenAI(model=MODEL)).invoke({"messages": "Hi"}, config)


def openai_agents():
    from agents import Agent, RunConfig, Runner

    config = RunConfig(group_id="c7", trace_metadata=METADATA, tracing_disabled=True)
    asyncio.run(Runner.run(Agent("a", model=MODEL), "Hi", run_config=config))


def openai_agents_trace():
    from agents import Agent, RunConfig, Runner, trace

    with trace("work", group_id="c7", metadata=METADATA, disabled=True):
        asyncio.run(Runner.run(Agent("a", model=MODEL), "Hi", run_config=RunConfig(tracing_disabled=True)))


def pydantic_ai():
    from pydantic_ai import Agent

    asyncio.run(Agent(f"openai-chat:{MODEL}").run("Hi", conversation_id="c7", metadata=METADATA))


def adk():
    from google.adk import Agent
    from google.adk.agents import RunConfig
    from google.adk.runners import InMemoryRunner
    from google.genai.types import UserContent

    async def run():
        runner = InMemoryRunner(Agent(name="a", model="gemini-2.5-flash"))
        ids = {"user_id": "4", "session_id": "c7"}
        await runner.session_service.create_session(app_name=runner.app_name, **ids)
        config = RunConfig(custom_metadata=METADATA | {"user_id": "another"})
        async for _ in runner.run_async(new_message=UserContent("Hi"), run_config=config, **ids):
            pass

    asyncio.run(run())


def crewai():
    from crewai import Agent, Crew, Task

    agent = Agent(role="a", goal="Answer", backstory="None", llm=f"openai/{MODEL}")
    crew = Crew(agents=[agent], tasks=[Task(description="Hi", expected_output="Text", agent=agent)])
    crew.kickoff(METADATA | {"session_id": "c7"})


def labels(recording):
    (row,) = recording.traces().sql("SELECT user_id, conversation_id, attributes FROM requests")
    return row["user_id"], row["conversation_id"], json.loads(row["attributes"])


@pytest.fixture
def keeping(recording):
    Path("tollgraph.toml").write_text('keep_attributes = ["tenant", "profile"]')
    tollgraph.uninstrument()
    tollgraph.instrument(store=recording.store)
    with serving(lambda _: Reply("Done.")):
        yield recording


@pytest.mark.parametrize(
    ("library", "run"),
    [
        ("langgraph", langgraph),
        ("agents", openai_agents),
        ("agents", openai_agents_trace),
        ("pydantic_ai", pydantic_ai),
        ("google.adk", adk),
        ("crewai", crewai),
    ],
)
def test_only_what_is_asked_for_is_kept(keeping, library, run):
    pytest.importorskip(library)
    run()
    assert SECRET not in stored_text(keeping)
    assert labels(keeping) == ("4", "c7", {"tenant": "acme"})


def test_a_marked_request_keeps_its_own_labels_and_takes_the_rest(keeping):
    pytest.importorskip("langgraph")
    with tollgraph.request(user_id="mine"):
        langgraph()
    assert labels(keeping) == ("mine", "c7", {"tenant": "acme"})


def test_a_deep_agent_is_not_named_after_its_node(recording):
    deepagents = pytest.importorskip("deepagents")
    from langchain_openai import ChatOpenAI

    with serving(lambda _: Reply("Done.")):
        lead = deepagents.create_deep_agent(ChatOpenAI(model=MODEL))
        lead.with_config(metadata={"ls_integration": "mine"}).invoke({"messages": "Hi"})
    assert edges(recording.report()) == {(USER, "agent"): 1}


def test_nor_is_it_in_another_tracers_spans(recording):
    deepagents = pytest.importorskip("deepagents")
    from langchain_openai import ChatOpenAI
    from openinference.instrumentation.langchain import LangChainInstrumentor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    from tollgraph.exporters.encoding import encode_line

    tollgraph.uninstrument()
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    LangChainInstrumentor().instrument(tracer_provider=provider)
    try:
        with serving(
            lambda p: Reply("Done.") if p.tool_results else Reply(tool_calls=[ToolCall("ls", {"path": "/"})])
        ):
            deepagents.create_deep_agent(ChatOpenAI(model=MODEL)).invoke({"messages": "Hi"})
    finally:
        LangChainInstrumentor().uninstrument()
    Path("theirs.jsonl").write_bytes(encode_line(exporter.get_finished_spans()))
    assert edges(tollgraph.load("theirs.jsonl").report(), "calls") == {(USER, "agent"): 2}


def test_a_summariser_in_a_tool_node_takes_its_tools_name(recording):
    pytest.importorskip("langgraph")
    from langchain_core.tools import tool
    from langchain_openai import ChatOpenAI
    from langgraph.graph import START, StateGraph

    class State(TypedDict):
        researcher_messages: list

    @tool
    async def search():
        """Finds pages, and sums each one up."""
        await asyncio.gather(*(model.ainvoke([("system", "You are search."), page]) for page in "abc"))

    async def researcher(state):
        return {
            "researcher_messages": [
                await model.bind_tools([search]).ainvoke([("system", "You are researcher.")])
            ]
        }

    async def researcher_tools(state):
        await search.ainvoke(state["researcher_messages"][-1].tool_calls[0]["args"])

    graph = StateGraph(State).add_sequence([researcher, researcher_tools]).add_edge(START, "researcher")
    with serving(lambda p: Reply(tool_calls=[ToolCall("search")]) if p.tools else Reply("Short.")) as server:
        model = ChatOpenAI(model=MODEL)
        asyncio.run(graph.compile().ainvoke({"researcher_messages": []}))
    assert edges(checked_report(recording, server)) == {(USER, "researcher"): 1, ("researcher", "search"): 1}
