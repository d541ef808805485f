import anthropic
import pytest

import tollgraph
from examples.model_server import Reply, Usage
from tests.support.client_contract import ANSWER, both_ways, check_usage_shapes
from tests.support.driving import billed, calls_in, in_loop, reported, tokens_of
from tests.support.sdks import Messages
from tollgraph.model import conventions as names

pytestmark = pytest.mark.usefixtures("recording", "quiet")


@both_ways
@in_loop
async def test_retries_count_once_beside_anthropics_own_spans(
    server, recording, set_app_provider, is_async, streamed
):
    set_app_provider()
    server.queue(Reply(status=429), Reply(status=500))
    await Messages(server.url, is_async).either(streamed)
    ours, theirs = recording.spans()
    assert (theirs.scope, theirs.parent) == ("com.anthropic.sdk.python", ours.id)
    assert reported(recording.report()) == server.ledger.total()


@both_ways
@in_loop
async def test_long_lived_cache_writes(messages, server, recording, streamed):
    server.queue(Reply(ANSWER, tokens=Usage(900, 5, cache_write_tokens=800, cache_write_1h_tokens=300)))
    await messages.either(streamed)
    assert calls_in(recording)[0].attributes[names.CACHE_WRITE_1H_TOKENS] == 300


@both_ways
@in_loop
async def test_tier_speed_and_searches(messages, server, recording, streamed):
    priced = {"service_tier": "priority", "speed": "fast", "server_tool_use": {"web_search_requests": 3}}
    server.queue(Reply(ANSWER, usage={"input_tokens": 1, "output_tokens": 2, **priced}))
    await messages.either(streamed)
    expected = {names.SERVICE_TIER: "priority", names.SPEED: "fast", names.WEB_SEARCHES: 3}
    assert expected.items() <= calls_in(recording)[0].attributes.items()


@in_loop
async def test_an_advisor_is_a_call_on_its_own_model(messages, server, recording):
    advice = {"type": "advisor_message", "model": "claude-opus-5", "input_tokens": 700, "output_tokens": 90}
    server.queue(Reply(ANSWER, usage={"input_tokens": 10, "output_tokens": 2, "iterations": [advice]}))
    await messages.ask()
    assert {call.name: tokens_of(call) for call in calls_in(recording)} == {
        "chat claude-haiku-4-5": {"input_tokens": 10, "output_tokens": 2},
        "chat claude-opus-5": {"input_tokens": 700, "output_tokens": 90},
    }


@in_loop
async def test_middleware_that_sends_twice_makes_two_calls(server, recording):
    def twice(request, call_next):
        call_next(request)
        return call_next(request)

    client = Messages(server.url, False)
    client.sdk = client.connect(server.url, middleware=[twice])
    await client.ask()
    assert billed(recording) == server.ledger.total()
    assert [call.parent for call in calls_in(recording)] == [None, None]


@both_ways
@in_loop
async def test_the_vertex_client(server, recording, streamed, monkeypatch):
    respond = server.respond

    def as_messages(request):
        body = request.body | {"model": "claude-haiku-4-5"}
        return respond(type(request)(request.method, "/v1/messages", {}, request.headers, body))

    monkeypatch.setattr(server, "respond", as_messages)
    client = Messages(server.url, False)
    client.sdk = anthropic.AnthropicVertex(
        base_url=server.url, region="x", project_id="p", access_token="none"
    )
    await client.either(streamed)
    assert billed(recording) == server.ledger.total()
    found = calls_in(recording)[0].attributes
    assert (found[names.PROVIDER], found[names.REQUEST_MODEL]) == ("gcp.vertex_ai", "claude-haiku-4-5")


@in_loop
async def test_no_label_is_sent_to_the_provider(messages, server):
    with tollgraph.request("ZEBRA", user_id="ZEBRA"), tollgraph.agent("ZEBRA"):
        await messages.ask()
    assert "ZEBRA" not in str(server.ledger[0].headers)


@both_ways
@in_loop
async def test_real_usage_objects(server, recording, usage_shapes, streamed):
    client = Messages(server.url, False)
    await check_usage_shapes(usage_shapes("messages"), lambda: client.either(streamed), server, recording)
