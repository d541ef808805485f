import asyncio
import operator
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from typing import Annotated, TypedDict

import pytest

pytest.importorskip("langgraph")

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.caches import InMemoryCache
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.cache.memory import InMemoryCache as NodeCache
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import END, START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent, tools_condition
from langgraph.types import CachePolicy, Command, RetryPolicy, Send, interrupt

import tollgraph
from examples.frameworks import langgraph_app
from examples.frameworks.design import MODEL, QUESTION
from examples.frameworks.script import ANSWER, script
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import (
    DELEGATIONS,
    SECRET,
    USER,
    checked_report,
    edges,
    live_scopes,
    serving,
    stored_text,
    watching,
)
from tests.support.recording import Recording
from tollgraph.model import conventions as names

THREAD = {"configurable": {"thread_id": "7"}}


class State(TypedDict, total=False):
    log: Annotated[list[str], operator.add]


def use_first_tool(prompt):
    asks = prompt.tools and not prompt.tool_results
    return Reply(tool_calls=[ToolCall(prompt.tools[0])]) if asks else Reply("Done.")


@pytest.fixture
def server():
    with serving(use_first_tool) as server:
        yield server


def ask(name, text="Go.", **options):
    return ChatOpenAI(model=MODEL, **options).invoke([("system", f"You are {name}."), ("user", text)]).text


def speaker(name):
    return lambda state: {"log": [ask(name)]}


def prebuilt(name, /, *tools, **options):
    options.setdefault("name", name)
    return create_agent(ChatOpenAI(model=MODEL), tools, system_prompt=f"You are {name}.", **options)


def graph_of(*paths, schema=State, **nodes):
    """Each path is "a b c". A node that is not given calls the model under its own name."""
    graph = StateGraph(schema)
    steps = [path.replace("START", START).split() for path in paths]
    for name in sorted({name for path in steps for name in path} - {START} | set(nodes)):
        node, options = given if isinstance(given := nodes.get(name) or speaker(name), tuple) else (given, {})
        graph.add_node(name, node, **options)
    for edge in {edge for path in steps for edge in pairwise(path)}:
        graph.add_edge(*edge)
    return graph


def chain(*agents):
    return dict.fromkeys(pairwise([USER, *agents]), 1)


async def drain(chunks):
    return [chunk async for chunk in chunks]


WAYS = {
    "invoke": lambda graph, *given, **options: graph.invoke(*given, **options),
    "ainvoke": lambda graph, *given, **options: asyncio.run(graph.ainvoke(*given, **options)),
    "stream": lambda graph, *given: list(graph.stream(*given, stream_mode="messages", subgraphs=True)),
    "astream_events": lambda graph, *given: asyncio.run(drain(graph.astream_events(*given))),
}
every_way = pytest.mark.parametrize("run", WAYS.values(), ids=WAYS)
sync_and_async = pytest.mark.parametrize("run", list(WAYS.values())[:2], ids=list(WAYS)[:2])
SUPERVISED = DELEGATIONS | {("research", "supervisor"): 1, ("drafter", "supervisor"): 2}


@every_way
def test_the_example_matches_the_ledger(recording, server, run):
    server.script = script
    with watching() as seen:
        run(langgraph_app.build(), {"messages": QUESTION})

    assert [span.attributes[names.AGENT_NAME] for span in recording.spans("execute_tool")] == ["research"]
    assert edges(checked_report(recording, server)) == SUPERVISED
    assert [message.text for message in seen.answers[0]["messages"]] == [ANSWER]
    assert ANSWER in str(seen.results["supervisor"])
    assert seen.payloads["research"] == {"messages": "Find the status of order 1042."}
    assert "left the warehouse" in seen.tools["look_up_order"]


def test_the_untouched_example_under_tollgraph_run(server, tmp_path, monkeypatch):
    server.script = script
    monkeypatch.setenv("TOLLGRAPH_STORE", str(tmp_path / "store"))
    command = [sys.executable, "-m", "tollgraph", "run", "--", sys.executable, "-m", langgraph_app.__name__]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=300)

    assert (done.returncode, done.stdout.splitlines()[0]) == (0, ANSWER)
    assert edges(checked_report(Recording(tmp_path / "store"), server)) == SUPERVISED


