import asyncio

import pytest

pytest.importorskip("agno")

from agno.agent import Agent
from agno.models.openai import OpenAIChat
from agno.tools import tool
from agno.workflow import Parallel, Step, Steps, Workflow

from examples.frameworks.design import MODEL
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import USER, checked_report, edges


def agent(role, **options):
    return Agent(model=OpenAIChat(MODEL), instructions=f"You are {role}.", telemetry=False, **options)


async def streamed(workflow):
    async for _ in workflow.arun("Hi", stream=True, session_id="chat-7"):
        pass


@pytest.mark.parametrize(
    "run",
    [
        lambda workflow: workflow.run("Hi", session_id="chat-7"),
        lambda workflow: list(workflow.run("Hi", stream=True, session_id="chat-7")),
        lambda workflow: asyncio.run(workflow.arun("Hi", session_id="chat-7")),
        lambda workflow: asyncio.run(streamed(workflow)),
    ],
)
def test_a_workflow_forks_and_joins(recording, server, run):
    a, b, c, d, e = (Step(name=name, agent=agent(name)) for name in "abcde")
    run(Workflow(steps=[a, Parallel(b, Steps(steps=[c, d])), e], telemetry=False))

    assert set(edges(checked_report(recording, server))) == {
        (USER, "a"),
        *map(tuple, ["ab", "ac", "cd", "be", "de"]),
    }
    assert recording.spans("request")[0].attributes["gen_ai.conversation.id"] == "chat-7"


def test_a_run_that_is_continued_after_approval_is_a_new_request(recording, server):
    @tool(requires_confirmation=True)
    def refund() -> str:
        return "Refunded."

    server.queue(Reply(tool_calls=[ToolCall("refund")]))
    billing = agent("billing", name="billing", tools=[refund])
    paused = billing.run("Hi")
    paused.active_requirements[0].confirm()
    billing.continue_run(paused)

    assert edges(checked_report(recording, server, requests=2)) == {(USER, "billing"): 2}
    assert [span.name for span in recording.spans("execute_tool")] == ["execute_tool refund"]
