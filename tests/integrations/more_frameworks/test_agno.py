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
    async for _ in workflow.arun("Hi", stream=True):
        pass


def workflow():
    a, b, c, d, e = (Step(name=name, agent=agent(name)) for name in "abcde")
    return Workflow(steps=[a, Parallel(b, Steps(steps=[c, d])), e], session_id="chat-7", telemetry=False)


def test_a_workflow_forks_and_joins_however_it_is_run(recording, server):
    workflow().run("Hi")
    list(workflow().run("Hi", stream=True))
    asyncio.run(workflow().arun("Hi"))
    asyncio.run(streamed(workflow()))

    expected = [(USER, "a"), *map(tuple, ["ab", "ac", "cd", "be", "de"])]
    assert edges(checked_report(recording, server, requests=4)) == dict.fromkeys(expected, 4)
    assert {span.attributes["gen_ai.conversation.id"] for span in recording.spans("request")} == {"chat-7"}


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