@sync_and_async
def test_uneven_branches_keep_their_own_edges_through_plumbing_and_a_join(recording, server, run):
    inner = graph_of("START b1 b2").compile()
    graph = graph_of("START plan a1 router a2 a3", "plan sub", router=lambda state: {}, sub=inner, write=None)
    run(graph.add_edge(["a3", "sub"], "write").compile(), {})

    expected = chain("plan", "a1", "a2", "a3", "write") | chain("plan", "b1", "b2", "write")
    assert edges(checked_report(recording, server)) == expected


def test_a_deferred_node_comes_from_every_branch(recording, server):
    graph_of("START plan a z", "plan b c z", z=(speaker("z"), {"defer": True})).compile().invoke({})

    assert edges(checked_report(recording, server)) == chain("plan", "a", "z") | chain("plan", "b", "c", "z")


def test_handoffs_pass_through_a_cached_node(recording, server):
    cached = (lambda state: {}, {"cache_policy": CachePolicy(key_func=lambda state: "same")})
    graph = graph_of("START plan a memo b", "plan c d", memo=cached).compile(cache=NodeCache())
    graph.invoke({})
    graph.invoke({})

    expected = chain("plan", "a", "b") | chain("plan", "c", "d")
    assert edges(checked_report(recording, server, requests=2)) == dict.fromkeys(expected, 2)


@sync_and_async
def test_a_command_to_the_parent_is_one_transfer(recording, server, run):
    @tool
    def to_billing():
        """Pass the customer on."""
        return Command(goto="billing", graph=Command.PARENT)

    nodes = {"triage": prebuilt("triage", to_billing), "billing": prebuilt("billing")}
    run(graph_of("START triage", schema=MessagesState, **nodes).compile(), {"messages": "Hi"})

    assert not any(span.failed for span in recording.spans())
    (transfer,) = recording.spans("execute_tool")
    assert transfer.attributes[names.TRANSFER_MODE] == "pass_control"
    report = checked_report(recording, server)
    assert edges(report) == chain("triage", "billing")
    assert edges(report, "transfers") == {("triage", "billing"): 1}
    assert not report.causes.retries


@pytest.mark.parametrize(
    ("way", "durability"), [("invoke", "async"), ("ainvoke", "sync"), ("invoke", "exit")]
)
def test_a_resumed_graph_joins_its_request(recording, server, way, durability):
    def review(state):
        ask("review")
        return {"log": [interrupt("Send it?"), interrupt("Sure?")]}

    saver = InMemorySaver()
    for given in ({}, Command(resume="yes"), Command(resume="sure")):
        graph = graph_of("START draft review send", review=review).compile(saver)
        result = WAYS[way](graph, given, THREAD, durability=durability)

    assert result == graph.get_state(THREAD).values == {"log": ["Done.", "yes", "sure", "Done."]}
    assert "tollgraph" not in str(list(graph.get_state_history(THREAD)))
    assert not any(span.failed for span in recording.spans())
    reviews, waits = recording.spans("invoke_agent review"), recording.spans("wait")
    for (before, after), wait in zip(pairwise(reviews), waits, strict=True):
        assert before.end <= wait.start <= wait.end <= after.start
    report = checked_report(recording, server)
    assert edges(report) == chain("draft", "review", "send")
    assert report.totals.human_wait_s > 0
    assert not report.causes.loops


def test_an_edit_at_a_breakpoint_stays_in_the_request_and_the_next_turn_does_not(recording, server):
    graph = graph_of("START draft send").compile(InMemorySaver(), interrupt_before=["send"])
    graph.invoke({}, THREAD)
    graph.update_state(THREAD, {"log": ["edited"]})
    assert graph.invoke(None, THREAD) == {"log": ["Done.", "edited", "Done."]}
    graph.invoke({}, THREAD)

    assert edges(checked_report(recording, server, requests=2)) == {(USER, "draft"): 2, ("draft", "send"): 1}


def test_a_delegate_that_awaits_approval_is_one_handoff(recording, server):
    @tool
    def refund():
        """Pay."""
        return "Paid."

    billing = prebuilt("billing", refund, middleware=[HumanInTheLoopMiddleware({"refund": True})])
    helper = tool("billing", description="Ask.")(
        lambda: billing.invoke({"messages": "Go."})["messages"][-1].text
    )
    boss = prebuilt("boss", helper, checkpointer=InMemorySaver())
    assert "__interrupt__" in boss.invoke({"messages": "Hi"}, THREAD)
    boss.invoke(Command(resume={"decisions": [{"type": "approve"}]}), THREAD)

    assert not any(span.failed for span in recording.spans())
    assert edges(checked_report(recording, server)) == chain("boss", "billing")


