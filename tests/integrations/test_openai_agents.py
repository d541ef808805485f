import asyncio

import pytest

pytest.importorskip("agents")

import agents
from agents import Agent, GuardrailFunctionOutput, Runner, RunState, function_tool, handoff
from agents.extensions.handoff_filters import remove_all_tools
from pydantic import BaseModel

import tollgraph
from examples.frameworks import openai_agents_app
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
from tollgraph.model import conventions as names

agents.set_trace_processors([])  # The default one uploads to OpenAI.


@pytest.fixture
def server():
    with serving(lambda prompt: Reply("Done.")) as server:
        yield server


def agent(name, **options):
    return Agent(name, instructions=f"You are {name}.", model=MODEL, **options)


def asks(*tools, **arguments):
    return Reply(tool_calls=[ToolCall(name, arguments) for name in tools])


@pytest.fixture(autouse=True)
def one_event_loop():
    """The SDK's connections cannot move between loops."""
    asyncio.set_event_loop(loop := asyncio.new_event_loop())
    yield
    loop.run_until_complete(loop.shutdown_asyncgens())
    loop.close()
    asyncio.set_event_loop(None)


def complete(work):
    return asyncio.get_event_loop().run_until_complete(work)


def awaited(first, given="Hi"):
    return complete(Runner.run(first, given))


def blocking(first, given="Hi"):
    return Runner.run_sync(first, given)


def streamed(first, given="Hi"):
    async def main():
        result = Runner.run_streamed(first, given)
        async for _ in result.stream_events():
            pass
        return result

    return complete(main())


plain_and_streamed = pytest.mark.parametrize("run", [awaited, streamed])


@pytest.mark.parametrize("run", [awaited, blocking, streamed])
def test_the_example_matches_the_ledger(recording, server, run):
    server.script = script
    with watching() as seen:
        assert run(openai_agents_app.build(), QUESTION).final_output == ANSWER

    assert edges(checked_report(recording, server)) == DELEGATIONS
    assert recording.traces().sql("SELECT tools_used FROM requests") == [{"tools_used": ["look_up_order"]}]
    assert (seen.payloads["supervisor"], seen.results["drafter"], seen.answers) == (
        QUESTION,
        ANSWER,
        [ANSWER],
    )
    assert "left the warehouse" in seen.tools["look_up_order"]


@plain_and_streamed
@pytest.mark.parametrize("disabled", [False, True])
def test_the_runs_in_one_trace_block_are_one_request(recording, server, run, disabled):
    async def workflow():
        with agents.trace("story", disabled=disabled):
            outline = await Runner.run(agent("outliner"), "Hi")
            async for _ in Runner.run_streamed(agent("writer"), outline.final_output).stream_events():
                pass

    complete(workflow())
    with pytest.raises(KeyError), agents.trace("other", disabled=disabled):
        run(agent("critic"))
        raise KeyError
    run(agent("critic"))

    report = checked_report(recording, server, requests=3)
    assert edges(report) == {(USER, "outliner"): 1, ("outliner", "writer"): 1, (USER, "critic"): 2}


@plain_and_streamed
def test_of_two_handoffs_in_a_turn_only_the_one_that_ran_is_an_edge(recording, server, run):
    server.queue(asks("transfer_to_billing", "transfer_to_sales"))
    run(agent("triage", handoffs=[agent("billing"), agent("sales")]))

    (transfer,) = recording.spans("execute_tool")
    assert transfer.attributes[names.TRANSFER_TARGET] == "billing"
    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "billing"): 1}
    assert edges(report, "transfers") == {("triage", "billing"): 1}


@plain_and_streamed
def test_one_agent_as_a_tool_and_as_a_handoff_target(recording, server, run):
    expert = agent("expert")
    server.queue(asks("consult", input="?"), Reply("Maybe."), asks("transfer_to_expert"))
    run(agent("triage", tools=[expert.as_tool("consult", "Ask.")], handoffs=[expert]))

    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "expert"): 2}
    assert edges(report, "transfers") == {("triage", "expert"): 1}


