import asyncio

import pytest

pytest.importorskip("agent_framework")

from agent_framework import Agent, WorkflowBuilder, workflow
from agent_framework.openai import OpenAIChatClient, OpenAIChatCompletionClient
from agent_framework.orchestrations import (
    ConcurrentBuilder,
    GroupChatBuilder,
    HandoffBuilder,
    SequentialBuilder,
)

from examples.frameworks.design import MODEL
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import USER, checked_report, edges


def agents(*names, client=OpenAIChatCompletionClient, **options):
    return [Agent(client(model=MODEL), f"You are {name}.", name=name, **options) for name in names]


def in_sequence():
    return SequentialBuilder(participants=agents("a", "b", client=OpenAIChatClient)).build()


def at_once():
    return ConcurrentBuilder(participants=agents("a", "b")).build()


def in_a_group():
    def in_turn(state):
        return "ab"[state.current_round % 2]

    return GroupChatBuilder(participants=agents("a", "b"), selection_func=in_turn, max_rounds=3).build()


def in_a_fork():
    a, b, c = agents("a", "b", "c")
    return WorkflowBuilder(start_executor=a).add_fan_out_edges(a, [b, c]).build()


def in_a_function():
    @workflow
    async def both(text):
        a, b = agents("a", "b")
        return await b.run((await a.run(text)).text)

    return both.build()


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (in_sequence, [(USER, "a"), ("a", "b")]),
        (at_once, [(USER, "a"), (USER, "b")]),
        (in_a_group, [(USER, "a"), ("a", "b"), ("b", "a")]),
        (in_a_fork, [(USER, "a"), ("a", "b"), ("a", "c")]),
        (in_a_function, [(USER, "a"), ("a", "b")]),
    ],
)
def test_a_workflow_is_one_request_with_its_edges(recording, server, build, expected, stream):
    async def main():
        work = build().run("Hi", stream=stream)
        await (work.get_final_response() if stream else work)

    asyncio.run(main())

    assert edges(checked_report(recording, server)) == dict.fromkeys(expected, 1)


def test_a_handoff_passes_control_and_those_who_only_listen_do_not_run(recording, server):
    team = agents("triage", "billing", "refunds", require_per_service_call_history_persistence=True)
    server.queue(Reply(tool_calls=[ToolCall("handoff_to_billing")]))
    asyncio.run(HandoffBuilder(participants=team).with_start_agent(team[0]).build().run("Hi"))

    assert edges(checked_report(recording, server)) == {(USER, "triage"): 1, ("triage", "billing"): 1}
