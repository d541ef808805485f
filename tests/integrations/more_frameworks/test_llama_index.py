import asyncio

import pytest

pytest.importorskip("llama_index.core")

from llama_index.core.agent.workflow import AgentWorkflow, FunctionAgent
from llama_index.core.llms import ChatMessage
from llama_index.llms.openai import OpenAI
from workflows import Context, Workflow, step
from workflows.events import Event, HumanResponseEvent, InputRequiredEvent, StartEvent, StopEvent

from examples.frameworks.design import MODEL, look_up_order
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import USER, checked_report, edges


def agent(name, **options):
    prompt = f"You are {name}."
    return FunctionAgent(
        name=name, description=name, system_prompt=prompt, llm=OpenAI(MODEL), streaming=False, **options
    )


async def ask(name):
    await OpenAI(MODEL).achat([ChatMessage(f"You are {name}.", role="system"), ChatMessage("Hi")])


def run(workflow, **given):
    async def main():
        handler = workflow.run(**given)
        async for event in handler.stream_events():
            if isinstance(event, InputRequiredEvent):
                handler.ctx.send_event(HumanResponseEvent())
        return await handler

    return asyncio.run(main())


def test_an_agent_workflow_hands_off(recording, server):
    server.queue(
        Reply(tool_calls=[ToolCall("handoff", {"to_agent": "billing", "reason": "Money."})]),
        Reply(tool_calls=[ToolCall("look_up_order", {"order": "1042"})]),
    )
    run(
        AgentWorkflow([agent("triage"), agent("billing", tools=[look_up_order])], root_agent="triage"),
        user_msg="Hi",
    )

    assert edges(checked_report(recording, server)) == {(USER, "triage"): 1, ("triage", "billing"): 1}
    tools = {span.name: span.attributes["gen_ai.agent.name"] for span in recording.spans("execute_tool")}
    assert tools == {"execute_tool handoff": "triage", "execute_tool look_up_order": "billing"}


class Left(Event): ...


class Right(Event): ...


class Done(Event): ...


class Diamond(Workflow):
    @step
    async def plan(self, ctx: Context, ev: StartEvent) -> Left | Right:
        await ask("plan")
        ctx.send_event(Left())
        return Right()

    @step
    async def left(self, ev: Left) -> Done:
        await ask("left")
        return Done()

    @step
    async def only_runs_an_agent(self, ev: Right) -> Done:
        await agent("right").run("Hi")
        return Done()

    @step
    async def merge(self, ctx: Context, ev: Done) -> InputRequiredEvent | None:
        if ctx.collect_events(ev, [Done, Done]):
            await ask("merge")
            return InputRequiredEvent()
        return None

    @step
    async def publish(self, ev: HumanResponseEvent) -> StopEvent:
        await ask("publish")
        return StopEvent("Published.")


def test_steps_that_call_a_model_are_agents_joined_by_their_events(recording, server):
    assert run(Diamond()) == "Published."

    forks = {("plan", "left"), ("plan", "right"), ("left", "merge"), ("right", "merge")}
    assert set(edges(checked_report(recording, server))) == {(USER, "plan"), *forks, ("merge", "publish")}