def test_a_handoffs_payload_is_what_its_filter_leaves_and_its_reason_is_measured(recording, server):
    class Why(BaseModel):
        reason: str

    options = {"input_filter": remove_all_tools, "input_type": Why, "on_handoff": lambda context, why: None}
    server.queue(asks("transfer_to_billing", reason="a refund"))
    awaited(agent("triage", handoffs=[handoff(agent("billing"), **options)]), "12345")

    (billing,) = recording.spans("invoke_agent billing")
    assert (billing.attributes[names.PAYLOAD_BYTES], billing.attributes[names.REASON_CHARS]) == (5, 8)


@plain_and_streamed
def test_a_guardrails_agent_is_a_delegate_of_the_agent_that_it_guards(recording, server, run):
    def checked_by(name):
        async def check(context, guarded, text):
            return GuardrailFunctionOutput(await Runner.run(agent(name), text), False)

        return check

    before, after = agents.input_guardrail(checked_by("screen")), agents.output_guardrail(checked_by("audit"))
    run(agent("helper", input_guardrails=[before], output_guardrails=[after]))

    expected = {(USER, "helper"): 1, ("helper", "screen"): 1, ("helper", "audit"): 1}
    assert edges(checked_report(recording, server), "delegations") == expected


@plain_and_streamed
def test_a_run_that_awaited_approval_joins_its_request(recording, server, run):
    refund = function_tool(lambda: "Paid.", name_override="refund", needs_approval=True)
    triage = agent("triage", handoffs=[agent("billing", tools=[refund])])
    server.queue(asks("transfer_to_billing"), asks("refund"))
    state = complete(RunState.from_string(triage, run(triage).to_state().to_string()))
    state.approve(state.get_interruptions()[0])

    assert run(triage, state).final_output == "Done."
    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "billing"): 1}
    assert report.totals.human_wait_s > 0


def test_the_apps_own_mark_around_a_run_is_the_same_run(recording, server):
    server.queue(asks("transfer_to_billing"))
    tollgraph.agent("triage")(awaited)(agent("triage", handoffs=[agent("billing")]))

    assert len(recording.spans("invoke_agent triage")) == 1
    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "billing"): 1}
    assert edges(report, "transfers") == {("triage", "billing"): 1}


def test_streams_that_are_left_or_cancelled_end_their_requests(recording, server):
    async def main():
        for cancels in (False, True) * 15:
            result = Runner.run_streamed(agent("helper"), "Hi")
            async for event in result.stream_events():
                if event.type == "raw_response_event":
                    break
            if cancels:
                result.cancel()
            await asyncio.wait([result.run_loop_task])

    before = live_scopes()
    complete(main())

    # The event loop, which is still open, keeps the context of a few. A leak would keep some for each.
    assert live_scopes() - before < 30
    totals = recording.report().totals
    assert (totals.requests, totals.incomplete_requests, totals.calls, totals.failed_attempts) == (
        30,
        0,
        30,
        0,
    )


def test_requests_at_once_keep_their_own_runs(recording, server):
    server.script = lambda prompt: asks(*prompt.tools)
    triage = agent("triage", handoffs=[agent("billing")])

    async def main():
        provider = agents.OpenAIProvider()
        config = agents.RunConfig(model_provider=provider)
        await asyncio.gather(*(Runner.run(triage, "Hi", run_config=config) for _ in range(50)))

    complete(main())

    report = checked_report(recording, server, requests=50)
    assert edges(report) == {(USER, "triage"): 50, ("triage", "billing"): 50}
    assert recording.traces().sql("SELECT DISTINCT calls FROM requests") == [{"calls": 2}]


def test_no_text_is_stored(recording, server):
    def fail():
        raise ValueError(SECRET)

    tools = [
        function_tool(lambda: SECRET, name_override="look"),
        function_tool(fail, failure_error_function=None),
    ]
    server.queue(asks("look"), asks("fail"))
    with pytest.raises(agents.UserError, match=SECRET):
        awaited(agent("helper", tools=tools), SECRET)

    assert "zebra" not in stored_text(recording)
    failed = [span.name for span in recording.spans() if span.failed]
    assert failed == ["request", "invoke_agent helper", "execute_tool fail"]