def test_one_agent_as_a_tool_and_as_the_next_node(recording, server):
    expert = prebuilt("expert")
    consult = tool("consult", description="Ask.")(
        lambda: expert.invoke({"messages": "?"})["messages"][-1].text
    )
    nodes = {"triage": prebuilt("triage", consult), "expert": expert}
    graph_of("START triage expert", schema=MessagesState, **nodes).compile().invoke({"messages": "Hi"})

    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "expert"): 2}
    assert edges(report, "transfers") == {("triage", "expert"): 1}


@sync_and_async
def test_three_sends_are_a_fan_out(recording, server, run):
    graph = graph_of("START plan", "work merge")
    graph.add_conditional_edges("plan", lambda state: [Send("work", state)] * 3)
    run(graph.compile(), {}, {"max_concurrency": 1})

    report = checked_report(recording, server)
    assert edges(report) == {(USER, "plan"): 1, ("plan", "work"): 3, ("work", "merge"): 3}
    assert edges(report, "fan_out")["plan", "work"] == 3
    assert not edges(report, "loops")


@sync_and_async
def test_a_retried_node_is_a_retry(recording, server, run):
    failures = [ConnectionError(SECRET)]

    def flaky(state):
        ask("flaky")
        if failures:
            raise failures.pop()

    policy = {"retry_policy": RetryPolicy(initial_interval=0, jitter=False)}
    run(graph_of("START plan flaky write", flaky=(flaky, policy)).compile(), {})

    report = checked_report(recording, server)
    assert edges(report) == chain("plan", "flaky", "write") | {("plan", "flaky"): 2}
    (cost,) = [agent.cost_usd for agent in report.agents if agent.name == "flaky"]
    assert report.causes.retries == pytest.approx(cost / 2)


@pytest.mark.parametrize("by_hand", [False, True])
def test_an_agent_in_a_tool_node_is_the_delegate_of_the_node_that_asked(recording, server, by_hand):
    @tool
    def expert():
        """Ask an agent with no name, which takes this tool's."""
        return prebuilt("expert", name=None).invoke({"messages": "?"})["messages"][-1].text

    def boss(state):
        model = ChatOpenAI(model=MODEL).bind_tools([expert])
        return {"messages": model.invoke([("system", "You are boss."), *state["messages"]])}

    def tools(state):
        (call,) = state["messages"][-1].tool_calls
        return {"messages": ToolMessage(expert.invoke(call["args"]), tool_call_id=call["id"])}

    nodes = {"boss": boss, "tools": tools if by_hand else ToolNode([expert])}
    graph = graph_of("START boss", "tools boss", schema=MessagesState, **nodes)
    graph.add_conditional_edges("boss", tools_condition, ["tools", END]).compile().invoke({"messages": "Hi"})

    report = checked_report(recording, server)
    assert edges(report) == edges(report, "delegations") == chain("boss", "expert")


def test_a_tool_node_is_no_agent_whatever_key_holds_the_messages(recording, server):
    @tool
    def search():
        """Find a page and summarise it."""
        return ChatOpenAI(model=MODEL).invoke("Summarise this page.").text

    def boss(state):
        return {"notes": [ChatOpenAI(model=MODEL).bind_tools([search]).invoke("Find it.")]}

    def tools(state):
        return {"notes": [search.invoke(state["notes"][-1].tool_calls[0]["args"])]}

    server.queue(Reply(tool_calls=[ToolCall("search")]))
    schema = TypedDict("Notes", {"notes": list})  # noqa: UP013
    graph_of("START boss tools", schema=schema, boss=boss, tools=tools).compile().invoke({"notes": []})

    assert edges(recording.report()) == {(USER, "boss"): 1, ("boss", "search"): 1}


def test_a_node_that_calls_a_model_after_its_helpers_is_their_caller(recording, server):
    def lead(state):
        graph_of("START a b").compile().invoke({})
        prebuilt("c").invoke({"messages": "?"})
        ask("lead")

    graph_of("START plan lead write", lead=lead).compile().invoke({})

    report = checked_report(recording, server)
    assert edges(report) == chain("plan", "lead", "write") | chain("plan", "lead", "a", "b") | {
        ("lead", "c"): 1
    }
    assert edges(report, "delegations").keys() == {(USER, "plan"), ("lead", "a"), ("lead", "c")}


