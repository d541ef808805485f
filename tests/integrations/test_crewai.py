import asyncio
import threading

import pytest

pytest.importorskip("crewai")

from crewai import Agent, Crew, Task
from crewai.flow.flow import Flow, listen, start
from crewai.tools import tool

import tollgraph
from examples.frameworks import crewai_app
from examples.frameworks.design import MODEL, QUESTION
from examples.frameworks.script import ANSWER, script
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import (
    DELEGATIONS,
    SECRET,
    check_rollout,
    checked_report,
    edges,
    places,
    serving,
    stored_text,
    watching,
)
from tests.support.governed_traffic import governed  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
INPUTS = {"question": QUESTION}


@pytest.fixture
def server(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))  # Each crew keeps a database there.
    with serving(script) as server:
        yield server


def agent(role, **options):
    return Agent(role=role, goal="Help.", backstory="Helpful.", llm=MODEL, **options)


def task(owner, description="Work.", **options):
    return Task(description=description, expected_output="A line.", agent=owner, **options)


def crew(*tasks):
    return Crew(agents=[each.agent for each in tasks], tasks=list(tasks))


def blocking():
    return crewai_app.build().kickoff(INPUTS)


def awaited():
    return asyncio.run(crewai_app.build().akickoff(INPUTS))


def streamed():
    output = crewai_app.build(stream=True).kickoff(INPUTS)
    list(output)
    return output.result


@pytest.mark.parametrize("run", [blocking, awaited, streamed])
def test_the_example_matches_the_ledger(recording, server, run):
    with watching() as seen:
        assert run().raw == ANSWER

    assert len(recording.spans("execute_tool look_up_order")) == 1
    assert edges(checked_report(recording, server)) == DELEGATIONS
    assert (seen.payloads["supervisor"], seen.answers) == ({"task": QUESTION}, [ANSWER])
    assert "left the warehouse" in seen.tools["look_up_order"]


def test_tasks_are_transfers_and_those_that_run_at_once_fan_out(recording, server):
    both_started = threading.Barrier(2, timeout=60)

    def reply(prompt):
        if prompt.agent in ("a", "b"):
            both_started.wait()
        return Reply("Done.")

    server.script = reply
    branches = [task(agent(name), async_execution=True) for name in "ab"]
    crew(task(agent("plan")), *branches, task(agent("write"))).kickoff()

    assert recording.spans("invoke_agent write")[0].attributes["tollgraph.handoff.payload.keys"] == [
        "context",
        "task",
    ]
    once = ["(user) plan", "plan a", "plan b", "a write", "b write"]
    assert edges(checked_report(recording, server)) == {tuple(edge.split()): 1 for edge in once}


def test_a_flow_is_one_request(recording, server):
    class Desk(Flow):
        @start()
        def first(self):
            return agent("triage").kickoff("Hi").raw

        @listen(first)
        async def second(self):
            return (await agent("billing").kickoff("Hi")).raw

        @listen(second)
        def third(self):
            return crew(task(agent("drafter"))).kickoff().raw

    assert Desk().kickoff() == ANSWER
    once = ["(user) triage", "triage billing", "billing drafter"]
    assert edges(checked_report(recording, server)) == {tuple(edge.split()): 1 for edge in once}


def test_no_text_is_stored(recording, server):
    @tool
    def fail():
        """Fails."""
        raise ValueError(SECRET)

    server.queue(Reply(tool_calls=[ToolCall("fail")]), Reply(SECRET))
    crew(task(agent("{topic} expert", tools=[fail]), SECRET)).kickoff({"topic": SECRET})

    assert "zebra" not in stored_text(recording)
    assert [span.name for span in recording.spans() if span.failed] == ["execute_tool fail"]


@pytest.mark.parametrize(("cap", "pages"), [("rounds", range(99)), ("repeats", [1] * 99)])
def test_a_cap_stops_an_agents_own_tool_loop(request, monkeypatch, tmp_path, cap, pages):
    @tool
    def look(page: int) -> str:
        """Look again."""
        return "Nothing."

    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    request.getfixturevalue("governed")()
    tollgraph.cap(**{cap: 2}, calls=9, enforce=True)
    replies = (Reply(tool_calls=[ToolCall("look", {"page": page})]) for page in pages)
    with (
        serving(lambda _: next(replies)) as server,
        pytest.raises(tollgraph.CapExceeded, match="its cap is 2"),
    ):
        crew(task(agent("searcher", tools=[look]))).kickoff()
    assert len(server.ledger) == 1 + 2


def test_an_agent_and_its_tool_are_placed_where_they_are_defined(recording, server):
    @tool("find")
    def find() -> str:
        """Finds it."""
        return "Here."

    server.queue(Reply(tool_calls=[ToolCall("find")]), Reply("Done."))
    crew(task(agent("finder", tools=[find]))).kickoff()
    found = places(recording)
    assert found["finder"][0].startswith("return Agent(role=role")
    assert (found["finder"][2], found["find"][0]) == ("crewai", '@tool("find")')


def test_a_rollout_changes_one_agent(recording, server):
    check_rollout(recording, crewai_app.answer)
