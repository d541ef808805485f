import asyncio
from contextlib import aclosing

import pytest

pytest.importorskip("google.adk")

from google.adk.agents import LlmAgent, LoopAgent, ParallelAgent, SequentialAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.genai.types import UserContent
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from examples.frameworks import google_adk_app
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

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


@pytest.fixture
def server():
    with serving(script) as server:
        yield server


def agent(name, **options):
    return LlmAgent(name=name, instruction=f"You are {name}.", model=google_adk_app.MODEL, **options)


def turn(text):
    return {"user_id": "customer", "session_id": "1", "new_message": UserContent(text)}


def blocking(root, text="Hi"):
    return list(google_adk_app.runner_for(root).run(**turn(text)))


def awaited(root, text="Hi", **options):
    async def main():
        return [event async for event in google_adk_app.runner_for(root).run_async(**turn(text), **options)]

    return asyncio.run(main())


def streamed(root):
    return awaited(root, run_config=RunConfig(streaming_mode=StreamingMode.SSE))


def transfer_to(name):
    return Reply(tool_calls=[ToolCall("transfer_to_agent", {"agent_name": name})])


@pytest.mark.parametrize("run", [blocking, awaited, streamed])
def test_the_example_matches_the_ledger(recording, server, run):
    with watching() as seen:
        run(google_adk_app.build())

    assert edges(checked_report(recording, server)) == DELEGATIONS
    assert (seen.results["drafter"], seen.answers) == (ANSWER, [ANSWER])
    assert "left the warehouse" in seen.tools["look_up_order"]


def test_a_transfer_carries_the_sessions_state(recording, server):
    server.queue(transfer_to("billing"))
    awaited(agent("triage", sub_agents=[agent("billing")]), state_delta={"account": "123"})

    (tool,), (triage, billing) = recording.spans("execute_tool"), recording.spans("invoke_agent")
    assert tool.attributes[names.TRANSFER_MODE] == "pass_control"
    assert triage.attributes[names.PAYLOAD_BYTES] == len("Hi" + "123")
    assert billing.attributes[names.PAYLOAD_KEYS] == ["account", "contents"]
    report = checked_report(recording, server)
    assert edges(report) == {(USER, "triage"): 1, ("triage", "billing"): 1}
    assert edges(report, "transfers") == {("triage", "billing"): 1}


@pytest.mark.parametrize("with_its_own_spans", [False, True])
def test_containers_are_plumbing(recording, server, monkeypatch, with_its_own_spans):
    if with_its_own_spans:
        from google.adk.telemetry.tracing import tracer

        monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(shutdown_on_exit=False))
        monkeypatch.setattr(tracer, "_real_tracer", None)
    server.queue(transfer_to("plan"))
    branch = SequentialAgent(name="branch", sub_agents=[agent("b1"), agent("b2")])
    steps = [
        agent("triage", sub_agents=[agent("plan")]),
        ParallelAgent(name="both", sub_agents=[agent("a"), branch]),
        LoopAgent(name="polish", sub_agents=[agent("write"), agent("check")], max_iterations=2),
    ]
    awaited(SequentialAgent(name="steps", sub_agents=steps), SECRET)

    assert any(span.scope == "gcp.vertex.agent" for span in recording.spans()) == with_its_own_spans
    assert "zebra" not in stored_text(recording)
    once = [
        "(user) triage",
        "triage plan",
        "plan a",
        "plan b1",
        "b1 b2",
        "a write",
        "b2 write",
        "check write",
    ]
    expected = {tuple(edge.split()): 1 for edge in once} | {("write", "check"): 2}
    assert edges(checked_report(recording, server)) == expected


def test_leaving_the_event_loop_ends_the_request(recording, server):
    async def main():
        for _ in range(3):
            runner = google_adk_app.runner_for(
                SequentialAgent(name="steps", sub_agents=[agent("a"), agent("b")])
            )
            async with aclosing(runner.run_async(**turn("Hi"))) as events:
                async for _ in events:
                    break

    before = live_scopes()
    asyncio.run(main())

    assert live_scopes() <= before
    assert edges(checked_report(recording, server, requests=3)) == {(USER, "a"): 3}


def test_no_text_is_stored(recording, server):
    def look():
        return SECRET

    def fail():
        raise ValueError(SECRET)

    server.queue(Reply(SECRET, [ToolCall("look")]), Reply(tool_calls=[ToolCall("fail")]))
    with pytest.raises(ValueError, match=SECRET):
        awaited(agent("helper", tools=[look, fail]), SECRET, state_delta={"note": SECRET})

    assert "zebra" not in stored_text(recording)
    failed = [span.name for span in recording.spans() if span.failed]
    assert failed == ["request", "invoke_agent helper", "execute_tool fail"]