@pytest.mark.filterwarnings("ignore:create_react_agent")
def test_an_unnamed_prebuilt_agent_is_its_node(recording, server):
    look = tool("look", description="Look.")(lambda: "Seen.")
    old = create_react_agent(ChatOpenAI(model=MODEL), [look], prompt="You are old.")
    nodes = {"new": prebuilt("new", name=None), "old": old}
    graph_of("START new old", schema=MessagesState, **nodes).compile().invoke({"messages": "Hi"})

    assert edges(checked_report(recording, server)) == chain("new", "old")


@sync_and_async
def test_tasks_of_the_functional_api(recording, server, run):
    plan, write = (task(name=name)(lambda name=name: ask(name)) for name in ("plan", "write"))

    def main(_):
        return [plan().result(), write().result()]

    async def main_async(_):
        return [await plan(), await write()]

    assert run(entrypoint()(main if run is WAYS["invoke"] else main_async), "Go.") == ["Done.", "Done."]
    assert edges(checked_report(recording, server)) == chain("plan", "write")


def test_the_apps_own_marks_do_not_double_runs_or_requests(recording, server):
    @tollgraph.agent("triage")
    def triage(state):
        tollgraph.handoff("billing", purpose="escalation")
        return {"log": [ask("triage")]}

    @tollgraph.agent("drafter")
    def write(state):
        prebuilt("drafter").invoke({"messages": "Go."})

    nodes = {"triage": triage, "billing": tollgraph.agent("billing")(speaker("billing")), "write": write}
    with tollgraph.request("refund"):
        graph_of("START triage billing write", **nodes).compile().invoke({})

    assert len(recording.spans("request")) == 1
    report = checked_report(recording, server)
    assert edges(report) == chain("triage", "billing", "drafter")
    assert [agent.runs for agent in report.agents] == [1, 1, 1]
    assert edges(report, "escalation_rate") == {("triage", "billing"): 1}


def test_state_is_measured_and_keys_that_a_subgraph_drops_are_named(recording, server):
    class Outer(TypedDict):
        question: str
        account: str

    class Inner(TypedDict):
        question: str
        sources: str

    def research(state):
        return {"sources": ask("research")}

    def nothing(name):
        return lambda state: ask(name) and None

    inner = graph_of("START research", schema=Inner, research=research).compile()
    nodes = {"plan": nothing("plan"), "sub": inner, "pipe": lambda state: None, "write": nothing("write")}
    graph = graph_of("START plan sub pipe write", schema=Outer, **nodes).compile()
    graph.invoke({"question": "12345", "account": "123"})

    query = "SELECT callee, payload_bytes, payload_keys, dropped_keys FROM handoffs ORDER BY start_ns"
    assert [tuple(row.values()) for row in recording.traces().sql(query)] == [
        ("plan", 8, ["account", "question"], None),
        ("research", 5, ["question"], ["account"]),
        ("write", 8, ["account", "question"], ["sources"]),
    ]


def test_breaking_out_of_a_stream_ends_the_request(recording, server):
    graph = graph_of("START first second").compile()
    for _ in graph.stream({}):
        with tollgraph.agent("consumer"):  # between chunks, so in a request of its own
            ask("consumer")
        break

    async def one_chunk():
        async for _ in graph.astream({}):
            break

    asyncio.run(one_chunk())

    assert [span.attributes[names.REQUEST_CALLS] for span in recording.spans("request")] == [1, 1]
    assert edges(checked_report(recording, server, requests=3)) == {(USER, "first"): 2, (USER, "consumer"): 1}


def test_fifty_requests_at_once_keep_their_own_calls(recording, server):
    model = ChatOpenAI(model=MODEL)

    def echo(name):
        async def node(state):
            await model.ainvoke([("system", f"You are {name}."), ("user", " ".join(state["log"]))])

        return node

    graph = graph_of("START a b", a=echo("a"), b=echo("b")).compile()

    async def main():
        threads = [({"log": ["word"] * n}, {"configurable": {"thread_id": n}}) for n in range(1, 51)]
        await asyncio.gather(*(graph.ainvoke(*thread) for thread in threads))

    asyncio.run(main())

    assert edges(checked_report(recording, server, requests=50)) == {(USER, "a"): 50, ("a", "b"): 50}
    rows = recording.traces().sql("SELECT conversation_id::INT AS n, calls, input_tokens FROM requests")
    # Each call reads n words, four tokens of system prompt and three of framing.
    assert sorted(tuple(row.values()) for row in rows) == [(n, 2, 2 * (n + 7)) for n in range(1, 51)]


