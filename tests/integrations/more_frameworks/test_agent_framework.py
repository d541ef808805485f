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
    return ConcurrentBuilder(participants=agents("c", "d")).build()


def in_a_group():
    def in_turn(state):
        return "ef"[state.current_round % 2]

    return GroupChatBuilder(participants=agents("e", "f"), selection_func=in_turn, max_rounds=3).build()


def in_a_fork():
    first, *others = agents("g", "h", "i")
    return WorkflowBuilder(start_executor=first).add_fan_out_edges(first, others).build()


def in_a_function():
    @workflow
    async def both(text):
        first, second = agents("j", "k")
        return await second.run((await first.run(text)).text)

    return both.build()


EDGES = {
    in_sequence: [(USER, "a"), ("a", "b")],
    at_once: [(USER, "c"), (USER, "d")],
    in_a_group: [(USER, "e"), ("e", "f"), ("f", "e")],
    in_a_fork: [(USER, "g"), ("g", "h"), ("g", "i")],
    in_a_function: [(USER, "j"), ("j", "k")],
}


def test_each_kind_of_workflow_is_one_request_with_its_edges_streamed_or_not(recording, server):
    async def main():
        for build in EDGES:
            await build().run("Hi")
            await build().run("Hi", stream=True).get_final_response()

    asyncio.run(main())

    report = checked_report(recording, server, requests=2 * len(EDGES))
    assert edges(report) == {edge: 2 for expected in EDGES.values() for edge in expected}


def test_a_handoff_passes_control_and_those_who_only_listen_do_not_run(recording, server):
    team = agents("triage", "billing", "refunds", require_per_service_call_history_persistence=True)
    server.queue(Reply(tool_calls=[ToolCall("handoff_to_billing")]))
    asyncio.run(HandoffBuilder(participants=team).with_start_agent(team[0]).build().run("Hi"))

    assert edges(checked_report(recording, server)) == {(USER, "triage"): 1, ("triage", "billing"): 1}
