import pytest

pytest.importorskip("strands")

from strands import Agent, tool
from strands.models.openai import OpenAIModel
from strands.multiagent import GraphBuilder, Swarm

from examples.frameworks.design import MODEL
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import USER, checked_report, edges


def agent(role, **options):
    return Agent(
        OpenAIModel(model_id=MODEL), system_prompt=f"You are {role}.", callback_handler=None, **options
    )


def test_a_graph_forks_and_joins_along_the_edges_that_were_taken(recording, server):
    builder = GraphBuilder()
    for name in ("plan", "left", "right", "merge"):
        builder.add_node(agent(name), name)  # Agents with no name take their node's.
    taken = [("plan", "left"), ("plan", "right"), ("left", "merge"), ("right", "merge")]
    for edge in taken:
        builder.add_edge(*edge)
    builder.add_edge("plan", "merge", condition=lambda state: False)
    builder.set_entry_point("plan")
    builder.build()("Hi")

    assert set(edges(checked_report(recording, server))) == {(USER, "plan"), *taken}


def test_a_swarm_passes_control_there_and_back(recording, server):
    def hand_to(name):
        return Reply(tool_calls=[ToolCall("handoff_to_agent", {"agent_name": name, "message": "Yours."})])

    server.queue(hand_to("billing"), Reply("Passed."), hand_to("triage"), Reply("Passed."))
    Swarm([agent(name, name=name) for name in ("triage", "billing")])("Hi")

    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "billing"): 1, ("billing", "triage"): 1}
    assert [span.attributes["gen_ai.transfer.mode"] for span in recording.spans("execute_tool")] == [
        "pass_control"
    ] * 2


def test_an_agent_with_no_name_takes_its_tools_and_a_direct_tool_call_is_no_request(recording, server):
    @tool
    def expert(task: str) -> str:
        """Ask the expert."""
        return str(agent("expert")(task))

    @tool
    def clock() -> str:
        """Tell the time."""
        return "Noon."

    server.queue(Reply(tool_calls=[ToolCall("expert", {"task": "Think."})]))
    lead = agent("agent", tools=[expert, clock], trace_attributes={"session.id": "chat-7"})
    lead.tool.clock()
    lead("Hi")

    assert edges(checked_report(recording, server)) == {(USER, "agent"): 1, ("agent", "expert"): 1}
    assert recording.spans("request")[0].attributes["gen_ai.conversation.id"] == "chat-7"
