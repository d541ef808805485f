"""What holds for each of these frameworks, on its unedited example."""

import asyncio
import importlib
import inspect
from contextlib import suppress
from pathlib import Path

import pytest
from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

import tollgraph
from examples.frameworks.design import QUESTION, look_up_order
from examples.frameworks.script import ANSWER
from examples.model_server import Reply, ToolCall
from tests.support.frameworks import (
    DELEGATIONS,
    SECRET,
    checked_report,
    edges,
    live_scopes,
    places,
    stored_text,
    watching,
)

PACKAGES = {name: name for name in ("strands", "smolagents", "agent_framework", "agno")}
PACKAGES["llama_index"] = "llama_index.core"
# The example's `answer` is one way to run each. These are the others.
WAYS = {
    "strands": [lambda top: top.invoke_async(QUESTION), lambda top: top.stream_async(QUESTION)],
    "smolagents": [lambda top: top.run(QUESTION, stream=True)],
    "agent_framework": [lambda top: top.run(QUESTION), lambda top: top.run(QUESTION, stream=True)],
    "agno": [
        lambda top: top.arun(QUESTION),
        lambda top: top.run(QUESTION, stream=True),
        lambda top: top.arun(QUESTION, stream=True),
    ],
    "llama_index": [lambda top: top.run(QUESTION), lambda top: top.run(QUESTION).stream_events()],
}


@pytest.fixture(params=PACKAGES)
def name(request):
    pytest.importorskip(PACKAGES[request.param])
    return request.param


@pytest.fixture
def app(name):
    return importlib.import_module(f"examples.frameworks.{name}_app")


async def finish(work):
    if hasattr(work, "__aiter__"):
        return [item async for item in work]
    return await work if inspect.isawaitable(work) else list(work)


def test_the_example_matches_the_ledger_with_places_and_no_text(recording, server, name, app, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[3])
    with watching() as seen:
        assert app.answer(SECRET) == ANSWER

    assert edges(checked_report(recording, server)) == DELEGATIONS
    assert (seen.payloads["supervisor"], seen.results["drafter"], seen.answers) == (SECRET, ANSWER, [ANSWER])
    assert "left the warehouse" in str(seen.tools["look_up_order"])
    assert "zebra" not in stored_text(recording)
    assert not any(span.failed for span in recording.spans())

    found = places(recording)
    line, *libraries = found["research"]
    assert "Agent(" in line
    assert libraries == ["openai-chat", name.replace("_", "-")]
    assert found["look_up_order"][0].startswith(("def look_up_order", "@tool"))


def test_every_way_of_running_at_once_gives_whole_requests(recording, server, name, app):
    async def main():
        await asyncio.gather(*(finish(way(app.build())) for way in WAYS[name]))
        await asyncio.sleep(0.05)  # A stream of events ends just before its workflow does.

    before, requests = live_scopes(), len(WAYS[name])
    asyncio.run(main())

    assert edges(checked_report(recording, server, requests)) == {
        edge: requests * handoffs for edge, handoffs in DELEGATIONS.items()
    }
    assert live_scopes() <= before


@pytest.mark.parametrize("name", ["strands", "smolagents", "agent_framework", "agno"], indirect=True)
def test_a_stream_that_is_left_ends_its_request(recording, server, name, app):
    async def main():
        await anext(aiter(WAYS[name][-1](app.build())))

    if name == "smolagents":  # It cannot be closed in the middle of a step.
        next(step for step in WAYS[name][-1](app.build()) if type(step).__name__ == "FinalAnswerStep")
    else:
        asyncio.run(main())
    live_scopes()

    assert [span.failed for span in recording.spans("request")] == [False]
    spans = recording.spans()
    assert {span.parent for span in spans} <= {None, *(span.id for span in spans)}


@pytest.mark.parametrize("name", ["strands", "agent_framework"], indirect=True)
def test_beside_its_own_spans_each_call_and_edge_counts_once(recording, server, name, app, monkeypatch):
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", TracerProvider(shutdown_on_exit=False))
    monkeypatch.setattr("strands.telemetry.tracer._tracer_instance", None)
    app.answer(SECRET)
    asyncio.run(finish(WAYS[name][-1](app.build())))

    assert any(span.scope.startswith(name) for span in recording.spans())
    assert "zebra" not in stored_text(recording)
    assert edges(checked_report(recording, server, 2)) == {edge: 2 * n for edge, n in DELEGATIONS.items()}


LABELS = {"user_id": "ann", "tenant": "acme", "note": SECRET}
LABELLED = {
    "strands": lambda top: top.invoke_async(QUESTION, invocation_state=dict(LABELS)),
    "smolagents": lambda top: top.run(QUESTION, stream=True, additional_args=LABELS),
    "agent_framework": lambda top: top.run(QUESTION, function_invocation_kwargs=LABELS),
    "agno": lambda top: top.arun(QUESTION, user_id="ann", metadata={"tenant": "acme", "note": SECRET}),
    "llama_index": lambda top: top.run(QUESTION, **LABELS),
}


def test_the_request_has_the_user_and_only_the_kept_metadata(recording, server, name, app):
    async def main():
        await finish(LABELLED[name](app.build()))

    tollgraph.uninstrument()
    Path("tollgraph.toml").write_text('keep_attributes = ["tenant"]')
    tollgraph.instrument(store=recording.store)
    server.queue(Reply("No.", [ToolCall("final_answer", {"answer": "No."})] if name == "smolagents" else []))
    asyncio.run(main())

    [request] = recording.spans("request")
    assert (request.attributes["user.id"], request.attributes["tenant"]) == ("ann", "acme")
    assert "zebra" not in stored_text(recording)


def test_a_rollout_moves_an_agent_by_its_name(recording, server, app):
    Path("tollgraph.toml").write_text('[rollouts.cheap]\nshare = 1\nmove = { research = "gpt-4.1-nano" }')
    tollgraph.instrument(store=recording.store)

    assert app.answer(QUESTION) == ANSWER
    assert [attempt.agent for attempt in server.ledger if attempt.model == "gpt-4.1-nano"] == ["research"] * 2


def test_an_enforced_cap_stops_the_calls(recording, server, app):
    Path("tollgraph.toml").write_text('[caps."*"]\ncalls = 3\nenforce = true')
    tollgraph.instrument(store=recording.store)
    with suppress(Exception):  # Some frameworks wrap the error, and Agno returns it.
        app.answer(QUESTION)

    assert server.ledger.total().calls == 3
    assert [span.failed for span in recording.spans("request")] == [True]


def test_a_tool_that_raises_has_failed_though_the_framework_carries_on(recording, server, app, monkeypatch):
    monkeypatch.setattr(look_up_order, "__code__", (lambda order: 1 / 0).__code__)
    assert app.answer(QUESTION) == ANSWER

    assert {span.name for span in recording.spans() if span.failed} == {"execute_tool look_up_order"}