class Unseen(BaseChatModel):
    """A chat model whose client tollgraph knows nothing of."""

    model: str = "in-house"
    _llm_type = property(lambda self: "unseen")

    def _generate(self, messages, stop=None, run_manager=None, **options):
        usage = {"input_tokens": 30, "output_tokens": 5, "total_tokens": 35}
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Hi", usage_metadata=usage))])

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for read, written in ((30, 1), (0, 4)):
            usage = {"input_tokens": read, "output_tokens": written, "total_tokens": read + written}
            yield ChatGenerationChunk(message=AIMessageChunk("Hi", usage_metadata=usage))


def test_a_chat_model_that_no_client_instrumentation_sees_is_recorded_once(recording):
    def work(state):
        Unseen().invoke("Go.")
        asyncio.run(Unseen().ainvoke("Go."))
        list(Unseen().stream("Go."))
        asyncio.run(drain(Unseen().astream("Go.")))
        list(Unseen(disable_streaming=True).stream("Go."))

    graph_of("START work", work=work).compile().invoke({})

    assert len(recording.spans("chat in-house")) == 5
    (agent,) = recording.report().agents
    assert (agent.name, agent.calls, agent.input_tokens, agent.output_tokens) == ("work", 5, 150, 25)


def test_an_answer_from_langchains_cache_costs_nothing(recording, server):
    cache = InMemoryCache()

    def work(state):
        for _ in range(2):
            ask("work", cache=cache)
            Unseen(cache=cache).invoke("Go.")

    graph_of("START work", work=work).compile().invoke({})

    totals, billed = recording.report().totals, server.ledger.total()
    assert (billed.calls, totals.calls, totals.input_tokens) == (1, 2, billed.input_tokens + 30)


def test_abandoned_and_cancelled_graphs_leave_nothing_open(recording):
    async def main():
        started = asyncio.Event()

        async def hang(state):
            started.set()
            await asyncio.Event().wait()

        quick = graph_of("START a b", a=lambda state: None, b=lambda state: None).compile()
        slow = graph_of("START hang", hang=hang).compile()
        for _ in range(100):
            quick.stream({})
            next(quick.stream({}))
            job = asyncio.create_task(slow.ainvoke({}))
            await started.wait()
            started.clear()
            job.cancel()
            await asyncio.wait([job])

    before = live_scopes()
    asyncio.run(main())

    assert live_scopes() <= before
    assert len(recording.spans("request")) == len(recording.spans("invoke_agent")) == 200


@pytest.mark.parametrize("ours_first", [True, False])
def test_beside_openinference_each_call_and_edge_counts_once(recording, server, monkeypatch, ours_first):
    other = pytest.importorskip("openinference.instrumentation.langchain").LangChainInstrumentor()
    from opentelemetry import trace
    from opentelemetry.sdk.trace import TracerProvider

    monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(shutdown_on_exit=False))
    if not ours_first:
        tollgraph.uninstrument()
    other.instrument()
    tollgraph.instrument(store=recording.store)
    server.script = script
    try:
        assert langgraph_app.answer(f"{QUESTION} {SECRET}") == ANSWER
    finally:
        other.uninstrument()

    assert any(span.scope.startswith("openinference") for span in recording.spans())
    assert SECRET not in stored_text(recording)
    assert edges(checked_report(recording, server)) == SUPERVISED


def test_no_text_is_stored(recording, server):
    def fail(state):
        raise ValueError(SECRET)

    look = tool("look", description=SECRET)(lambda: SECRET)
    server.queue(Reply(SECRET, [ToolCall("look")]), Reply(SECRET))
    graph = graph_of("START agent fail", schema=MessagesState, agent=prebuilt("agent", look), fail=fail)
    with pytest.raises(ValueError, match=SECRET):
        graph.compile().invoke({"messages": SECRET, SECRET: SECRET})

    assert "zebra" not in stored_text(recording)
    assert [span.name for span in recording.spans() if span.failed] == ["request", "invoke_agent fail"]
