import asyncio

import pytest

pytest.importorskip("pydantic_ai")

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests

import tollgraph
from examples.frameworks import pydantic_ai_app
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


@pytest.fixture
def server():
    with serving(script) as server:
        yield server


def agent(role, **options):
    return Agent(f"openai:{MODEL}", instructions=f"You are {role}.", **options)


def blocking(supervisor):
    return supervisor.run_sync(QUESTION).output


def awaited(supervisor):
    return asyncio.run(supervisor.run(QUESTION)).output


def streamed(supervisor):
    async def main():
        async with supervisor.run_stream(QUESTION) as result:
            return await result.get_output()

    return asyncio.run(main())


@pytest.mark.parametrize("run", [blocking, awaited, streamed])
def test_the_example_matches_the_ledger(recording, server, run):
    with watching() as seen:
        assert run(pydantic_ai_app.build()) == ANSWER

    assert edges(checked_report(recording, server)) == DELEGATIONS
    assert (seen.payloads["supervisor"], seen.results["drafter"], seen.answers) == (
        QUESTION,
        ANSWER,
        [ANSWER],
    )
    assert "left the warehouse" in seen.tools["look_up_order"]


def test_beside_its_own_instrumentation_each_call_and_edge_counts_once(recording, server, monkeypatch):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(shutdown_on_exit=False))
    Agent.instrument_all()
    try:
        pydantic_ai_app.answer(SECRET)
    finally:
        Agent.instrument_all(False)

    assert any(span.scope == "pydantic-ai" for span in recording.spans())
    assert "zebra" not in stored_text(recording)
    assert edges(checked_report(recording, server)) == DELEGATIONS


def test_agents_named_after_their_variables_run_in_a_chain(recording, server):
    async def main():
        first, second = agent("first"), agent("second")
        async with first.iter("Hi") as run:
            async for _ in run:
                pass
        with tollgraph.agent("second"):
            await second.run("Hi", message_history=run.result.all_messages())

    with tollgraph.request():
        asyncio.run(main())

    assert len(recording.spans("invoke_agent")) == 2
    assert edges(checked_report(recording, server)) == {(USER, "first"): 1, ("first", "second"): 1}


def test_leaving_a_stream_ends_the_request(recording, server):
    async def main():
        for _ in range(5):
            async with agent("drafter", name="drafter").run_stream("Hi") as result:
                async for _ in result.stream_text(debounce_by=None):
                    break

    before = live_scopes()
    asyncio.run(main())

    assert live_scopes() <= before
    totals = recording.report().totals
    assert (totals.requests, totals.incomplete_requests, totals.calls, totals.failed_attempts) == (5, 0, 5, 0)


def test_a_tool_that_awaits_approval_has_not_failed(recording, server):
    def refund():
        raise ApprovalRequired

    server.queue(Reply(tool_calls=[ToolCall("refund")]))
    result = agent("billing", tools=[refund], output_type=[str, DeferredToolRequests]).run_sync("Hi")

    assert result.output.approvals
    assert [span.failed for span in recording.spans("execute_tool")] == [False]


def test_no_text_is_stored(recording, server):
    def look():
        return SECRET

    def fail():
        raise ValueError(SECRET)

    server.queue(Reply(SECRET, [ToolCall("look")]), Reply(tool_calls=[ToolCall("fail")]))
    with pytest.raises(ValueError, match=SECRET):
        agent("helper", name="helper", tools=[look, fail]).run_sync(SECRET)

    assert "zebra" not in stored_text(recording)
    failed = [span.name for span in recording.spans() if span.failed]
    assert failed == ["request", "invoke_agent helper", "execute_tool fail"]
