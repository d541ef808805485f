import pytest

pytest.importorskip("smolagents")

from smolagents import CodeAgent, LogLevel, OpenAIModel

from examples.frameworks.design import MODEL
from examples.frameworks.smolagents_app import look_up_order
from examples.model_server import Reply
from tests.support.frameworks import USER, checked_report, edges


def test_code_that_an_agent_writes_calls_tools_and_agents(recording, server):
    def agent(role, tools, **options):
        options |= {"instructions": f"You are {role}.", "verbosity_level": LogLevel.OFF}
        return CodeAgent(tools, OpenAIModel(MODEL), stream_outputs=True, **options)

    server.queue(
        Reply("<code>final_answer(finder(task='Find 1042.'))</code>"),
        Reply("<code>final_answer(look_up_order('1042'))</code>"),
    )
    finder = agent("finder", [look_up_order], name="finder", description="Finds orders.")
    assert "left the warehouse" in agent("agent", [], managed_agents=[finder]).run("Hi")

    assert edges(checked_report(recording, server)) == {(USER, "agent"): 1, ("agent", "finder"): 1}
    tools = {span.name: span.attributes["gen_ai.agent.name"] for span in recording.spans("execute_tool")}
    assert tools == {"execute_tool finder": "agent", "execute_tool look_up_order": "finder"}
